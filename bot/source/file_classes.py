"""Recognises by their path the kinds of file that are left out of a review. In doubt, a file is reviewed."""

import re

LOCK_FILE = "lock file"
# For these the name is not enough: the content must be what the name says.
MEDIA_CLASSES = ("media", "archive")

_LOCK_FILES = frozenset(
    """package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock bun.lockb deno.lock uv.lock poetry.lock
    pdm.lock Pipfile.lock pylock.toml pixi.lock conda-lock.yml Cargo.lock go.sum go.work.sum Gopkg.lock Gemfile.lock
    composer.lock packages.lock.json paket.lock gradle.lockfile Podfile.lock Package.resolved Cartfile.resolved
    pubspec.lock mix.lock flake.lock renv.lock conan.lock MODULE.bazel.lock .terraform.lock.hcl Chart.lock""".split()  # noqa: SIM905
)
_PATTERNS = {
    # Below the top, a folder named vendor is as likely to be the project's own code about vendors.
    "vendored code": r"^(?:vendor|third[_-]party)/|(?:^|/)(?:node_modules|bower_components|_vendor|\.yarn/releases)/",
    "minified code": r"(?:\.min\.(?:[cm]?js|css)|\.(?:[cm]?js|css)\.map)\Z",
    "media": r"(?i:\.(?:png|jpe?g|gif|webp|avif|heic|bmp|tiff?|ico|icns|psd|pdf"
    r"|mp[34]|m4[av]|wav|ogg|flac|webm|mov|avi|mkv|woff2?|[ot]tf|eot))\Z",
    "archive": r"(?i:\.(?:zip|tar|t?gz|bz2|xz|zst|7z|rar))\Z",
}
_COMPILED = {name: re.compile(pattern) for name, pattern in _PATTERNS.items()}


def built_in_class(path: str) -> str | None:
    """Returns the reason to exclude a path by default, such as "lock file", or None to review it."""
    # GitHub runs every YAML file in this folder, whatever it is called.
    if path.startswith(".github/workflows/"):
        return None
    if path.rpartition("/")[2] in _LOCK_FILES:
        return LOCK_FILE
    return next((name for name, pattern in _COMPILED.items() if pattern.search(path)), None)
