"""Turns the lines of a file into its outline."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, NamedTuple

from bot.context.languages import Language
from bot.context.outline import WORD, Definition, Kind, Outline
from bot.source.grammars import load_grammar, parse

if TYPE_CHECKING:
    from tree_sitter import Node, Query

_LONGEST_LINE = 2000
_DEEPEST_NODE = 60
_MOST_SIGNATURE_LINES = 12
_MOST_DOCSTRING_LINES = 10
_MOST_COMMENT_LINES = 200
_KIND_OF_ROLE: dict[str, Kind] = {
    "function": "function",
    "closure": "function",
    "type": "type",
    "block": "type",
    "field": "field",
    "assigned": "field",
    "value": "value",
}
_ROLES = (*_KIND_OF_ROLE, "import", "comment", "string")
_TO_SPACES = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))
_COMMENT_OR_DECORATOR = re.compile(r"\s*(?://|/\*|\*[ /]|\*$|#[ \[]|#$|@\w|\[\w.*\]$|template\b)")
_RUST_TEST_MARK = re.compile(r"\s*#\[(?:\w+::)?test\b")
_TYPE_ARGUMENTS = re.compile(r"<.*>|\[.*\]")
# For languages without a grammar.
_PLAIN_COMMENT = re.compile(r"\s*(?://|/\*|\*|#|--|;)")
_PLAIN_DEFINITION = re.compile(
    r"\s*(?:\w+ ){0,4}?(?:(def|defp|fun|func|function|fn|sub|proc)|class|struct|object|trait|interface|enum|message)"
    r" +([^\W\d]\w*)|([^\W\d]\w*) ?\(\) ?\{"
)
CLOSING_LINE = re.compile(r"\s*(?:[})\]]|end\b)")


class _Match(NamedTuple):
    """A definition as a query found it. `names` ends with its name, after its owner where that is written."""

    role: str
    node: "Node"
    names: list[str]


def outline_of(language: Language, lines: Sequence[str]) -> Outline:
    """Parses a file. If that cannot be done, its definitions are found by keywords and indentation."""
    from tree_sitter import QueryCursor

    lines = [line if len(line) <= _LONGEST_LINE else "" for line in lines]
    script = script_lines(lines) if language.is_embedded else lines
    source = "\n".join(script).encode(errors="replace")
    tree = parse(language.grammar, source)
    if tree is None:
        code = ["" if _PLAIN_COMMENT.match(line) else line for line in lines]
        return Outline(code, _definitions_by_indentation(lines, code))

    cursor = QueryCursor(_load_query(language), match_limit=256)
    cursor.set_max_start_depth(_DEEPEST_NODE)
    blanked = bytearray(source)
    matches, imports = [], []
    for _, captures in cursor.matches(tree.root_node):
        role = next(name for name in captures if name in _ROLES)
        node = captures[role][0]
        if role in _KIND_OF_ROLE:
            matches.append(_Match(role, node, _captured_names(captures, source) or [""]))
            continue
        text = source[node.start_byte : node.end_byte]
        if role == "import":
            imports.append(frozenset(WORD.findall(text.decode(errors="replace"))))
        blanked[node.start_byte : node.end_byte] = text.translate(_TO_SPACES)
    code = blanked.decode(errors="replace").split("\n")
    if language.is_embedded:
        # The template uses names too.
        code = [parsed or line for parsed, line in zip(code, lines, strict=False)]
    return Outline(code, list(_nested_definitions(matches, lines)), imports, is_parsed=True)


@cache
def _load_query(language: Language) -> "Query":
    from tree_sitter import Query

    assert language.grammar
    texts = [(files("bot.context") / "queries" / f"{name}.scm").read_text("utf-8") for name in language.queries]
    return Query(load_grammar(language.grammar), "\n".join(texts))


def script_lines(lines: Sequence[str]) -> list[str]:
    """Returns a component's lines, with those outside its `<script>` elements emptied."""
    kept = []
    is_inside = False
    for line in lines:
        is_inside = is_inside and "</script>" not in line
        kept.append(line if is_inside else "")
        is_inside = is_inside or (line.lstrip().startswith("<script") and "</script>" not in line)
    return kept


def _captured_names(captures: dict[str, list["Node"]], source: bytes) -> list[str]:
    nodes = [*captures.get("owner", ()), *captures.get("name", ())[:1]]
    for node in captures.get("declarator", ()):
        while node.type.endswith("declarator") and node.named_child_count:
            node = node.child_by_field_name("declarator") or node.named_children[-1]
        nodes.append(node)
    written = "\n".join(source[node.start_byte : node.end_byte][:200].decode(errors="replace") for node in nodes)
    return WORD.findall(_TYPE_ARGUMENTS.sub("", written))


