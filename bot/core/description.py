"""What a reader sees of a description or an issue, which are written in Markdown."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt

# `<!-->` and `<!--->` are whole comments that hide nothing.
_COMMENT_START = re.compile(r"<!--(?!-?>)")
# The start of a comment, its offset in the source, and a private-use character that ends the label.
_LABELLED_START = re.compile(r"<!--(\d+)\ue000")
_PARSER = MarkdownIt("commonmark", {"inline_definitions": True}).enable("table")


def visible_text(markdown: str) -> str:
    """Returns the Markdown without its HTML comments and link definitions that serve as comments.

    The parser says what is a comment, so `<!--` in code stays. It gives no positions within a line, so each opening is
    labelled with its own position first.
    """
    source = re.sub(r"\r\n?", "\n", markdown).replace("\ue000", "")
    parts, position = [], 0
    for start, end in sorted(_hidden_spans(source)):
        parts.append(source[position:start])
        position = max(position, end)
    return "".join([*parts, source[position:]])


def _hidden_spans(source: str) -> Iterator[tuple[int, int]]:
    """Yields the start and end offsets of each part of the source that a reader does not see."""
    line_starts = [0, *(match.end() for match in re.finditer("\n", source)), len(source)]
    labelled = _COMMENT_START.sub(lambda match: f"<!--{match.start()}\ue000", source)
    for block in _PARSER.parse(labelled):
        if block.type == "definition" and block.map and block.meta["url"] in ("", "#"):
            yield line_starts[block.map[0]], line_starts[block.map[1]]
        for token in (block, *(block.children or ())):
            if token.type not in ("html_block", "html_inline"):
                continue
            for label in _LABELLED_START.finditer(token.content):
                start = int(label[1])
                closing = source.find("-->", start)
                end = len(source) if closing < 0 else closing + len("-->")
                yield start, end
