"""Decides which of a lock file's sources are new."""

import posixpath
from collections.abc import Iterable

from bot.source.decoding import UTF16_MARKS
from bot.source.file_classes import LOCK_FILE, built_in_class
from bot.source.lockfiles.addresses import FORGES, Source
from bot.source.lockfiles.readers import SourceUse, sources_in

_NPM = "registry.npmjs.org registry.yarnpkg.com"
_PYPI = "pypi.org files.pythonhosted.org pypi.python.org"
# Where each tool takes packages from unless it is told otherwise.
_DEFAULTS_BY_FILES = {
    "package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock": _NPM,
    "deno.lock": "registry.npmjs.org jsr.io npm.jsr.io deno.land",
    "uv.lock poetry.lock pdm.lock Pipfile.lock pylock.toml": _PYPI,
    "pixi.lock conda-lock.yml": f"conda.anaconda.org repo.anaconda.com prefix.dev repo.prefix.dev {_PYPI}",
    "Cargo.lock": "github.com/rust-lang/crates.io-index index.crates.io static.crates.io",
    # Go has no registry. A module is named after its host, and these are the common ones.
    "go.sum go.work.sum Gopkg.lock": "github.com golang.org google.golang.org cloud.google.com gopkg.in go.uber.org "
    "go.yaml.in k8s.io sigs.k8s.io go.opentelemetry.io go.opencensus.io go.etcd.io honnef.co rsc.io gotest.tools",
    "Gemfile.lock": "rubygems.org index.rubygems.org",
    "composer.lock": "packagist.org repo.packagist.org",
    "packages.lock.json paket.lock": "api.nuget.org www.nuget.org nuget.org",
    "gradle.lockfile": "repo.maven.apache.org repo1.maven.org plugins.gradle.org",
    "Podfile.lock": "cdn.cocoapods.org github.com/cocoapods/specs",
    "pubspec.lock": "pub.dev pub.dartlang.org",
    "mix.lock": "repo.hex.pm hex.pm",
    "flake.lock": "github.com/nixos/nixpkgs channels.nixos.org releases.nixos.org",
    "renv.lock": "cloud.r-project.org cran.r-project.org cran.rstudio.com packagemanager.posit.co bioconductor.org",
    "conan.lock": "center.conan.io center2.conan.io",
    "MODULE.bazel.lock": "bcr.bazel.build",
    ".terraform.lock.hcl": "registry.terraform.io registry.opentofu.org",
}


def is_text_lock_file(path: str) -> bool:
    return built_in_class(path) == LOCK_FILE and not path.endswith(".lockb")


def read_sources(path: str, data: bytes) -> list[SourceUse]:
    """Returns the sources of a lock file in its own order, each once."""
    is_utf16 = data.startswith(UTF16_MARKS)
    text = data.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")
    return list(dict.fromkeys(sources_in(posixpath.basename(path), text)))


def new_sources(path: str, before: Iterable[SourceUse], after: Iterable[SourceUse]) -> list[Source]:
    """Returns the sources that the lock file uses now, and did not use before.

    The default registry does not count as new, except in a lock file that used only private registries: a package
    that moves from one of those to the public one is a sign of dependency confusion.
    """
    earlier_uses = list(before)
    known = {use.source for use in earlier_uses}
    known_packages = {use.listed_package for use in earlier_uses}
    defaults = _default_sources(posixpath.basename(path))
    used_no_registry = all(source.repository for source in known)
    if known & defaults or used_no_registry:
        known |= defaults

    sources = []
    for use in after:
        # A new package from the default registry brings its own repository, which is expected.
        is_new_package = bool(use.listed_package) and use.listed_package not in known_packages
        is_expected = is_new_package and use.source.host in FORGES.values()
        if use.source not in known and not is_expected:
            sources.append(use.source)
    return list(dict.fromkeys(sources))


def _default_sources(file_name: str) -> set[Source]:
    for file_names, addresses in _DEFAULTS_BY_FILES.items():
        if file_name in file_names.split():
            return {Source(*address.split("/", 1)) for address in addresses.split()}
    return set()
