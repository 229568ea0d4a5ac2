"""Parses the YAML of a repository's config. Each error gives the line, and says what to write instead."""

import re
from difflib import get_close_matches

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from bot.core.config.limits import Limits
from bot.core.config.schema import MAX_QUOTED_CHARACTERS, Config, ConfigError, PathRule, Reproduce

MAX_CONFIG_BYTES = 64 * 1024
MAX_DEPTH = 10
# These two apply after aliases have been expanded.
MAX_VALUES = 10_000
MAX_CHARACTERS = 4 * MAX_CONFIG_BYTES

# The keys and list indexes that lead from the top of the file to a value.
_KeyPath = tuple[str | int, ...]

_STANDARD_TAG_PREFIX = "tag:yaml.org,2002:"
_NULL_TAG = f"{_STANDARD_TAG_PREFIX}null"
_QUOTE_IT = "Put quotes round a value that starts with *, ! or @, or holds brackets or a colon."
_PHRASES_BY_ERROR_TYPE = {
    "missing": "is required",
    "tuple_type": "should be a list",
    "string_type": "should be text",
    "model_type": "should hold keys with values",
    "bool_parsing": "should be true or false",
    "int_parsing": "should be a whole number",
    "float_parsing": "should be a number",
}


def parse_config(data: bytes, *, is_policy: bool = False) -> Config:
    """Parses and validates the content of a config file, which with `is_policy` may lock keys. Raises ConfigError."""
    if len(data) > MAX_CONFIG_BYTES:
        raise ConfigError(f"it is larger than {MAX_CONFIG_BYTES // 1024} KiB", remedy="Move long text to REVIEW.md.")
    reader = _NodeReader()
    # Text copied from a web page brings no-break spaces, which YAML takes for letters.
    values = reader.read(_parse_yaml(data.replace("\xa0".encode(), b" ")), ())
    if not is_policy and isinstance(values, dict) and "locked" in values:
        remedy = "Take it out, or move it to the same file in the owner's `.github` repository."
        raise ConfigError("`locked` is allowed only in an owner's policy", reader.line_of(("locked",)), remedy)
    try:
        return Config.model_validate({} if values is None else values)
    except ValidationError as failure:
        # Report the first mistake in the file, but a missing key last: its cause is often a misspelt one.
        error = min(failure.errors(), key=lambda error: (error["type"] == "missing", reader.line_of(error["loc"])))
        problem, remedy = _explain(error)
        raise ConfigError(problem, reader.line_of(error["loc"]), remedy) from None


