"""A repository's config: its closed schema, and a reader whose errors say what to write instead."""

import posixpath
import re
from difflib import get_close_matches
from typing import Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError, WithJsonSchema
from pydantic_core import ErrorDetails

from bot.core.config.globs import matches
from bot.core.config.limits import Limits
from bot.core.config.policy import Policy
from bot.core.errors import UsageError
from bot.core.findings.finding import Threshold
from bot.core.value import Value

CONFIG_PATH = ".github/diffproof.yml"
MAX_CONFIG_BYTES = 64 * 1024
MAX_DEPTH = 10
# With aliases written out.
MAX_VALUES = 10_000
MAX_CHARACTERS = 4 * MAX_CONFIG_BYTES

_Place = tuple[str | int, ...]
_QUOTE_IT = "Put quotes round a value that starts with *, ! or @, or holds brackets or a colon."


class ConfigError(UsageError):
    """`line` counts from 1, and is None where the fault is the whole file's."""

    def __init__(self, problem: str, line: int | None = None, remedy: str = "") -> None:
        place = f"{CONFIG_PATH}, line {line}" if line else CONFIG_PATH
        super().__init__(f"{place}: {problem}.", remedy or "Correct the file.")
        self.problem = problem
        self.line = line


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _listed(value: object) -> object:
    return (value,) if isinstance(value, str) else value


def _glob(pattern: str) -> str:
    pattern = re.sub(r"^(!?)\./", r"\1/", pattern.strip())
    shown = f"`{pattern[:200]}`"
    bare = re.sub(r"\\[^\w]", "_", pattern)
    if re.search(r"\{[^{}]*,[^{}]*\}", bare):
        raise ValueError(f"has braces in {shown}; write one pattern for each choice")
    if "\\" in bare:
        raise ValueError(f"has a stray backslash in {shown}; folders are separated by /")
    if not bare.strip("!/") or bare.startswith("#") or "\n" in bare or "[" in bare.rpartition("]")[2]:
        raise ValueError(f"has the malformed pattern {shown}")
    try:
        matches((pattern,), "")
    except (ValueError, re.error):
        raise ValueError(f"has the malformed pattern {shown}") from None
    return pattern


def _document(path: str) -> str:
    path = posixpath.normpath(path.strip().lstrip("/"))
    if path.split("/")[0] in (".", ".."):
        raise ValueError("must name files inside the repository")
    return path


class _ClosedLimits(Limits):
    model_config = ConfigDict(extra="forbid", defer_build=True)


def _wishes(value: object) -> object:
    return _ClosedLimits.model_validate(value).model_dump(exclude_unset=True)


def _one_or_list(value: dict[str, Any]) -> None:
    value["anyOf"] = [{"type": value.pop("type"), "items": value.pop("items")}, {"type": "string"}]


_Listed = BeforeValidator(_listed), Field(json_schema_extra=_one_or_list)
_Names = Annotated[tuple[str, ...], *_Listed]
_Globs = Annotated[tuple[Annotated[str, AfterValidator(_glob)], ...], *_Listed]
_Documents = Annotated[tuple[Annotated[str, AfterValidator(_document)], ...], *_Listed]
_Level = Annotated[Threshold, BeforeValidator(_lower)]


class _Closed(Value):
    model_config = ConfigDict(extra="forbid")


class PathRule(_Closed):
    """Settings for some of the files."""

    match: _Globs = Field(description="The files that this entry is for, as patterns written as in .gitignore")
    instructions: str = Field(default="", description="What the reviewer should know about these files")
    block_on: _Level | None = Field(default=None, description="Replaces block_on; the last entry that matches wins")


class Config(_Closed):
    """Diffproof's settings for one repository."""

    mode: Annotated[Literal["enforce", "advisory"], BeforeValidator(_lower)] = Field(
        default="enforce", description="With advisory, findings are reported but the check never fails"
    )
    ignore: _Globs = Field(default=(), description="Files left out of the review, as patterns written as in .gitignore")
    instructions: str = Field(default="", description="What the reviewer should know about the whole repository")
    block_on: _Level = Field(default="high", description="The least severity of a finding that fails the check")
    inline_from: _Level = Field(default="medium", description="The least severity that gets an inline comment")
    paths: tuple[PathRule, ...] = Field(default=(), description="Instructions and block_on for some of the files")
    drafts: bool = Field(default=False, description="Whether drafts are reviewed; otherwise they wait until ready")
    skip_authors: _Names = Field(default=(), description="Logins whose pull requests are not reviewed")
    skip_labels: _Names = Field(default=(), description="Labels that keep a pull request from being reviewed")
    allow_secrets: _Globs = Field(
        default=(), description="Fixture files in which an added secret is no finding; it is still redacted"
    )
    documents: _Documents = Field(default=(), description="Paths of design documents that the reviewer is given")
    effort: Annotated[Literal["standard", "thorough"], BeforeValidator(_lower)] = Field(
        default="standard", description="With thorough, the change gets a second pass, at more cost"
    )
    max_rounds: int = Field(
        default=5, ge=1, description="Automatic reviews in a row that may end blocked before they stop"
    )
    authors_may_decide: bool = Field(
        default=True, description="Whether authors with write permission may dismiss or accept on their own changes"
    )
    limits: Annotated[dict[str, int | float], BeforeValidator(_wishes), WithJsonSchema({"type": "object"})] = Field(
        default={}, description="Lower ceilings for a run; none can pass the operator's"
    )

    def policy(self) -> Policy:
        return Policy(
            advisory=self.mode == "advisory",
            block_on=self.block_on,
            inline_from=self.inline_from,
            block_on_by_path=tuple((rule.match, rule.block_on) for rule in self.paths if rule.block_on),
        )

    def instructions_for(self, path: str) -> tuple[str, ...]:
        """Those of the `paths` entries that match; `instructions` holds for every file besides."""
        return tuple(rule.instructions for rule in self.paths if rule.instructions and matches(rule.match, path))


