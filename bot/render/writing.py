"""Writes a document as GitHub's Markdown. This is the one place where its strings are made inert."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from bot.render import sanitize
from bot.render.document import Block, Group, Line, Link, Name, Paragraph, Part, Prose, Row, Section, Source, Strong
from bot.render.wording import clip, count

_STYLES = {"plain": "{}", "heading": "#### {}", "bullet": "- {}", "small": "<sub>{}</sub>"}
_OPENS_BLOCK = re.compile(r"```|[-*+] |\d+[.)] ")


@dataclass(frozen=True, slots=True)
class Writer:
    """With `longest`, each text is cut to that many characters and each list in proportion, and says so."""

    longest: int | None = None

    def block(self, block: Block) -> str:
        match block:
            case Paragraph(line, style):
                return _STYLES[style].format(self._line(line))
            case Prose(label, text):
                written = sanitize.prose(self._clip(text))
                gap = "\n\n" if _OPENS_BLOCK.match(written) else " "
                return f"**{label}:**{gap}{written}" if label else written
            case Source(text, path):
                return sanitize.fenced(self._clip(text), path[-12:].rpartition(".")[2])
            case Row(_, cells):
                return _table_row(map(self._line, cells))
            case Group(blocks, fold):
                kept = blocks[: self._most]
                body = "".join(lead + self.block(each) for lead, each in with_leads(kept)).lstrip("\n")
                if len(kept) < len(blocks):
                    body += f"\n\n{count(len(blocks) - len(kept), 'more item')} not shown."
                return folded(fold, body) if fold else body

    def weight(self, item: Block | Part) -> int:
        """The characters of text that it would write. Far quicker than writing them."""
        match item:
            case Group(items) | Paragraph(items):
                return sum(map(self.weight, items[: self._most]))
            case Row(_, cells):
                return sum(self.weight(Paragraph(cell)) for cell in cells)
            case _:
                length = len(item if isinstance(item, str) else item.text)
                return min(length, self.longest or length)

    @property
    def _most(self) -> int | None:
        return None if self.longest is None else 12 + self.longest // 50

    def _clip(self, text: str) -> str:
        return text if self.longest is None else clip(text, self.longest)

    def _line(self, line: Line) -> str:
        kept = line[: self._most]
        return " ".join(filter(None, map(self._part, kept))) + (" …" if len(kept) < len(line) else "")

    def _part(self, part: Part) -> str:
        match part:
            case Name(text, url, suffix):
                return self._linked(sanitize.code(self._clip(text) + suffix), url)
            case Link(text, url):
                return self._linked(sanitize.line(self._clip(text)), url)
            case Strong(text):
                written = sanitize.line(self._clip(text))
                return f"**{written}**" if written else ""
            case _:
                return sanitize.line(self._clip(part))

    def _linked(self, written: str, url: str | None) -> str:
        return f"[{written}]({url})" if url and (self.longest is None or len(url) <= self.longest) else written


def with_leads(blocks: Iterable[Block]) -> Iterator[tuple[str, Block]]:
    """Each block with what goes before it: a gap, or the head of the table that it opens."""
    previous: Block | None = None
    for block in blocks:
        match previous, block:
            case Row(before), Row(columns) if before == columns:
                yield "\n", block
            case _, Row(columns):
                yield f"\n\n{_table_row(columns)}\n{_table_row('---' for _ in columns)}\n", block
            case Paragraph(style="bullet"), Paragraph(style="bullet"):
                yield "\n", block
            case _:
                yield "\n\n", block
        previous = block


def framed(section: Section, body: str) -> str:
    """`body` is the section's blocks, each with its lead."""
    body = f"{section.note}{body}".lstrip("\n")
    return folded(section.title, body) if section.folded else f"### {section.title}\n\n{body}"


def folded(summary: str, body: str) -> str:
    return f"<details>\n<summary>{summary}</summary>\n\n{body}\n\n</details>"


def _table_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
