"""Finds the merge conflict markers that a change leaves."""

import asyncio
import re
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt

from bot.core.diff.change import FileChange
from bot.core.diff.text import Text
from bot.source.checks.fault import Fault, changes_with_new_lines, span_of
from bot.source.file_classes import LOCK_FILE
from bot.source.git.snapshot import Snapshot
from bot.source.rules import Rules

# Git always labels the outer markers. Without a label, they are a heading's underline.
_MARKER = re.compile(r"(<{7}|>{7}) [^\s<>]")
_MARKDOWN_EXTENSIONS = (".md", ".markdown", ".mdx", ".mdown", ".mkd")


async def check_conflict_markers(snapshot: Snapshot, rules: Rules) -> list[Fault]:
    """Reports each conflict whose markers the change adds to a reviewed file or a lock file."""
    faults: list[Fault] = []
    for change in changes_with_new_lines(snapshot):
        # A lock file is where conflicts are commonest, and no model reads it.
        if rules.exclusion_reason(change) in (None, LOCK_FILE):
            text = await snapshot.new.text(change.path) or Text()
            if conflicts := _marker_groups(text):
                fences = await asyncio.to_thread(_fenced_blocks, change.path, text.lines)
                faults += _added_conflicts(change, text, conflicts, fences)
    return faults


def _marker_groups(text: Text) -> list[list[int]]:
    """Returns the line numbers of each pair of conflict markers, and of each marker that stands alone."""
    markers = [(number, line[0]) for number, line in enumerate(text.lines, 1) if _MARKER.match(line)]
    groups: list[list[int]] = []
    previous = ""
    for number, kind in markers:
        if (previous, kind) == ("<", ">"):
            groups[-1].append(number)
        else:
            groups.append([number])
        previous = kind
    return groups


def _added_conflicts(
    change: FileChange, text: Text, conflicts: Sequence[Sequence[int]], fences: Sequence[range]
) -> Iterator[Fault]:
    """Yields a fault for each conflict that has an added marker, unless it is an example in Markdown."""
    added = change.changed("new")
    fence_of = {number: fence for fence in fences for number in fence}
    # A merge leaves its markers in text that was there before. A block that comes with them is an example.
    new_fences = {fence for fence in fences if _is_new_block(fence, text, added)}
    for numbers in conflicts:
        first = next((number for number in numbers if number in added), None)
        fence = fence_of.get(numbers[0])
        in_fence = fence is not None and numbers[-1] in fence
        is_example = in_fence and (fence in new_fences or not added.issuperset(numbers))
        if first is None or is_example:
            continue
        trigger = "Anything that reads the file meets the marker as part of its content."
        if in_fence:
            trigger += (
                " The markers were added to an existing Markdown code block."
                " This is a fault unless the text round the block presents them as an example of a conflict."
            )
        yield Fault(
            origin="conflict",
            identity=text.between(numbers[0], numbers[-1]),
            span=span_of(change.path, text, first, first),
            title="A merge conflict marker is left in the file",
            trigger=trigger,
            impact="The file may not parse, and may hold both sides of the conflict.",
            fix="Resolve the conflict, and remove its markers.",
            doubtful=in_fence,
        )


def _is_new_block(fence: range, text: Text, added: set[int]) -> bool:
    """Whether the change adds the whole block. A diff may pair one of its fences, or a blank line, with an old line."""
    has_new_content = all(number in added or not text.lines[number - 1].strip() for number in fence[1:-1])
    return has_new_content and (fence[0] in added or fence[-1] in added)


def _fenced_blocks(path: str, lines: Sequence[str]) -> list[range]:
    """Returns the line numbers of each closed Markdown code block, fences included. Other files have none."""
    if not path.lower().endswith(_MARKDOWN_EXTENSIONS):
        return []
    # Markdown would end a line at a lone carriage return, which git does not.
    source = "".join(line.replace("\r", " ") + "\n" for line in lines).removeprefix("\ufeff")
    blocks = []
    for token in MarkdownIt("commonmark").disable("inline").parse(source):
        if token.type == "fence" and token.map:
            block = range(token.map[0] + 1, token.map[1] + 1)
            # A block that is closed has two lines besides its content.
            if len(block) == token.content.count("\n") + 2:
                blocks.append(block)
    return blocks
