"""Makes untrusted text safe to post as Markdown: all of it stays readable, and none of it has any effect.

GitHub looks for mentions, references and addresses after it has undone escapes, so those go into code spans.
Bots read the raw body, so markers and commands are broken up even inside code.
"""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

_INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff"
    "\U000e0000-\U000e007f]"
)
# An invisible character that keeps a bot from recognising a marker or a command.
_WORD_JOINER = "\u2060"
# The position just before a slash command, such as `/review`, at the start of a line.
_COMMAND = re.compile(r"^([^\S\n]*)(?=/[A-Za-z][\w-]*(?:\s|$))", re.MULTILINE)
_BACKTICKS = re.compile(r"`+")
_CODE_SPAN = re.compile(r"(?<!`)(`{1,8})(?!`)(.+?)(?<!`)\1(?!`)")
_OPENING_FENCE = re.compile(r"( *)(`{3,}(?=[^`]*$)|~{3,})\s*(\S*)")
_LIST_MARK = re.compile(r"(?:[-*+]|\d{1,3}[.)]) +(?=\S)")
# Scripts that are written without spaces between words, and their punctuation. Korean has spaces, but joins its
# particles to the word before.
_UNSPACED = (
    "\u0e00-\u109f"  # Thai, Lao, Tibetan and Myanmar
    "\u1780-\u17ff"  # Khmer
    "\u2e80-\ua4cf\uf900-\ufaff\U00020000-\U0003ffff"  # Chinese and Japanese
    "\uac00-\ud7af"  # Korean
    "\uff00-\uffef"  # Full-width and half-width forms
)
# These scripts' digits stay in the word, so that a number is never parted from its `#`.
_WORD_BREAK = re.compile(rf"((?:(?!\d)[\s{_UNSPACED}])+)")
# What GitHub would turn into a mention, an issue's link, a web link, an emoji, mathematics or a commit's link.
_ACTIVE_ON_GITHUB = re.compile(
    r"@|#\d|gh-\d|://|www\.|:[\w+-]+:|(?<![a-z0-9])\$|\b(?=\d{0,39}[a-f])[0-9a-f]{7,40}\b", re.IGNORECASE
)
# Characters that could be read as inline Markdown or HTML. An underscore inside a word cannot.
_INLINE_SYNTAX = re.compile(r"[\\*\[\]|~`]|<(?! )|&(?=#|\w+;)|(?<![^\W_])_|_(?![^\W_])|#$")
_ENTITIES = {"<": "&lt;", "&": "&amp;", "`": "&#96;"}
# Where a backslash keeps the start of a line from opening a heading, a quote, a list, a rule or a table.
_BLOCK_START = re.compile(r"^(?=[#>+=:-])|^\d+(?=[.)](?:\s|$))")
# The languages that a code block may name. Other names can make GitHub draw a diagram, a map or a suggestion.
_SAFE_LANGUAGE = re.compile(
    r"bash|c|cc|cpp|cs|csharp|css|diff|go|h|hpp|html|java|javascript|js|json|jsx|kotlin|kt|php|py|python|rb|rs|ruby"
    r"|rust|scala|sh|shell|sql|swift|text|toml|ts|tsx|typescript|xml|yaml|yml"
)


class Piece(NamedTuple):
    """A stretch of plain text or of code. `language` is what a code block's opening fence named."""

    text: str
    is_code: bool = False
    language: str = ""


def escape_invisible(text: str) -> str:
    """Spells out control, direction and zero-width characters. Line ends and tabs stay."""
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def escape_to_one_line(text: str) -> str:
    """Spells out invisible characters, and also line ends and tabs, so that the text stays on one line."""
    return escape_invisible(text).replace("\n", "\\n").replace("\t", "\\t")


def prose(text: str) -> str:
    """Returns the text as Markdown that keeps its paragraphs, lists, code spans and code blocks.

    Every other kind of markup is shown as it was typed.
    """
    written = []
    for block in split_blocks(text):
        if block.is_code:
            written.append(code_block(block.text, block.language))
        else:
            written.append("\n".join(map(_prose_line, block.text.split("\n"))))
    return "\n\n".join(written)


def line(text: str) -> str:
    """Returns the text as one line of Markdown that is safe in a table cell or a heading."""
    return _inline(" ".join(escape_invisible(text).split()), in_cell=True)


def code(text: str) -> str:
    """Returns a path or a name as a code span that is safe in a table cell."""
    return _code_span_in_cell(escape_to_one_line(text))


def code_block(text: str, language: str = "") -> str:
    """Returns the text as a fenced code block. A language that is not known to be safe is left out."""
    language = language.lower()
    return _fence(_break_markers_and_commands(text), language if _SAFE_LANGUAGE.fullmatch(language) else "")


def suggestion(replacement: str) -> str | None:
    """Returns a GitHub suggestion block, or None if sanitizing would change the text.

    GitHub commits a suggestion exactly as it is written.
    """
    return _fence(replacement, "suggestion") if stays_exact(replacement) else None


def stays_exact(text: str) -> bool:
    """Whether a code block shows the text as it is, but for its line ends."""
    return _break_markers_and_commands(text) == text.replace("\r\n", "\n")


