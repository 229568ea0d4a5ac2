"""Makes outside text safe to post as Markdown: all of it can be read, and none of it does anything.

GitHub looks for mentions, references and addresses after it has undone escapes, so those go into code spans.
Bots read the raw body, so markers and commands are broken up even inside code.
"""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

_UNSEEN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff"
    "\U000e0000-\U000e007f]"
)
_JOINER = "\u2060"
_COMMAND = re.compile(r"^([^\S\n]*)(?=/[A-Za-z][\w-]*(?:\s|$))", re.MULTILINE)
_TICKS = re.compile(r"`+")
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
_ACTIVE = re.compile(
    r"@|#\d|gh-\d|://|www\.|:[\w+-]+:|(?<![a-z0-9])\$|\b(?=\d{0,39}[a-f])[0-9a-f]{7,40}\b", re.IGNORECASE
)
_SYNTAX = re.compile(r"[\\*\[\]|~`]|<(?! )|&(?=#|\w+;)|(?<![^\W_])_|_(?![^\W_])|#$")
_ENTITIES = {"<": "&lt;", "&": "&amp;", "`": "&#96;"}
_BLOCK_START = re.compile(r"^(?=[#>+=:-])|^\d+(?=[.)](?:\s|$))")
# Other names make GitHub draw a diagram, a map or a suggestion, so only these are passed on.
_LANGUAGE = re.compile(
    r"bash|c|cc|cpp|cs|csharp|css|diff|go|h|hpp|html|java|javascript|js|json|jsx|kotlin|kt|php|py|python|rb|rs|ruby"
    r"|rust|scala|sh|shell|sql|swift|text|toml|ts|tsx|typescript|xml|yaml|yml"
)


class Piece(NamedTuple):
    text: str
    is_code: bool = False
    info: str = ""


def visible(text: str) -> str:
    """Spells out control, direction and zero-width characters. Line ends and tabs stay."""
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def visible_line(text: str) -> str:
    return visible(text).replace("\n", "\\n").replace("\t", "\\t")


def prose(text: str) -> str:
    """Paragraphs, lists, code spans and code blocks. Every other kind of markup is shown as it was typed."""
    return "\n\n".join(
        fenced(block.text, block.info) if block.is_code else "\n".join(map(_prose_line, block.text.split("\n")))
        for block in blocks(text)
    )


def line(text: str) -> str:
    """One line, safe in a table cell or a heading."""
    return _inline(" ".join(visible(text).split()), in_cell=True)


def code(text: str) -> str:
    """A code span for a path or a name, safe in a table cell."""
    return _cell_span(visible_line(text))


def fenced(text: str, info: str = "") -> str:
    return _fence(_defused(text), info.lower() if _LANGUAGE.fullmatch(info.lower()) else "")


def suggestion(replacement: str) -> str | None:
    """None where the text cannot be posted exactly, since GitHub commits a suggestion as it stands."""
    exact = _defused(replacement) == replacement.replace("\r\n", "\n")
    return _fence(replacement, "suggestion") if exact else None


def blocks(text: str) -> Iterator[Piece]:
    """The paragraphs and code blocks of a text. A fence that was left open ends with the text."""
    lines = iter(visible(text).split("\n"))
    held: list[str] = []
    for current in lines:
        opening = _OPENING_FENCE.match(current)
        if current.strip() and not opening:
            held.append(current)
            continue
        yield from _paragraph(held)
        held = []
        if opening:
            indent, fence, info = opening.groups()
            # Words after the language would be lost with the fence, so they are kept as code.
            rest = current[opening.end() :].strip()
            body = [rest] if rest else []
            for inner in lines:
                if inner.strip().startswith(fence) and not inner.strip().strip(fence[0]):
                    break
                body.append(inner.removeprefix(indent))
            yield Piece("\n".join(body), True, info)
    yield from _paragraph(held)


def spans(text: str) -> Iterator[Piece]:
    """The plain stretches and code spans of one line."""
    position = 0
    for found in _CODE_SPAN.finditer(text):
        inner = found[2]
        padded = inner.strip() and inner[0] == inner[-1] == " "
        yield Piece(text[position : found.start()])
        yield Piece(inner[1:-1] if padded else inner, True)
        position = found.end()
    yield Piece(text[position:])


def _paragraph(lines: list[str]) -> Iterator[Piece]:
    if lines:
        indented = all(each.startswith(("    ", "\t")) for each in lines)
        yield Piece("\n".join(each.removeprefix("    ") if indented else each.strip() for each in lines), indented)


def _prose_line(text: str) -> str:
    mark = found[0] if (found := _LIST_MARK.match(text)) else ""
    return (f"{mark.rstrip()} " if mark else "") + _inline(text[len(mark) :].lstrip(), in_cell=False)


def _inline(text: str, *, in_cell: bool) -> str:
    pieces = (piece for piece in _pieces(text) if piece.text)
    written = []
    # Neighbouring code spans are joined, or their backticks would run together.
    for is_code, run in groupby(pieces, key=lambda piece: piece.is_code):
        joined = "".join(piece.text for piece in run)
        written.append((_cell_span if in_cell else _span)(joined) if is_code else _escaped(joined))
    return _BLOCK_START.sub(lambda found: f"{found[0]}\\", "".join(written), count=1)


def _pieces(text: str) -> Iterator[Piece]:
    for index, span in enumerate(spans(text)):
        if span.is_code:
            yield span
            continue
        for position, word in enumerate(_WORD_BREAK.split(span.text)):
            if _ACTIVE.search(word) or (index == position == 0 and word.startswith("/")):
                opened = word.lstrip("(\"'")
                core = opened.rstrip(".,;!?)\"'")
                yield from (Piece(word[: len(word) - len(opened)]), Piece(core, True), Piece(opened[len(core) :]))
            else:
                yield Piece(word)


def _escaped(text: str) -> str:
    return _SYNTAX.sub(lambda found: _ENTITIES.get(found[0], f"\\{found[0]}"), text)


def _cell_span(text: str) -> str:
    # An escaped bar inside a code span reads differently in and out of a table. Between two spans it does not.
    return "\\|".join(_span(part) for part in text.split("|"))


def _span(text: str) -> str:
    if not text.strip():
        return text
    ticks = "`" * (_longest_ticks(text) + 1)
    pad = " " if "`" in (text[0], text[-1]) or text[0] == text[-1] == " " else ""
    return f"{ticks}{pad}{_without_markers(text)}{pad}{ticks}"


def _fence(text: str, info: str) -> str:
    ticks = "`" * max(3, _longest_ticks(text) + 1)
    ending = "\n" if text and not text.endswith("\n") else ""
    return f"{ticks}{info}\n{text}{ending}{ticks}"


def _longest_ticks(text: str) -> int:
    return max(map(len, _TICKS.findall(text)), default=0)


def _defused(text: str) -> str:
    return _COMMAND.sub(rf"\1{_JOINER}", _without_markers(visible(text)))


def _without_markers(text: str) -> str:
    return text.replace("<!--", f"<{_JOINER}!--")
