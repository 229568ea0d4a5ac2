"""Tells whether an edit breaks a file. None of these parsers runs what it reads."""

import json
import tomllib
import warnings
from collections.abc import Callable

from bot.context.languages import language_of
from bot.context.parsing import script_lines
from bot.source.grammars import MAX_PARSED_BYTES, extension_of, parse

_LARGEST_YAML = 200_000


def adds_errors(path: str, before: str, after: str) -> bool:
    """A strict parser has the last word on a file that it accepted, or accepts now."""
    if max(len(before), len(after)) > MAX_PARSED_BYTES:
        return False
    if strict := _STRICT.get(extension_of(path)):
        if _accepts(strict, after):
            return False
        if _accepts(strict, before):
            return True
    known = _errors(path, before)
    return known is not None and (_errors(path, after) or 0) > known


def _errors(path: str, text: str) -> int | None:
    language = language_of(path)
    if language.is_embedded:
        text = "\n".join(script_lines(text.split("\n")))
    tree = parse(language.grammar, text.encode(errors="replace"))
    if tree is None:
        return None
    count, pending = 0, [tree.root_node] if tree.root_node.has_error else []
    while pending:
        node = pending.pop()
        faulty = [child for child in node.children if child.has_error]
        count += node.is_error or not faulty
        pending += faulty
    return count


def _accepts(strict: Callable[[str], object], text: str) -> bool:
    try:
        strict(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _python(text: str) -> None:
    """Only the compiler objects to a `return` outside a function, and the like."""
    compile(text.removeprefix("\ufeff"), _UNNAMED, "exec", dont_inherit=True)


def _yaml(text: str) -> None:
    import yaml

    try:
        if len(text) <= _LARGEST_YAML:
            list(yaml.compose_all(text, yaml.SafeLoader))
    except yaml.YAMLError as error:
        raise ValueError from error


# Python's warnings about the source would quote it in our log.
_UNNAMED = "<reviewed>"
warnings.filterwarnings("ignore", module=_UNNAMED)

_STRICT: dict[str, Callable[[str], object]] = {
    ".py": _python,
    ".pyi": _python,
    ".json": json.loads,
    ".toml": tomllib.loads,
    ".yml": _yaml,
    ".yaml": _yaml,
}
