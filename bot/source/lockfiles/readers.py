"""Reads the addresses out of each lock file format, and leaves out those that only describe a package."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from bot.source.lockfiles.addresses import FORGES, Source, find_sources, source_at

# Nothing is fetched from the values of these fields.
_DESCRIPTIVE = re.compile(
    r"funding|homepage|licen[cs]e(?:s|[_-]?(?:url|file|family))?|deprecated|description|summary|bugs|documentation"
    r"|authors?|maintainers?|_?readme|(?:project|doc|dev)_url|\$schema|notification-url",
    re.IGNORECASE,
)
# In these files a package's entry is a copy of its manifest, so the fields that are fetched from are listed instead.
_FETCHED_FIELDS = {
    "composer.lock": re.compile(r"packages(?:-dev)? (?:source|dist)(?: mirrors)? url"),
    "renv.lock": re.compile(r"\w+ Repositories URL|Packages \S+ (?:Repository|Remote(?:Url|Repos|PkgRef)|git_url)"),
}
# Their keys are the names of packages, and a package may be called `funding`.
_PACKAGE_TABLES = re.compile(r"(?:\w*[dD]ependencies|requires|packages)")
_FIELD = re.compile(r"""(\s*)(?:- )?["']?([\w$-]+)["']?\s*[:=]\s*(.*)""")
_ESCAPE = re.compile(r"\\(?:u([\da-fA-F]{4})|x([\da-fA-F]{2})|U0000([\da-fA-F]{4})|/)")
_GIT_LINE = re.compile(r"(?<![\w/.-])(?::?git\"? ?[=:,]|repo:)|^(?:git|github) ")
_GIT_NEIGHBOUR = re.compile(r"""^GIT$|^\s*(?:type|source) ?[:=] ?["']?git["']?$""")
# Addresses that have no scheme. A match names a host or, on GitHub, a repository.
_GO_MODULE = re.compile(r"^(?P<host>[\w.-]+)\S* v\d")
_SCHEMELESS = {
    "go.sum": _GO_MODULE,
    "go.work.sum": _GO_MODULE,
    "Gopkg.lock": re.compile(r'^\s*(?:name|(?P<git>source)) = "(?P<host>[\w-]+\.[\w.-]+)(?P<path>/[^"]*)?"'),
    ".terraform.lock.hcl": re.compile(r'^\s*provider "(?P<host>[\w.:-]+)/'),
    "Cartfile.resolved": re.compile(r'^(?P<git>github) "(?P<path>[\w.-]+/[\w.-]+)"'),
    "paket.lock": re.compile(r"^\s*(?P<git>remote): (?P<path>[\w-]+/[\w.-]+)$"),
}


def sources_in(file_name: str, text: str) -> Iterator[tuple[Source, str]]:
    """Yields each source, with the package's name if the default registry has listed that source for it."""
    try:
        # Bun allows trailing commas.
        document = json.loads(re.sub(r",(?=\s*\n\s*[}\]])", "", text))
        found = list(_json_sources(file_name, document, ())) if isinstance(document, dict) else None
    except (ValueError, RecursionError):
        found = None
    yield from found if found is not None else ((source, "") for source in _line_sources(file_name, text))


def _json_sources(file_name: str, record: Mapping[str, Any], keys: tuple[str, ...]) -> Iterator[tuple[Source, str]]:
    if forge_source := _forge_record(record):
        yield forge_source, ""
    # Packagist holds no code: it points to each package's own repository.
    is_listed = file_name == "composer.lock" and record.get("notification-url") == "https://packagist.org/downloads/"
    package = str(record.get("name")) if is_listed else ""
    for key, value in record.items():
        if file_name == "deno.lock":
            yield from ((source, "") for source in find_sources(key))
        for item in _flattened(value):
            if isinstance(item, dict):
                yield from ((source, package or name) for source, name in _json_sources(file_name, item, (*keys, key)))
            elif isinstance(item, str) and ":" in item and _is_fetched(file_name, (*keys, key)):
                is_git = key in ("git", "remote", "repositoryURL", "location") or record.get("type") == "git"
                yield from ((source, "") for source in find_sources(item, is_git=is_git))


def _flattened(value: object) -> Iterator[object]:
    if isinstance(value, list):
        for item in value:
            yield from _flattened(item)
    else:
        yield value


def _is_fetched(file_name: str, keys: tuple[str, ...]) -> bool:
    if file_name in _FETCHED_FIELDS:
        return _FETCHED_FIELDS[file_name].fullmatch(" ".join(keys)) is not None
    *parents, field = keys[:-1] if keys[-1] == "url" and len(keys) > 1 else keys
    is_package_name = bool(parents) and _PACKAGE_TABLES.fullmatch(parents[-1])
    return bool(is_package_name) or not (_DESCRIPTIVE.fullmatch(field) or field == "repository")


def _forge_record(record: Mapping[str, Any]) -> Source | None:
    """Nix and renv write a repository as separate fields."""
    for fields in (("type", "host", "owner", "repo"), ("RemoteType", "RemoteHost", "RemoteUsername", "RemoteRepo")):
        forge, host, owner, name = (record.get(field) for field in fields)
        if isinstance(owner, str) and isinstance(name, str):
            return source_at(str(host or FORGES.get(str(forge), forge)).split("/")[0], f"{owner}/{name}", is_git=True)
    return None


def _line_sources(file_name: str, text: str) -> Iterator[Source]:
    """Reads YAML, TOML and the formats of single tools, and also JSON that does not parse."""
    lines = ["", *_fetching_lines(text), ""]
    schemeless = _SCHEMELESS.get(file_name)
    for previous, line, following in zip(lines, lines[1:], lines[2:], strict=False):
        if schemeless and (match := schemeless.match(line)):
            fields = match.groupdict()
            host = fields.get("host") or FORGES["github"]
            yield source_at(host, fields["path"] or "", is_git=True) if fields.get("git") else Source(host.lower())
        elif ":" in line:
            is_git = _GIT_LINE.search(line) or _GIT_NEIGHBOUR.search(previous) or _GIT_NEIGHBOUR.search(following)
            # Yarn puts the address of an archive in a parameter.
            line = re.sub(r"__archiveUrl=(\S+)", lambda archive: " " + unquote(archive[1]), line)
            yield from find_sources(line, is_git=bool(is_git))


def _fetching_lines(text: str) -> Iterator[str]:
    """Yields the lines with their escapes undone, but not comments, nor descriptive fields and their further lines."""
    skipped_indent: int | None = None
    for line in re.split(r"\r\n?|\n", text):
        indent = len(line) - len(line.lstrip())
        field = _FIELD.match(line)
        if skipped_indent is None or indent <= skipped_indent:
            skipped_indent = indent if field and field[3] and _DESCRIPTIVE.fullmatch(field[2]) else None
        # A table may follow on the same line, and hold any field.
        is_description = skipped_indent is not None and not re.search(r"\b(?:tarball|resolution|resolved)\"?:", line)
        if field and line[field.end(2) :].lstrip("\"' \t").startswith("=") and indent == skipped_indent:
            # In TOML indentation means nothing, so the field ends with its line.
            skipped_indent = None
        if line.strip() and not is_description and not line.lstrip().startswith("#"):
            yield _ESCAPE.sub(_unescaped, line.rstrip())


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[escape.lastindex], 16)) if escape.lastindex else "/"