def config_schema() -> dict[str, Any]:
    schema = Config.model_json_schema()
    limits = _ClosedLimits.model_json_schema()["properties"]
    schema["properties"]["limits"] |= {"properties": limits, "additionalProperties": False}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def parse_config(data: bytes) -> Config:
    if len(data) > MAX_CONFIG_BYTES:
        raise ConfigError(f"it is larger than {MAX_CONFIG_BYTES // 1024} KiB", remedy="Move long text to REVIEW.md.")
    reader = _Reader()
    # Text copied from a web page brings no-break spaces, which YAML takes for letters.
    values = reader.read(_compose(data.replace("\xa0".encode(), b" ")), ())
    try:
        return Config.model_validate({} if values is None else values)
    except ValidationError as failure:
        # A misspelt key is often also the cause of a missing one.
        error = min(failure.errors(), key=lambda error: (error["type"] == "missing", reader.line_of(error["loc"])))
        problem, remedy = _explain(error)
        raise ConfigError(problem, reader.line_of(error["loc"]), remedy) from None


def _compose(data: bytes) -> yaml.Node | None:
    try:
        depth = 0
        for event in yaml.parse(data, yaml.SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                line = event.start_mark.line + 1 if event.start_mark else None
                raise ConfigError(f"it is nested more than {MAX_DEPTH} levels deep", line)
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


class _Reader:
    """Turns nodes into values and remembers their lines. Scalars stay text, so the label `no` is not False."""

    def __init__(self) -> None:
        self._lines: dict[_Place, int] = {}
        self._values = self._characters = 0

    def line_of(self, place: _Place) -> int:
        return self._lines.get(place) or (self.line_of(place[:-1]) if place else 1)

    def read(self, node: yaml.Node | None, place: _Place) -> object:
        if node is None or node.tag == "tag:yaml.org,2002:null":
            return None
        line = self._lines.setdefault(place, node.start_mark.line + 1)
        self._values += 1
        self._characters += len(node.value)
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS or len(place) > MAX_DEPTH:
            raise ConfigError("it is too large or too deep with its aliases written out", line)
        if not node.tag.startswith("tag:yaml.org,2002:") or node.tag.startswith("tag:yaml.org,2002:python"):
            raise ConfigError(f"{_name(place)} has a YAML tag", line, _QUOTE_IT)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        if isinstance(node, yaml.SequenceNode):
            items = [item for item in node.value if item.tag != "tag:yaml.org,2002:null"]
            return [self.read(item, (*place, number)) for number, item in enumerate(items)]
        # An escape can spell half a character, which nothing can store or send.
        return node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def _mapping(self, node: yaml.MappingNode, place: _Place) -> dict[str, object]:
        values = {}
        for key_node, value_node in node.value:
            line = key_node.start_mark.line + 1
            if not isinstance(key_node, yaml.ScalarNode):
                raise ConfigError("a key must be a plain word", line, _QUOTE_IT)
            key = key_node.value.encode(errors="replace").decode()
            if first := self._lines.get((*place, key)):
                raise ConfigError(f"{_name((*place, key))} is set twice", line, f"Merge it with line {first}.")
            self._lines[*place, key] = line
            value = self.read(value_node, (*place, key))
            # A key with nothing after it keeps its default, but must still be a known one.
            if value is not None or key not in _keys_at(place):
                values[key] = value
        return values


def _keys_at(place: _Place) -> list[str]:
    model = Config if not place else Limits if place[0] == "limits" else PathRule
    return list(model.model_fields)


def _name(place: _Place) -> str:
    keys = ".".join(part[:200] for part in place if isinstance(part, str))
    return f"`{keys}`" if keys else "the file"


def _explain(error: ErrorDetails) -> tuple[str, str]:
    """The problem and its remedy. A wrong value is not repeated, since it could be anything."""
    place, kind = error["loc"], error["type"]
    name = _name(place)
    if kind == "extra_forbidden":
        key = str(place[-1])
        if not place[:-1] and key in Limits.model_fields:
            return f"{name} is not a known key; the nearest valid one is `limits.{key}`", "Move it under `limits`."
        keys = _keys_at(place[:-1])
        return f"{name} is not a known key{_nearest(key, keys)}", f"The keys here are {', '.join(keys)}."
    if kind == "literal_error":
        choices = re.findall(r"'(\w+)'", error["ctx"]["expected"])
        return f"{name} has an unknown value{_nearest(str(error['input']), choices)}", f"Use {', '.join(choices)}."
    if kind == "value_error":
        return f"{name} {error['ctx']['error']}", ""
    phrases = {
        "missing": "is required",
        "tuple_type": "should be a list",
        "string_type": "should be text",
        "model_type": "should hold keys with values",
        "bool_parsing": "should be true or false",
        "int_parsing": "should be a whole number",
        "float_parsing": "should be a number",
    }
    return f"{name} {phrases.get(kind, error['msg'].removeprefix('Input '))}", ""


def _nearest(word: str, choices: list[str]) -> str:
    return f"; the nearest valid one is `{get_close_matches(word[:100].lower(), choices, 1, 0)[0]}`"
