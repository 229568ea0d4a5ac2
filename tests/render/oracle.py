"""Hostile text, and an independent reading of what posted Markdown would do."""

import re

from markdown_it import MarkdownIt

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200e\u200f\u202a-\u202e\u2066-\u2069]")
# What GitHub turns into a mention, a link or an emoji after parsing the text.
ACTIVE_ON_GITHUB = re.compile(r"@\w|#\d|\bGH-\d|\w://|\bwww\.|:smile:", re.IGNORECASE)
OUR_HTML = re.compile(r"<details>\n<summary>[\w ,()]+</summary>|</details>|</?sub>")
FRAGMENTS = (
    *("@someone", "@org/team", "#12", "GH-7", "acme/shop#3", "a@evil.example", "&#64;someone", "&commat;x", ":smile:"),
    *("https://evil.example/a?b=c", "www.evil.example", "<https://evil.example>", "![x](//evil.example/i.png)"),
    *("[x](//evil.example)", "[r]: //evil.example", "[r]", "[^1]", "<img src=x>", "<script>", "</details>", "</sub>"),
    *("<!-- diffproof:x -->", "<!", "--", "```", "````", "```suggestion", "~~~", "```mermaid", "`", "``", "\\", "\\`"),
    *("|", "\\|", "| a | b |", "|---|---|", ":--", "# ", "#", "===", "---", "***", "> ", "> [!NOTE]", "- ", "- [ ] "),
    *("1. ", "2) ", "+ ", "*", "**", "_", "__init__", "~~", "$x$", "/review accept", "/lgtm", "(", ")", "!", "[", "]"),
    *("\u202e", "\u2066", "\x1b[2J", "\x00", "\x85", "\u2028", "\r", "\r\n", "\t", "\xa0", "    ", " ", " ", " "),
    *("\n", "\n", "\n", "\n\n", "word", "List<T>", "a < b", "é", "漢字", "😀", "[bold]", "{{ 7 * 7 }}", '"', "'"),
    *("です。", "「", "１２", "๑๒", "ไทย", "님", "@", "GH-", "://", "www", ".", ":", "$", "deadbeef1"),
)  # fmt: skip


def hostile_text(rng, max_fragments=14):
    """Returns a random mix of fragments that Markdown, GitHub or a terminal would act on."""
    return "".join(rng.choices(FRAGMENTS, k=rng.randint(1, max_fragments)))


def tokens(markdown):
    for token in PARSER.parse(markdown):
        yield token
        yield from token.children or ()


def displayed_text(markdown):
    """Returns the text that a reader sees once the Markdown is rendered."""
    kinds = {"text": "", "code_inline": "", "fence": "\n", "softbreak": "\n", "paragraph_close": "\n"}
    return "".join(token.content + kinds[token.type] for token in tokens(markdown) if token.type in kinds)


def assert_harmless(markdown, *, allowed_links=(), suggestions=0):
    """Asserts what must be true of anything that we post: it triggers nothing, and leaves no markup open."""
    assert "<!--" not in markdown
    assert not INVISIBLE.search(markdown)
    assert not re.search(r"^\s*/(review|lgtm)(\s|$)", markdown, re.MULTILINE)
    found = list(tokens(f"{markdown}\n\nTHE END"))
    assert found[-2].type == "text" and found[-2].content == "THE END" and found[-1].level == 0
    depth = 0
    for token in found:
        assert token.type != "image"
        if token.type == "text":
            assert not ACTIVE_ON_GITHUB.search(token.content), token.content
        elif token.type == "link_open":
            assert token.attrs["href"].startswith(tuple(allowed_links))
        elif token.type.startswith("html"):
            assert OUR_HTML.fullmatch(token.content.strip()), token.content
            depth += token.content.count("<details>") - token.content.count("</details>")
            assert depth >= 0
    assert depth == 0
    assert sum(token.info in ("suggestion", "mermaid") for token in found) == suggestions