def split_blocks(text: str) -> Iterator[Piece]:
    """Yields the paragraphs and code blocks of a text. A fence that was left open ends with the text."""
    lines = iter(escape_invisible(text).split("\n"))
    paragraph: list[str] = []
    for current in lines:
        opening = _OPENING_FENCE.match(current)
        if current.strip() and not opening:
            paragraph.append(current)
            continue
        if paragraph:
            yield _join_paragraph(paragraph)
            paragraph = []
        if opening:
            yield _read_code_block(opening, lines)
    if paragraph:
        yield _join_paragraph(paragraph)


def split_spans(text: str) -> Iterator[Piece]:
    """Yields the plain stretches and code spans of one line."""
    position = 0
    for found in _CODE_SPAN.finditer(text):
        inner = found[2]
        # Markdown drops one space from each end of a code span that has both.
        padded = inner.strip() and inner[0] == inner[-1] == " "
        yield Piece(text[position : found.start()])
        yield Piece(inner[1:-1] if padded else inner, is_code=True)
        position = found.end()
    yield Piece(text[position:])


def _join_paragraph(lines: list[str]) -> Piece:
    """Joins lines into a paragraph, or into a code block if all of them are indented."""
    if all(each.startswith(("    ", "\t")) for each in lines):
        return Piece("\n".join(each.removeprefix("    ") for each in lines), is_code=True)
    return Piece("\n".join(each.strip() for each in lines))


def _read_code_block(opening: re.Match[str], lines: Iterator[str]) -> Piece:
    """Consumes the lines up to and including the closing fence, and returns the code."""
    indent, fence, language = opening.groups()
    # Words after the language would be lost with the fence, so they are kept as code.
    rest = opening.string[opening.end() :].strip()
    body = [rest] if rest else []
    for current in lines:
        stripped = current.strip()
        if stripped.startswith(fence) and not stripped.strip(fence[0]):
            break
        body.append(current.removeprefix(indent))
    return Piece("\n".join(body), is_code=True, language=language)


def _prose_line(text: str) -> str:
    """Sanitizes one line of a paragraph, and keeps its list mark if it has one."""
    mark = _LIST_MARK.match(text)
    if mark is None:
        return _inline(text.lstrip(), in_cell=False)
    return f"{mark[0].rstrip()} {_inline(text[mark.end() :].lstrip(), in_cell=False)}"


def _inline(text: str, *, in_cell: bool) -> str:
    """Sanitizes text that has no line ends."""
    write_code = _code_span_in_cell if in_cell else _code_span
    pieces = (piece for piece in _split_active_words(text) if piece.text)
    written = []
    # Neighbouring code spans are joined, or their backticks would run together.
    for is_code, neighbours in groupby(pieces, key=lambda piece: piece.is_code):
        joined = "".join(piece.text for piece in neighbours)
        written.append(write_code(joined) if is_code else _escape_syntax(joined))
    return _BLOCK_START.sub(lambda found: f"{found[0]}\\", "".join(written), count=1)


def _split_active_words(text: str) -> Iterator[Piece]:
    """Yields the line's pieces, with every word that GitHub or a bot would act on marked as code."""
    for span_index, span in enumerate(split_spans(text)):
        if span.is_code:
            yield span
            continue
        for word_index, word in enumerate(_WORD_BREAK.split(span.text)):
            is_command = span_index == 0 and word_index == 0 and word.startswith("/")
            if is_command or _ACTIVE_ON_GITHUB.search(word):
                # The punctuation around the word stays outside the code span.
                from_core = word.lstrip("(\"'")
                core = from_core.rstrip(".,;!?)\"'")
                yield Piece(word.removesuffix(from_core))
                yield Piece(core, is_code=True)
                yield Piece(from_core.removeprefix(core))
            else:
                yield Piece(word)


def _escape_syntax(text: str) -> str:
    return _INLINE_SYNTAX.sub(lambda found: _ENTITIES.get(found[0], f"\\{found[0]}"), text)


def _code_span_in_cell(text: str) -> str:
    # An escaped bar inside a code span reads differently in and out of a table. Between two spans it does not.
    return "\\|".join(_code_span(part) for part in text.split("|"))


def _code_span(text: str) -> str:
    """Wraps the text in more backticks than it contains, with padding where Markdown would misread its ends."""
    if not text.strip():
        return text
    ticks = "`" * (_longest_backtick_run(text) + 1)
    pad = " " if "`" in (text[0], text[-1]) or text[0] == text[-1] == " " else ""
    return f"{ticks}{pad}{_break_markers(text)}{pad}{ticks}"


def _fence(text: str, language: str) -> str:
    ticks = "`" * max(3, _longest_backtick_run(text) + 1)
    ending = "\n" if text and not text.endswith("\n") else ""
    return f"{ticks}{language}\n{text}{ending}{ticks}"


def _longest_backtick_run(text: str) -> int:
    return max(map(len, _BACKTICKS.findall(text)), default=0)


def _break_markers_and_commands(text: str) -> str:
    return _COMMAND.sub(rf"\1{_WORD_JOINER}", _break_markers(escape_invisible(text)))


def _break_markers(text: str) -> str:
    """Breaks up the start of each HTML comment, which is where bots keep their markers."""
    return text.replace("<!--", f"<{_WORD_JOINER}!--")
