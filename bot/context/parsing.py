"""Turns the lines of a file into its outline."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from bot.context.languages import Language
from bot.context.outline import WORD, Definition, Kind, Outline
from bot.source.grammars import load_grammar, parse

if TYPE_CHECKING:
    import tree_sitter
    from tree_sitter import Node

_LONGEST_LINE = 2000
_DEEPEST = 60
_LONGEST_HEAD = 12
_LONGEST_DOCSTRING = 10
_LONGEST_PREAMBLE = 200
_KINDS: dict[str, Kind] = {
    "function": "function",
    "closure": "function",
    "type": "type",
    "block": "type",
    "field": "field",
    "assigned": "field",
    "value": "value",
}
_BLANKS = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))
_PREAMBLE = re.compile(r"\s*(?://|/\*|\*[ /]|\*$|#[ \[]|#$|@\w|\[\w.*\]$|template\b)")
_TEST_MARK = re.compile(r"\s*#\[(?:\w+::)?test\b")
# A string that is one compound name is often a key that other code shares.
_KEY = re.compile(rb"(?=.{,60}(?:\w_\w|[a-z][A-Z]))[\w.\"]{4,80}")
_PLAIN_COMMENT = re.compile(r"\s*(?://|/\*|\*|#|--|;)")
_PLAIN_DEFINITION = re.compile(
    r"\s*(?:\w+ ){0,4}?(?:(def|defp|fun|func|function|fn|sub|proc)|class|struct|object|trait|interface|enum|message)"
    r" +([^\W\d]\w*)|([^\W\d]\w*) ?\(\) ?\{"
)
_TYPE_ARGUMENTS = re.compile(r"<.*>|\[.*\]")
_CLOSER = re.compile(r"\s*(?:[})\]]|end\b)")


class _Found(NamedTuple):
    role: str
    node: "Node"
    captures: dict[str, list["Node"]]


@cache
def _query(language: Language) -> "tree_sitter.Query":
    import tree_sitter

    assert language.grammar
    return tree_sitter.Query(load_grammar(language.grammar), language.query)


def outline_of(language: Language, lines: Sequence[str]) -> Outline:
    import tree_sitter

    lines = [line if len(line) <= _LONGEST_LINE else "" for line in lines]
    source = "\n".join(lines).encode(errors="replace")
    if not (tree := parse(language.grammar, source)):
        code = ["" if _PLAIN_COMMENT.match(line) else line for line in lines]
        return Outline("\n".join(code), _by_indentation(lines, code), [])
    cursor = tree_sitter.QueryCursor(_query(language), match_limit=256)
    cursor.set_max_start_depth(_DEEPEST)
    blanked = bytearray(source)
    found, imports = [], []
    for _, captures in cursor.matches(tree.root_node):
        role = next(key for key in captures if key not in ("name", "owner", "declarator"))
        node = captures[role][0]
        if role in _KINDS:
            found.append(_Found(role, node, captures))
            continue
        text = source[node.start_byte : node.end_byte]
        if role == "import":
            imports.append(frozenset(WORD.findall(text.decode(errors="replace"))))
        if role != "string" or not _KEY.fullmatch(text):
            blanked[node.start_byte : node.end_byte] = text.translate(_BLANKS)
    return Outline(blanked.decode(errors="replace"), list(_definitions(found, source, lines)), imports)


def _names(captures: dict[str, list["Node"]], source: bytes) -> list[str]:
    """The definition's name, after its owner where that is written."""
    nodes = [*captures.get("owner", ()), *captures.get("name", ())[:1], *map(_declared, captures.get("declarator", ()))]
    written = "\n".join(source[node.start_byte : node.end_byte][:200].decode(errors="replace") for node in nodes)
    return WORD.findall(_TYPE_ARGUMENTS.sub("", written))


