"""Parses source with tree-sitter, within bounds. Secret scanning and the choice of context both use it."""

import time
from functools import cache
from importlib import import_module
from itertools import count
from posixpath import splitext
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import tree_sitter

MAX_PARSED_BYTES = 1_000_000
_MAX_CPU_SECONDS = 1.5
# Ordinary code takes about six a kilobyte. The end of a parse cannot be cancelled, and on junk it grows with them.
_MAX_STEPS = 5000
_CHUNK_BYTES = 4096


class Grammar(NamedTuple):
    """Names the package of a grammar, and the function in it that loads the grammar."""

    module: str
    function: str = "language"


_BY_EXTENSIONS = {
    "py pyi": Grammar("tree_sitter_python"),
    "js jsx mjs cjs": Grammar("tree_sitter_javascript"),
    "ts mts cts": Grammar("tree_sitter_typescript", "language_typescript"),
    "tsx": Grammar("tree_sitter_typescript", "language_tsx"),
    "go": Grammar("tree_sitter_go"),
    "rs": Grammar("tree_sitter_rust"),
    "java": Grammar("tree_sitter_java"),
    "c": Grammar("tree_sitter_c"),
    "h cc cpp cxx hh hpp hxx": Grammar("tree_sitter_cpp"),
    "cs": Grammar("tree_sitter_c_sharp"),
    "rb rake": Grammar("tree_sitter_ruby"),
    "php": Grammar("tree_sitter_php", "language_php"),
}
GRAMMARS = {f".{each}": grammar for listed, grammar in _BY_EXTENSIONS.items() for each in listed.split()}


def extension_of(path: str) -> str:
    return splitext(path)[1].lower()


@cache
def load_grammar(grammar: Grammar) -> "tree_sitter.Language":
    import tree_sitter

    return tree_sitter.Language(getattr(import_module(grammar.module), grammar.function)())


def parse(grammar: Grammar | None, source: bytes) -> "tree_sitter.Tree | None":
    """Returns the syntax tree, or None if there is no grammar, or the source is too large or too slow to parse."""
    import tree_sitter

    if grammar is None or len(source) > MAX_PARSED_BYTES:
        return None
    parser = tree_sitter.Parser(load_grammar(grammar))
    deadline = time.thread_time() + _MAX_CPU_SECONDS
    steps = count()

    def should_give_up(*_: object) -> bool:
        return next(steps) > _MAX_STEPS or time.thread_time() > deadline

    try:
        # Only a parse that reads through a callback can be cancelled.
        return parser.parse(lambda at, _: source[at : at + _CHUNK_BYTES], progress_callback=should_give_up)
    except ValueError:
        return None
