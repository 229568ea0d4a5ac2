"""Reduces the many spellings of a package's address to its host, or to its git repository."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote


class Source(NamedTuple):
    """Where packages come from. `repository` is a path on the host, and is empty for a registry or a download."""

    host: str
    repository: str = ""

    def __str__(self) -> str:
        return f"{self.host}/{self.repository}" if self.repository else self.host


# As in npm's `github:owner/name`.
FORGES = {
    "github": "github.com",
    "gitlab": "gitlab.com",
    "bitbucket": "bitbucket.org",
    "sourcehut": "git.sr.ht",
    "gist": "gist.github.com",
}
_GITHUB_DOWNLOADS = ("codeload.github.com", "api.github.com", "raw.githubusercontent.com", "www.github.com")
_PATH = r"(?P<path>[^\s\"'<>?#,)]{0,500})"
_URL = re.compile(
    r"(?<![a-z\d+])(?P<scheme>[a-z][a-z\d+]{1,20}:(?=//)|https?:(?=/?\w))/{0,2}(?:[^\s\"'/\\?#]{0,300}@)?"
    r"(?P<host>[\w.-]{1,253}|\[[\da-f:]{2,45}\])(?::(?P<port>\d{1,5})\b)?" + _PATH,
    re.IGNORECASE,
)
_SCP_STYLE = re.compile(r"(?<![\w./-])(?:git@|[\w-]{1,40}@(?=\S{1,300}\.git\b))(?P<host>[\w.-]{1,253}):(?!//)" + _PATH)
_SHORTHAND = re.compile(rf"(?<![\w/.-])(?P<forge>{'|'.join(FORGES)}):(?=[\w~])" + _PATH)
_NOT_A_DOWNLOAD = ("file:", "git+file:", "path+file:", "link:", "workspace:")
_USUAL_PORTS = (None, "22", "80", "443")


def find_sources(text: str, *, is_git: bool = False) -> Iterator[Source]:
    """Yields the source of each address in a text. Pass `is_git` if the addresses are known to be repositories."""
    for match in _URL.finditer(text):
        scheme = match["scheme"].lower()
        if scheme not in _NOT_A_DOWNLOAD:
            host = match["host"] if match["port"] in _USUAL_PORTS else f"{match['host']}:{match['port']}"
            yield source_at(host, match["path"], is_git=is_git or scheme.startswith(("git", "ssh")))
    rest = _URL.sub(" ", text)
    for match in _SCP_STYLE.finditer(rest):
        if "." in match["host"] or match[0].startswith("git@"):
            yield source_at(match["host"], match["path"], is_git=True)
    for match in _SHORTHAND.finditer(rest):
        yield source_at(FORGES[match["forge"]], match["path"], is_git=True)


def source_at(host: str, path: str, *, is_git: bool) -> Source:
    """Returns the source of one address. A repository is the same by any protocol, at any commit, and as an archive."""
    host = host.lower().rstrip(".")
    path = posixpath.normpath("/" + unquote(path).replace("\\", "/").lstrip(":/")).lower()
    if host == "api.github.com":
        path = path.removeprefix("/repos")
    if host in _GITHUB_DOWNLOADS:
        host = FORGES["github"]
    # What follows the repository is a revision, or a page or an archive of it.
    repository = re.split(r"\.git(?![\w.-])|/-/|[@:]", path.removeprefix("/"))[0]
    if host == FORGES["gitlab"] and repository.startswith("api/v4/projects/"):
        repository = re.split(r"/repository/|/packages/", repository.removeprefix("api/v4/projects/"))[0]
    if host in FORGES.values() or host == "codeberg.org":
        has_subgroups = host == FORGES["gitlab"]
        return Source(host, repository if has_subgroups else "/".join(repository.split("/")[:2]))
    is_git = is_git or path.startswith(f"/{repository}.git")
    return Source(host, repository if is_git else "")
