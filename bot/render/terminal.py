"""The report for a terminal or a pipe. Nothing is wrapped or cut, so that paths can be clicked and searched."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.console import Console
from rich.text import Text

from bot.core.verdict.report import Report
from bot.render.document import Block, Group, Line, Link, Name, Paragraph, Part, Prose, Row, Source, Strong
from bot.render.sanitize import visible, visible_line
from bot.render.sections import head, sections

_TONES = {"plain": "bold", "good": "bold green", "warn": "bold yellow", "bad": "bold red"}
_WIDEST_COLUMN = 56
_INDENT = "  "


def print_report(report: Report, console: Console) -> None:
    lines: list[Text] = []
    for section in sections(report, None, brief=True):
        lines.append(Text(section.title, "bold underline"))
        if section.note:
            lines.append(Text(section.note, "dim"))
        lines += [*_indented(_blocks(section.blocks)), Text()]
    # The verdict comes last, where the eye is when the command ends.
    for line in (*lines, *_block(head(report, None))):
        console.print(line, soft_wrap=True)


def _blocks(blocks: Sequence[Block]) -> Iterator[Text]:
    for columns, run in groupby(blocks, key=lambda block: block.columns if isinstance(block, Row) else None):
        if columns:
            yield from _table(columns, [block for block in run if isinstance(block, Row)])
        else:
            for block in run:
                yield from _block(block)


def _block(block: Block) -> Iterator[Text]:
    match block:
        case Paragraph(line, "heading"):
            yield from (Text(), Text.assemble(_line(line), style="bold"))
        case Paragraph(line, style):
            yield Text.assemble("- " if style == "bullet" else "", _line(line))
        case Prose(label, text):
            first, *rest = visible(text).strip().split("\n")
            yield Text.assemble((f"{label}: ", "bold"), first)
            yield from _indented(map(Text, rest))
        case Source(text, _, start):
            for number, code in enumerate(visible(text).removesuffix("\n").split("\n"), start):
                yield Text.assemble((f"{number if start else '':>5} | ", "dim"), code)
        case Group(blocks, ""):
            yield from _blocks(blocks)
        case Group(blocks, fold):
            yield Text(f"{fold}:", "bold")
            yield from _indented(_blocks(blocks))


def _table(columns: tuple[str, ...], rows: list[Row]) -> Iterator[Text]:
    grid = [[Text(column, "dim") for column in columns], *([_line(cell) for cell in row.cells] for row in rows)]
    widths = [min(max(cell.cell_len for cell in column), _WIDEST_COLUMN) for column in zip(*grid, strict=True)]
    for cells in grid:
        padded = (cell + " " * (width - cell.cell_len) for cell, width in zip(cells, widths, strict=True))
        line = Text("  ").join(padded)
        line.rstrip()
        yield line


def _indented(lines: Iterator[Text]) -> Iterator[Text]:
    return (Text.assemble(_INDENT, line) if line else line for line in lines)


def _line(line: Line) -> Text:
    return Text(" ").join(filter(None, map(_part, line)))


def _part(part: Part) -> Text:
    match part:
        case Name(text, _, suffix):
            return Text(visible_line(text) + suffix, "cyan")
        case Strong(text, tone):
            return Text(_one_line(text), _TONES[tone])
        case Link(text):
            return Text(_one_line(text))
        case _:
            return Text(_one_line(part))


def _one_line(text: str) -> str:
    return " ".join(visible(text).split())