def _parse_yaml(data: bytes) -> yaml.Node | None:
    """Returns the root node, or None for an empty file."""
    try:
        _check_depth(data)
        node: yaml.Node | None = yaml.compose(data, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        if "'\\t'" in (error.problem or ""):
            raise ConfigError("YAML allows no tab here", line, "Use spaces.") from None
        cause = ", ".join(filter(None, (error.context, error.problem)))[:300]
        raise ConfigError(f"it is not valid YAML ({cause})", line, f"Check the indentation. {_QUOTE_IT}") from None
    except yaml.YAMLError:
        raise ConfigError("it holds bytes that are not text", remedy="Save the file as UTF-8.") from None
    except (ValueError, OverflowError):
        raise ConfigError("it holds an escape or a number that is out of range") from None
    return node


def _check_depth(data: bytes) -> None:
    """Raises ConfigError if the file is nested too deeply, before `yaml.compose` would recurse into it."""
    depth = 0
    for event in yaml.parse(data, yaml.SafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > MAX_DEPTH:
            line = event.start_mark.line + 1 if event.start_mark else None
            raise ConfigError(f"it is nested more than {MAX_DEPTH} levels deep", line)


class _NodeReader:
    """Turns YAML nodes into plain values, and records the line of each.

    Scalars stay text, so that the label `no` does not become False.
    """

    def __init__(self) -> None:
        self._lines: dict[_KeyPath, int] = {}
        self._value_count = self._character_count = 0

    def line_of(self, key_path: _KeyPath) -> int:
        """Returns the line of a value. For one that the file lacks, that is the line of its nearest parent."""
        if key_path in self._lines:
            return self._lines[key_path]
        return self.line_of(key_path[:-1]) if key_path else 1

    def read(self, node: yaml.Node | None, key_path: _KeyPath) -> object:
        if node is None or node.tag == _NULL_TAG:
            return None
        line = self._lines.setdefault(key_path, node.start_mark.line + 1)
        self._value_count += 1
        self._character_count += len(node.value)
        if self._value_count > MAX_VALUES or self._character_count > MAX_CHARACTERS or len(key_path) > MAX_DEPTH:
            raise ConfigError("it is too large or too deep with its aliases written out", line)
        if not node.tag.startswith(_STANDARD_TAG_PREFIX) or node.tag.startswith(f"{_STANDARD_TAG_PREFIX}python"):
            raise ConfigError(f"{_describe(key_path)} has a YAML tag", line, _QUOTE_IT)
        if isinstance(node, yaml.MappingNode):
            return self._read_mapping(node, key_path)
        if isinstance(node, yaml.SequenceNode):
            items = [item for item in node.value if item.tag != _NULL_TAG]
            return [self.read(item, (*key_path, number)) for number, item in enumerate(items)]
        # An escape can spell a lone surrogate, which could be neither stored nor sent, so that is replaced.
        return node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def _read_mapping(self, node: yaml.MappingNode, key_path: _KeyPath) -> dict[str, object]:
        values = {}
        for key_node, value_node in node.value:
            line = key_node.start_mark.line + 1
            if not isinstance(key_node, yaml.ScalarNode):
                raise ConfigError("a key must be a plain word", line, _QUOTE_IT)
            key = key_node.value.encode(errors="replace").decode()
            if first := self._lines.get((*key_path, key)):
                raise ConfigError(f"{_describe((*key_path, key))} is set twice", line, f"Merge it with line {first}.")
            self._lines[*key_path, key] = line
            value = self.read(value_node, (*key_path, key))
            if value is None and (*key_path, key) == ("reproduce",):
                # It could mean on or off, and code must not run on a guess.
                raise ConfigError("`reproduce` has no value", line, "Write true or false, or put `setup` under it.")
            # A key with nothing after it keeps its default, but must still be a known one.
            if value is not None or key not in _keys_at(key_path):
                values[key] = value
        return values


def _keys_at(key_path: _KeyPath) -> list[str]:
    """Returns the keys that are valid in the mapping at this path."""
    if not key_path:
        return list(Config.model_fields)
    if key_path[0] == "limits":
        return list(Limits.model_fields)
    if key_path[0] == "reproduce":
        return list(Reproduce.model_fields)
    return list(PathRule.model_fields)


def _describe(key_path: _KeyPath) -> str:
    """Returns a value's name for a message, such as `limits.max_calls`."""
    keys = ".".join(part[:MAX_QUOTED_CHARACTERS] for part in key_path if isinstance(part, str))
    return f"`{keys}`" if keys else "the file"


def _explain(error: ErrorDetails) -> tuple[str, str]:
    """Returns the problem and the remedy for a validation error.

    A wrong value is not repeated, since it could be anything.
    """
    key_path, kind = error["loc"], error["type"]
    name = _describe(key_path)
    if kind == "extra_forbidden":
        key = str(key_path[-1])
        if not key_path[:-1] and key in Limits.model_fields:
            return f"{name} is not a known key; the nearest valid one is `limits.{key}`", "Move it under `limits`."
        if not key_path[:-1] and key in Reproduce.model_fields:
            return (
                f"{name} is not a known key; the nearest valid one is `reproduce.{key}`",
                "Indent it under `reproduce`.",
            )
        keys = _keys_at(key_path[:-1])
        return f"{name} is not a known key{_suggest_nearest(key, keys)}", f"The keys here are {', '.join(keys)}."
    if kind == "literal_error":
        choices = re.findall(r"'(\w+)'", error["ctx"]["expected"])
        return (
            f"{name} has an unknown value{_suggest_nearest(str(error['input']), choices)}",
            f"Use {', '.join(choices)}.",
        )
    if kind == "value_error":
        return f"{name} {error['ctx']['error']}", ""
    return f"{name} {_PHRASES_BY_ERROR_TYPE.get(kind, error['msg'].removeprefix('Input '))}", ""


def _suggest_nearest(word: str, choices: list[str]) -> str:
    (nearest,) = get_close_matches(word[:100].lower(), choices, n=1, cutoff=0)
    return f"; the nearest valid one is `{nearest}`"
