"""Finds the fenced code blocks of a Markdown file."""

from collections.abc import Sequence

from markdown_it import MarkdownIt

_EXTENSIONS = (".md", ".markdown", ".mdx", ".mdown", ".mkd")


def fenced_blocks(path: str, lines: Sequence[str]) -> list[range]:
    """Returns the line numbers of each closed block, both fences included. Other kinds of file have none."""
    if not path.lower().endswith(_EXTENSIONS):
        return []
    # Markdown would end a line at a lone carriage return, which git does not.
    source = "".join(line.replace("\r", " ") + "\n" for line in lines).removeprefix("\ufeff")
    blocks = []
    for token in MarkdownIt("commonmark").disable("inline").parse(source):
        if token.type == "fence" and token.map:
            block = range(token.map[0] + 1, token.map[1] + 1)
            if len(block) == token.content.count("\n") + 2:
                blocks.append(block)
    return blocks