def _nested_definitions(matches: list[_Match], lines: Sequence[str]) -> Iterator[Definition]:
    """Yields outer definitions before inner ones, without local variables or later assignments to a field."""
    matches.sort(key=lambda match: (match.node.start_byte, -match.node.end_byte, match.role != "function"))
    # The definitions around the current one, each with the byte at which it ends.
    stack: list[tuple[int, Definition]] = []
    fields = set()
    for match in matches:
        while stack and stack[-1][0] <= match.node.start_byte:
            stack.pop()
        outer = stack[-1][1] if stack else None
        if outer and outer.kind != "type" and match.role in ("value", "closure"):
            continue
        definition = _definition_of(match, lines)
        if outer and (outer.kind == "type" or match.role == "assigned"):
            definition = definition._replace(
                kind="field" if match.role == "value" else definition.kind,
                owner=outer.name if outer.kind == "type" else outer.owner,
                bases=definition.bases or outer.bases,
                local_to=outer.local_to,
            )
        elif outer and outer.kind == "function":
            definition = definition._replace(local_to=outer.span)
        if match.role == "assigned" and (not definition.owner or definition.title in fields):
            continue
        if definition.kind == "field":
            fields.add(definition.title)
        stack.append((match.node.end_byte, definition))
        if definition.name and match.role != "block":
            yield definition


def _definition_of(match: _Match, lines: Sequence[str]) -> Definition:
    node, kind, name = match.node, _KIND_OF_ROLE[match.role], match.names[-1]
    start = node.start_point.row + 1
    body = node.child_by_field_name("body")
    if body is None and node.named_child_count and node.named_children[-1].type.endswith("_body"):
        # Kotlin's grammar has no field for it.
        body = node.named_children[-1]
    before_body = body and body.prev_sibling
    while before_body and before_body.is_extra:
        before_body = before_body.prev_sibling
    signature_end = min(before_body.end_point.row + 1, start + _MOST_SIGNATURE_LINES) if before_body else start
    heading = " ".join(lines[start - 1 : signature_end]) if kind == "type" else ""
    top = _top_of(start, lines)
    return Definition(
        name=name,
        kind=kind,
        owner=match.names[-2] if len(match.names) > 1 else "",
        top=top,
        start=start,
        signature_end=signature_end,
        end=max(start, node.end_point.row + bool(node.end_point.column)),
        bases=frozenset(word for word in WORD.findall(heading) if not word.islower()) - {name},
        is_test=any(_RUST_TEST_MARK.match(line) for line in lines[top - 1 : start - 1]),
        long_docstring=_long_docstring(body),
    )


def _long_docstring(body: "Node | None") -> range:
    first = body.child(0) if body and body.child_count else None
    if first and first.type == "expression_statement" and first.child_count and first.children[0].type == "string":
        lines = range(first.start_point.row + 2, first.end_point.row + 2)
        if len(lines) > _MOST_DOCSTRING_LINES:
            return lines
    return range(0)


def _top_of(start: int, lines: Sequence[str]) -> int:
    top = start
    while top > max(1, start - _MOST_COMMENT_LINES) and _COMMENT_OR_DECORATOR.match(lines[top - 2]):
        top -= 1
    return top


def _definitions_by_indentation(lines: Sequence[str], code: Sequence[str]) -> list[Definition]:
    """A definition starts at a usual keyword, and lasts while the lines are indented further."""
    definitions: list[Definition] = []
    # The indentation and the index of each definition whose end has not been reached.
    unclosed: list[tuple[int, int]] = []
    previous = 0
    # The extra line closes them all.
    for number, line in enumerate([*code, "."], 1):
        if not line.strip():
            continue
        depth = len(line) - len(line.lstrip())
        while unclosed and unclosed[-1][0] >= depth:
            opened_at, index = unclosed.pop()
            is_last_line = opened_at == depth and CLOSING_LINE.match(line)
            definitions[index] = definitions[index]._replace(end=number if is_last_line else previous)
        if match := _PLAIN_DEFINITION.match(line):
            unclosed.append((depth, len(definitions)))
            kind: Kind = "function" if match[1] or match[3] else "type"
            top = _top_of(number, lines)
            definitions.append(Definition(match[2] or match[3], kind, "", top, number, number, number))
        previous = number
    return definitions
