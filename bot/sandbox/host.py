"""What a sandbox is given of the host: its programs, a few files of /etc, and for set-up the way to the network."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from bot import network

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
TREE = "/work"
HOME = "/home/sandbox"
USER_ID = 1000
PATH = f"{TREE}/.venv/bin:{TREE}/venv/bin:{TREE}/node_modules/.bin:{HOME}/.local/bin:{SYSTEM_PATH}"
VARIABLES = {
    "HOME": HOME,
    "USER": "sandbox",
    "LANG": "C.UTF-8",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "CI": "true",
    "PYTHONUNBUFFERED": "1",
    "PYTHONUTF8": "1",
}
# Downloads are cached in /tmp, which is not kept.
_SETUP_VARIABLES = {
    "PIP_CACHE_DIR": "/tmp/cache/pip",
    "UV_CACHE_DIR": "/tmp/cache/uv",
    "UV_LINK_MODE": "copy",
    "npm_config_cache": "/tmp/cache/npm",
    # Debian refuses `pip install --user` without this. The system's own packages are read-only here.
    "PIP_BREAK_SYSTEM_PACKAGES": "1",
}
_SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
# What programs in /usr need of /etc. A package manager's own config is not among it, as that may have a password.
_ETC_PATTERNS = (
    *("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "os-release", "debian_version", "localtime"),
    *("mime.types", "protocols", "services", "fonts", "java*", "maven/m2.conf", "maven/logging", "php", "python3*"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/tls/certs", "pki/ca-trust", "crypto-policies"),
)
_CONFIG_WITH_PASSWORDS = ("/usr/etc/npmrc", "/usr/local/etc/npmrc")
_AUTHORITIES = "authorities.pem"
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
_AUTHORITY_VARIABLES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"),
    *("PIP_CERT", "NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO"),
)
_OWN_ETC = {
    "passwd": f"sandbox:x:{USER_ID}:{USER_ID}::{HOME}:/bin/sh\n",
    "group": f"sandbox:x:{USER_ID}:\n",
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
}


def system_mounts() -> list[str]:
    """Returns bubblewrap's options that show the host's programs and libraries, read-only."""
    options = []
    for folder in _SYSTEM_FOLDERS:
        is_link = os.path.islink(folder)
        options += ["--symlink", os.readlink(folder), folder] if is_link else ["--ro-bind-try", folder, folder]
    return options


def etc_mounts(scratch: Path, has_network: bool) -> list[str]:
    """Writes the sandbox's own files for /etc into a folder, and returns the options that make up its /etc."""
    own = {name: text.encode() for name, text in _OWN_ETC.items()}
    if has_network:
        own["hosts"] += _read(Path("/etc/hosts"))
        own |= {"resolv.conf": _read(Path("/etc/resolv.conf")), _AUTHORITIES: _authorities()}
    options = []
    for path in _shared_etc():
        options += ["--dir", str(path.parent), "--ro-bind-try", str(path), str(path)]
    for name, content in own.items():
        (scratch / name).write_bytes(content)
        (scratch / name).chmod(0o644)
        options += ["--ro-bind", str(scratch / name), f"/etc/{name}"]
    return options


def is_shown(path: Path) -> bool:
    """Whether a path of the host leads to something that a sandbox would see, unless it is hidden."""
    real = Path(os.path.realpath(path))
    return os.path.exists(real) and any(map(real.is_relative_to, [*map(Path, _SYSTEM_FOLDERS), *_shared_etc()]))


def hiding_mounts(private: Iterable[Path]) -> list[str]:
    """Returns the options that cover those of these files and folders which would show as part of the system.

    A folder without which nothing could run, such as a system user's home in /usr/sbin, stays.
    """
    needed = [Path(folder).resolve() for folder in (*_SYSTEM_FOLDERS, *SYSTEM_PATH.split(":"))]
    paths = {Path(os.path.realpath(path)) for path in (*private, *map(Path, _CONFIG_WITH_PASSWORDS))}
    options = []
    # What is inside a folder comes before that folder, after which it could not be found.
    for path in sorted(filter(is_shown, paths), reverse=True):
        if not any(folder.is_relative_to(path) for folder in needed):
            options += ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", os.devnull, str(path)]
    return options


def setup_variables() -> dict[str, str]:
    """Returns set-up's variables. They name the operator's proxy only if its address has no credentials."""
    proxies = {"no_proxy": os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")}
    for scheme in ("http", "https"):
        proxy = network.proxy_for(f"{scheme}://registry.invalid")
        proxies[f"{scheme}_proxy"] = proxy if proxy and "@" not in urlsplit(proxy).netloc else ""
    both_cases = {spelling: value for name, value in proxies.items() for spelling in (name, name.upper()) if value}
    return VARIABLES | _SETUP_VARIABLES | both_cases | dict.fromkeys(_AUTHORITY_VARIABLES, f"/etc/{_AUTHORITIES}")


def _shared_etc() -> list[Path]:
    return [path for pattern in _ETC_PATTERNS for path in Path("/etc").glob(pattern)]


def _authorities() -> bytes:
    """Returns the system's certificate authorities and the operator's, without any key that their files hold."""
    system = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem")
    folder = network.ca_folder()
    files = [*map(Path, system), network.ca_file(), *(folder.glob("*") if folder else ())]
    found: dict[bytes, None] = {}
    for file in filter(None, files):
        found |= dict.fromkeys(_CERTIFICATE.findall(_read(file)))
    return b"\n".join(found) + b"\n"


def _read(path: Path) -> bytes:
    with suppress(OSError):
        return path.read_bytes()
    return b""
