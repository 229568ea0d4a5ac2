"""Tells which kind of text surrounds a position in a file, and so whether a value there is a literal or code."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property

from bot.source.secrets.hit import Extent
from bot.source.secrets.regions import Extents, Regions, find_regions


class Syntax(Enum):
    """The kinds of text, which differ in what a value without quotes means."""

    # A value without quotes is a variable.
    PROGRAM = auto()
    # A value without quotes is a literal, up to the first operator.
    SHELL = auto()
    # A value without quotes is a literal, though a line may also contain a shell command.
    SETTINGS = auto()
    # Free text, a comment or the inside of a string. It may quote any of the others.
    PROSE = auto()


_SYNTAX_BY_PATH = {
    Syntax.PROGRAM: r"\.(?:pyi?|pyx|[cm]?[jt]sx?|vue|svelte|astro|go|rs|java|kts?|scala|groovy|gradle|[ch](?:pp|xx)?|cc"
    r"|hh|cs|fsx?|vb|rb|rake|php|swift|mm?|dart|lua|p[lm]|r|jl|exs?|erl|hs|ml|clj[sc]?|zig|nim|nix|sol|sql|tf|hcl"
    r"|bzl|bicep|jsonnet|ipynb)$|(?:^|/)(?:Jenkins|Vagrant|Gem|Rake)file$",
    Syntax.SHELL: r"\.(?:(?:ba|z|k|fi)?sh|ps1|bat|cmd|mk|envrc|bashrc|zshrc|profile|dockerfile)$"
    r"|(?:^|/)(?:Docker|Container|Make|Proc|Just)file[^/]*$",
    Syntax.SETTINGS: r"\.(?:env|ini|cfg|conf|cnf|properties|ya?ml|toml|service|npmrc|pypirc|netrc)"
    r"(?:\.(?!md$)[\w-]+)*$|(?:^|/)(?:credentials|\.env[^/]*)$",
}
_PATH_PATTERNS = {syntax: re.compile(pattern, re.IGNORECASE) for syntax, pattern in _SYNTAX_BY_PATH.items()}
_DATA_FORMAT_PATH = re.compile(r"\.(?:json[c5]?|xml|config|plist|properties)$", re.IGNORECASE)
_SETTING_NAME = re.compile(rb"""\s*+(?:- |export )?["']?[\w.-]++["']? *+[:=] *+""")
_DOCKER_SETTING_NAME = re.compile(rb"(?:ENV|ARG) +\w+[ =]")
# The line that opens a YAML block scalar. The group ends where its key starts.
_BLOCK_HEADER = re.compile(rb"( *+(?:- (?=[\w\"']))?)(?:[^#]*:|-) +[|>][\d+-]{0,2}(?: +#.*)?\s*")
_SHEBANG = re.compile(rb"#![^\n]{0,100}")
_COMMENT_LINE = re.compile(rb"\s*(?://|/\*|\* |# |-- )")
_ESCAPE_OR_APOSTROPHE = re.compile(rb"\\.|(?<=[A-Za-z]{2})'(?=[a-z]{1,2} )")
_LONGEST_LINE = 400


class Document:
    """A file, or free text if `path` is empty. It is parsed only when needed, since most files have no candidate."""

    def __init__(self, data: bytes, path: str) -> None:
        self.data = data
        self._path = path
        self.syntax = _syntax_of(data, path)
        # Unlike `.env` or YAML, the format is never handed to a shell.
        self.is_data_format = _DATA_FORMAT_PATH.search(path) is not None

    def syntax_at(self, extent: Extent) -> Syntax:
        """Returns the syntax of these bytes. In a program, strings and comments count as prose."""
        if self.syntax is not Syntax.PROGRAM:
            return self.syntax
        if self.is_parsed(extent):
            return Syntax.PROSE if self._is_text(extent) else Syntax.PROGRAM
        start = extent[0]
        is_text = _COMMENT_LINE.match(self.line_before(start)) or self.is_in_string(start)
        # A statement that the file's own grammar rejects is not that language's code.
        return Syntax.PROSE if is_text or self._is_syntax_error(extent) else Syntax.PROGRAM

    def is_string_content(self, extent: Extent, quote: bytes) -> bool:
        """Whether the bytes between two quotes are a literal, and not a command or the code between two strings."""
        if self.is_parsed(extent):
            return self._is_text(extent)
        if quote == b"`" and self.syntax is not Syntax.PROSE:
            return False
        return len(quote) > 1 or not self._is_after_open_quote(extent[0] - 1, quote)

    def is_data(self, extent: Extent) -> bool:
        """Whether these bytes are a whole word that is never run or looked up as a name."""
        start, end = extent
        before, after = self.data[max(start - 1, 0) : start], self.data[end : end + 1]
        if before.isalnum() or after.isalnum() or before == b"$" or after == b"(":
            return False
        if self.syntax in (Syntax.SHELL, Syntax.SETTINGS):
            return before in (b'"', b"'", b"=", b":") or self.line_before(start).endswith(b": ")
        return self.syntax_at(extent) is Syntax.PROSE

    def is_setting_value(self, position: int) -> bool:
        """Whether the value of a line's own setting starts here, outside any script inside the file."""
        line = self.line_before(position)
        if self.syntax is Syntax.SHELL:
            return _DOCKER_SETTING_NAME.fullmatch(line) is not None
        if self.syntax is not Syntax.SETTINGS or not _SETTING_NAME.fullmatch(line):
            return False
        return not self._block_scalars.covers((position, position))

    def may_interpolate(self, extent: Extent, quote: bytes) -> bool:
        """Whether a part of this value may be run or replaced. What a parser calls a string's content is not."""
        return quote != b"'" and not self.is_data_format and not self.is_parsed(extent)

    def is_in_string(self, position: int) -> bool:
        """Whether a position is between quotes, as far as its line tells."""
        return any(self._is_after_open_quote(position, quote) for quote in (b'"', b"'"))

    def _is_after_open_quote(self, position: int, quote: bytes) -> bool:
        """Whether this kind of quote was opened earlier on the line, and not closed."""
        line = self.line_before(position)
        return len(line) < _LONGEST_LINE and _ESCAPE_OR_APOSTROPHE.sub(b"", line).count(quote) % 2 == 1

    def line_before(self, position: int) -> bytes:
        """Returns the line up to this position, or the end of that if it is very long."""
        return self.data[max(position - _LONGEST_LINE, 0) : position].rpartition(b"\n")[2]

    def is_parsed(self, extent: Extent) -> bool:
        """Whether a parser has understood the code at these bytes."""
        if self._regions is None or self._regions.macros.covers(extent):
            return False
        return self._is_text(extent) or not self._is_syntax_error(extent)

    @cached_property
    def _regions(self) -> Regions | None:
        return find_regions(self.data, self._path) if self.syntax is Syntax.PROGRAM else None

    @cached_property
    def _block_scalars(self) -> Extents:
        return Extents(_block_scalar_lines(self.data))

    def _is_syntax_error(self, extent: Extent) -> bool:
        return self._regions is not None and self._regions.errors.covers(extent)

    def _is_text(self, extent: Extent) -> bool:
        return self._regions is not None and self._regions.text.covers(extent)


def _block_scalar_lines(data: bytes) -> Iterator[Extent]:
    """Yields the lines of YAML's `|` and `>` blocks, which often contain a script."""
    start, key_indent = 0, None
    for line in data.splitlines(keepends=True):
        if key_indent is not None and (line.isspace() or len(line) - len(line.lstrip()) > key_indent):
            yield start, start + len(line)
        else:
            header = _BLOCK_HEADER.fullmatch(line[:_LONGEST_LINE])
            key_indent = header.end(1) if header else None
        start += len(line)


def _syntax_of(data: bytes, path: str) -> Syntax:
    for syntax, pattern in _PATH_PATTERNS.items():
        if pattern.search(path):
            return syntax
    if path and (shebang := _SHEBANG.match(data)):
        return Syntax.SHELL if re.search(rb"sh\b", shebang[0]) else Syntax.PROGRAM
    return Syntax.PROSE
