"""Reads the addresses out of each lock file format, and leaves out those that only describe a package."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple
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
_FIELD = re.compile(r"""\s*(?:- )?["']?(?P<name>[\w$-]+)["']?\s*[:=]\s*(?P<value>.*)""")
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


class SourceUse(NamedTuple):
    """A source in a lock file. `listed_package` is set if the default registry lists that source for that package."""

    source: Source
    listed_package: str = ""


def sources_in(file_name: str, text: str) -> list[SourceUse]:
    """Returns the sources of a lock file, which is read as JSON if possible, and otherwise line by line."""
    with suppress(ValueError, RecursionError):
        # Bun allows trailing commas.
        document = json.loads(re.sub(r",(?=\s*\n\s*[}\]])", "", text))
        if isinstance(document, dict):
            return list(_json_sources(file_name, document, ()))
    return [SourceUse(source) for source in _line_sources(file_name, text)]


def _json_sources(file_name: str, record: Mapping[str, Any], keys: tuple[str, ...]) -> Iterator[SourceUse]:
    """Yields the sources in a JSON object and in those inside it. `keys` lead to it from the top of the file."""
    if forge_source := _source_from_fields(record):
        yield SourceUse(forge_source)
    # Packagist hosts no code: it points to each package's own repository.
    is_listed = file_name == "composer.lock" and record.get("notification-url") == "https://packagist.org/downloads/"
    package = str(record.get("name")) if is_listed else ""
    for key, value in record.items():
        if file_name == "deno.lock":
            yield from map(SourceUse, find_sources(key))
        for item in _flatten(value):
            if isinstance(item, dict):
                for use in _json_sources(file_name, item, (*keys, key)):
                    yield SourceUse(use.source, package or use.listed_package)
            elif isinstance(item, str) and ":" in item and _is_fetched(file_name, (*keys, key)):
                is_git = key in ("git", "remote", "repositoryURL", "location") or record.get("type") == "git"
                yield from map(SourceUse, find_sources(item, is_git=is_git))


def _flatten(value: object) -> Iterator[object]:
    if isinstance(value, list):
        for item in value:
            yield from _flatten(item)
    else:
        yield value


def _is_fetched(file_name: str, keys: tuple[str, ...]) -> bool:
    """Whether a package may be fetched from the address in the JSON field that these keys lead to."""
    if file_name in _FETCHED_FIELDS:
        return _FETCHED_FIELDS[file_name].fullmatch(" ".join(keys)) is not None
    if keys[-1] == "url" and len(keys) > 1:
        # The parent says what the address is for, as in `funding.url`.
        keys = keys[:-1]
    *parents, field = keys
    if parents and _PACKAGE_TABLES.fullmatch(parents[-1]):
        return True
    return not _DESCRIPTIVE.fullmatch(field) and field != "repository"


def _source_from_fields(record: Mapping[str, Any]) -> Source | None:
    """Returns the repository of a record that gives it in separate fields, as Nix and renv do."""
    for fields in (("type", "host", "owner", "repo"), ("RemoteType", "RemoteHost", "RemoteUsername", "RemoteRepo")):
        forge, host, owner, name = (record.get(field) for field in fields)
        if isinstance(owner, str) and isinstance(name, str):
            return source_at(str(host or FORGES.get(str(forge), forge)).split("/")[0], f"{owner}/{name}", is_git=True)
    return None


def _line_sources(file_name: str, text: str) -> Iterator[Source]:
    """Yields the sources in YAML, TOML and the formats of single tools, and in JSON that does not parse."""
    lines = ["", *_relevant_lines(text), ""]
    schemeless = _SCHEMELESS.get(file_name)
    for previous, line, following in zip(lines, lines[1:], lines[2:], strict=False):
        if schemeless and (match := schemeless.match(line)):
            fields = match.groupdict()
            host = fields.get("host") or FORGES["github"]
            if fields.get("git"):
                yield source_at(host, fields["path"] or "", is_git=True)
            else:
                yield Source(host.lower())
        elif ":" in line:
            is_git = _GIT_LINE.search(line) or _GIT_NEIGHBOUR.search(previous) or _GIT_NEIGHBOUR.search(following)
            # Yarn puts the address of an archive in a parameter.
            line = re.sub(r"__archiveUrl=(\S+)", lambda archive: " " + unquote(archive[1]), line)
            yield from find_sources(line, is_git=bool(is_git))


def _relevant_lines(text: str) -> Iterator[str]:
    """Yields the lines that may name a source, with their escapes undone.

    Comments are left out, and so are descriptive fields with their continuation lines.
    """
    # The indentation of the descriptive field that is being skipped.
    skipped_indent: int | None = None
    for line in re.split(r"\r\n?|\n", text):
        indent = len(line) - len(line.lstrip())
        field = _FIELD.match(line)
        if skipped_indent is None or indent <= skipped_indent:
            starts_description = field and field["value"] and _DESCRIPTIVE.fullmatch(field["name"])
            skipped_indent = indent if starts_description else None
        # A table may follow on the same line, and contain any field.
        is_description = skipped_indent is not None and not re.search(r"\b(?:tarball|resolution|resolved)\"?:", line)
        if field and line[field.end("name") :].lstrip("\"' \t").startswith("=") and indent == skipped_indent:
            # In TOML indentation means nothing, so the field ends with its line.
            skipped_indent = None
        if line.strip() and not is_description and not line.lstrip().startswith("#"):
            yield _ESCAPE.sub(_unescape, line.rstrip())


def _unescape(escape: re.Match[str]) -> str:
    return chr(int(escape[escape.lastindex], 16)) if escape.lastindex else "/"
