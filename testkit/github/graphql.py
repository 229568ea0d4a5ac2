"""Enough GraphQL to run one operation and refuse what the schema lacks. Named fragments are not understood.

An object is a dict with "__typename". A field that takes arguments is a function of them.
"""

import inspect
import json
import re
from collections import deque
from dataclasses import dataclass

TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|#[^\n]*|\.\.\.|-?\w+|[^\s,]')


class QueryError(Exception):
    def __init__(self, message, kind=None):
        super().__init__(message)
        self.json = {"message": message} | ({"type": kind} if kind else {})


@dataclass
class Field:
    alias: str
    name: str  # "..." for an inline fragment, whose alias is its type
    arguments: dict
    selection: list | None


class Parser:
    def __init__(self, query, variables):
        self.tokens = deque(token for token in TOKEN.findall(query) if not token.startswith("#"))
        self.given = variables
        self.declared = {}
        self.used = set()

    def take(self):
        if not self.tokens:
            raise QueryError("Parse error: unexpected end of file")
        return self.tokens.popleft()

    def accept(self, token):
        return bool(self.tokens) and self.tokens[0] == token and self.take()

    def expect(self, token):
        if (taken := self.take()) != token:
            raise QueryError(f"Parse error on {taken!r}")

    def operation(self):
        kind = self.accept("mutation") or self.accept("query") or "query"
        if self.tokens and self.tokens[0].isidentifier():
            self.take()
        if self.accept("("):
            while not self.accept(")"):
                self.declaration()
        self.expect("{")
        selection = self.selection()
        if self.tokens:
            raise QueryError(f"Parse error on {self.take()!r}")
        if unused := self.declared.keys() - self.used:
            raise QueryError(f"Variable ${min(unused)} is declared but not used")
        return kind, selection

    def declaration(self):
        self.expect("$")
        name = self.take()
        self.expect(":")
        kind, required = self.take(), self.accept("!")
        value = self.declared[name] = self.given.get(name, self.value() if self.accept("=") else None)
        expected = {"Int": int, "String": str, "ID": str, "Boolean": bool}.get(kind, object)
        is_valid = not required if value is None else isinstance(value, expected)
        if not is_valid:
            raise QueryError(f"Variable ${name} of type {kind} was provided invalid value")

    def selection(self):
        fields = []
        while not self.accept("}"):
            alias = name = self.take()
            if name == "...":
                self.expect("on")
                alias = self.take()
            elif self.accept(":"):
                name = self.take()
            arguments = self.pairs(")") if self.accept("(") else {}
            fields.append(Field(alias, name, arguments, self.selection() if self.accept("{") else None))
        return fields

    def pairs(self, end):
        pairs = {}
        while not self.accept(end):
            name = self.take()
            self.expect(":")
            pairs[name] = self.value()
        return pairs

    def value(self):
        token = self.take()
        if token == "{":
            return self.pairs("}")
        if token == "$":
            if (name := self.take()) not in self.declared:
                raise QueryError(f"Variable ${name} is used but not declared")
            self.used.add(name)
            return self.declared[name]
        return token if token.isidentifier() and token not in ("true", "false", "null") else json.loads(token)


def select(value, selection):
    if isinstance(value, list):
        return [select(item, selection) for item in value]
    if value is None:
        return None
    if isinstance(value, dict) != bool(selection):
        raise QueryError("Objects must have selections, and scalars must not")
    if not selection:
        return value
    result = {}
    for field in selection:
        if field.name != "...":
            result[field.alias] = select(_resolve(value, field), field.selection)
        elif field.alias == value["__typename"]:
            result |= select(value, field.selection)
    return result


def _resolve(parent, field):
    if field.name not in parent:
        raise QueryError(f"Field '{field.name}' doesn't exist on type '{parent['__typename']}'")
    value = parent[field.name]
    resolver = value if callable(value) else lambda: value
    try:
        inspect.signature(resolver).bind(**field.arguments)
    except TypeError as error:
        raise QueryError(f"Field '{field.name}' has wrong arguments: {error}") from None
    return resolver(**field.arguments)


def connection(items, shape):
    def page(first=None, last=None, after=None):
        if (first is None) == (last is None):
            raise QueryError("You must provide a `first` or `last` value.", "MISSING_PAGINATION_BOUNDARIES")
        if (first or last or 0) > 100:
            raise QueryError("Requesting more than 100 records exceeds the limit.", "EXCESSIVE_PAGINATION")
        start = int(after.removeprefix("cursor:")) if after else 0
        start = start if last is None else max(start, len(items) - last)
        nodes = [shape(item) for item in items[start : start + (first or last or 0)]]
        end = start + len(nodes)
        cursor = f"cursor:{end}" if nodes else None
        return {
            "__typename": "Connection",
            "totalCount": len(items),
            "nodes": nodes,
            "edges": [{"__typename": "Edge", "node": node} for node in nodes],
            "pageInfo": {"__typename": "PageInfo", "hasNextPage": end < len(items), "endCursor": cursor},
        }

    return page