def _declared(node: "Node") -> "Node":
    while node.type.endswith("declarator") and node.named_child_count:
        node = node.child_by_field_name("declarator") or node.named_children[-1]
    return node


def _definitions(found: list[_Found], source: bytes, lines: Sequence[str]) -> Iterator[Definition]:
    """Outer before inner. Local variables are left out, and so is all but the first assignment to a field."""
    found.sort(key=lambda each: (each.node.start_byte, -each.node.end_byte, each.role != "function"))
    holders: list[tuple[int, Definition]] = []
    fields = set()
    for role, node, captures in found:
        while holders and holders[-1][0] <= node.start_byte:
            holders.pop()
        if holders and role in ("value", "closure") and holders[-1][1].kind != "type":
            continue
        definition = _placed(_KINDS[role], node, _names(captures, source) or [""], lines)
        if holders:
            outer = holders[-1][1]
            if outer.kind == "type" or role == "assigned":
                kind: Kind = "field" if role == "value" else definition.kind
                owner = outer.name if outer.kind == "type" else outer.owner
                definition = definition._replace(kind=kind, owner=owner, bases=outer.bases, within=outer.within)
            elif outer.kind == "function":
                definition = definition._replace(within=outer.span)
        if role == "assigned" and (not definition.owner or definition.title in fields):
            continue
        if definition.kind == "field":
            fields.add(definition.title)
        holders.append((node.end_byte, definition))
        if definition.name and role != "block":
            yield definition


def _placed(kind: Kind, node: "Node", names: list[str], lines: Sequence[str]) -> Definition:
    start = node.start_point.row + 1
    end = max(start, node.end_point.row + bool(node.end_point.column))
    body = node.child_by_field_name("body")
    before = body and body.prev_sibling
    while before and before.is_extra:
        before = before.prev_sibling
    head_end = min(before.end_point.row + 1, start + _LONGEST_HEAD) if before else start
    head = " ".join(lines[start - 1 : head_end]) if kind == "type" else ""
    bases = frozenset(word for word in WORD.findall(head) if not word.islower()) - {names[-1]}
    owner = names[-2] if len(names) > 1 else ""
    top = _top(start, lines)
    is_test = any(_TEST_MARK.match(line) for line in lines[max(top, start - 4) - 1 : start - 1])
    return Definition(names[-1], kind, owner, top, start, head_end, end, None, bases, is_test, _manual(body))


def _manual(body: "Node | None") -> range:
    """The lines of a long docstring, after its first."""
    first = body.child(0) if body and body.child_count else None
    if first and first.type == "expression_statement" and first.child_count and first.children[0].type == "string":
        lines = range(first.start_point.row + 2, first.end_point.row + 2)
        if len(lines) > _LONGEST_DOCSTRING:
            return lines
    return range(0)


def _top(start: int, lines: Sequence[str]) -> int:
    top = start
    while top > max(1, start - _LONGEST_PREAMBLE) and _PREAMBLE.match(lines[top - 2]):
        top -= 1
    return top


def _by_indentation(lines: Sequence[str], code: Sequence[str]) -> list[Definition]:
    """Without a grammar, a definition starts at a usual keyword and lasts while the lines are indented further."""
    definitions: list[Definition] = []
    unclosed: list[tuple[int, int]] = []
    last = 0
    for number, line in enumerate([*code, "."], 1):
        if not line.strip():
            continue
        depth = len(line) - len(line.lstrip())
        while unclosed and unclosed[-1][0] >= depth:
            opened_at, index = unclosed.pop()
            closes = opened_at == depth and _CLOSER.match(line)
            definitions[index] = definitions[index]._replace(end=number if closes else last)
        if match := _PLAIN_DEFINITION.match(line):
            unclosed.append((depth, len(definitions)))
            kind: Kind = "function" if match[1] or match[3] else "type"
            definitions.append(Definition(match[2] or match[3], kind, "", _top(number, lines), number, number, number))
        last = number
    return definitions
