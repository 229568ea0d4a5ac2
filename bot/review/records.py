"""The shapes of what the model may answer, and the tools that offer them.

The model sees more of this file than its fields. A record's docstring would become a description in the tool's schema,
so the records have comments instead, and a validation error can quote a record's class name.
"""

import shlex
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import from_json

from bot.core.diff.text import Side
from bot.core.findings.finding import Severity
from bot.core.model import Json, Tool

LONGEST_PHRASE = 300
LONGEST_PROSE = 2000
_LONGEST_SUMMARY = 1200
_LONGEST_TITLE = 100
_MOST_SCRIPT_CHARACTERS = 8000
SCRIPT_FIELDS = ("path", "script", "command", "expected")


def _cut(text: str, length: int) -> str:
    return text.strip() if len(text) <= length else f"{text[:length].strip()}…"


def _cut_to(length: int) -> AfterValidator:
    """Shortens a text that is too long, since rejecting it would cost a call."""
    return AfterValidator(lambda text: _cut(text, length))


def _require_text(text: str) -> str:
    if not text:
        raise ValueError("must not be empty")
    return text


def _severity_or_none(word: object) -> str | None:
    """Reads a word that is no severity, such as "none" on a refuted candidate, as absent."""
    severity = str(word).strip().lower()
    return severity if severity in get_args(Severity) else None


LowerCased = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
Phrase = Annotated[str, _cut_to(LONGEST_PHRASE)]
Prose = Annotated[str, _cut_to(LONGEST_PROSE)]
_Argument = Annotated[str, Field(max_length=300, pattern=r"^[^\x00]*$")]
_ListOrLine = BeforeValidator(lambda given: shlex.split(given) if isinstance(given, str) else given)


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, given: Any) -> Any:
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given


class SpanRecord(Record):
    # The schema asks for a quote, but one span without it must not spoil the record that contains it.
    model_config = ConfigDict(json_schema_extra=lambda schema: schema["required"].append("quote"))

    path: Annotated[str, _cut_to(1000)]
    side: Annotated[Side, LowerCased] = "new"
    start: int = 0
    end: int = 0
    quote: str = ""


class FindingRecord(SpanRecord):
    severity: Annotated[Severity, LowerCased]
    title: Annotated[Phrase, AfterValidator(_require_text)]
    trigger: Prose
    impact: Prose
    fix: Prose
    evidence: list[SpanRecord] = []
    also_at: list[SpanRecord] = Field(default=[], description="other places with this same fault")
    replacement: str | None = None
    same_as: str = Field(default="", description="id of a saved finding that this corrects")
    distinct_from: list[str] = []


class Summary(Record):
    scope: str
    summary: Phrase = Field(description="one line: what it changes that other code may rely on")


class RiskAnswer(Record):
    id: str
    answer: Prose


# Whether a requirement is met.
class Judgement(Record):
    status: Annotated[Literal["met", "unmet", "not_checkable"], LowerCased] | None = None
    note: Prose = ""
    code: list[SpanRecord] = []
    tests: list[SpanRecord] = []


class RequirementAnswer(Judgement):
    id: str


# A requirement that the model has extracted from the description or an issue.
class Wanted(Record):
    type: Annotated[Literal["behaviour", "constraint", "exclusion"], LowerCased]
    text: Phrase
    quote: Prose
    paths: list[str] = []


class WantedAndJudged(Judgement, Wanted):
    pass


class ReviewRecord(Record):
    findings: list[FindingRecord]
    completed: list[str]
    limitations: list[str] = []
    summaries: list[Summary] = []
    risks: list[RiskAnswer] = []
    requirements: list[RequirementAnswer] = []
    new_requirements: list[WantedAndJudged] = []
    maybe_fixed: list[str] = Field(default=[], description="ids of saved findings that these scopes may have fixed")


# `summary` is kept out of `ReviewRecord`, so that a record which has it in place of `findings` completes nothing.
class ReviewRecordWithSummary(ReviewRecord):
    summary: str = ""


class VerdictRecord(Record):
    id: str
    verdict: Annotated[Literal["supported", "refuted", "uncertain", "fixed"], LowerCased]
    severity: Annotated[Severity | None, BeforeValidator(_severity_or_none)] = None
    introduced: bool = True
    reason: Prose
    evidence: list[SpanRecord] = []
    duplicate_of: str = ""
    distinct: bool = False


class VerdictsRecord(Record):
    verdicts: list[VerdictRecord]


# Files that the plan wants reviewed together.
class Group(Record):
    paths: list[str]


class RiskRecord(Group):
    question: Phrase


class PlanRecord(Record):
    groups: list[Group] = []
    risks: list[RiskRecord] = []
    new_requirements: list[Wanted] = []


class TitledGroup(Group):
    # A title that is no text must not spoil its group.
    title: Annotated[
        str, BeforeValidator(lambda title: title if isinstance(title, str) else ""), _cut_to(_LONGEST_TITLE)
    ] = ""


class PlanRecordWithSummary(Record):
    summary: str = ""
    groups: list[TitledGroup] = []
    risks: list[RiskRecord] = []
    new_requirements: list[Wanted] = []


class RequirementsRecord(Record):
    requirements: list[RequirementAnswer]


class ReplyRecord(Record):
    answer: Prose
    disputed: bool = False
    evidence: list[SpanRecord] = []


class ReproductionRecord(Record):
    # A model that declines may leave out what the schema asks for.
    model_config = ConfigDict(json_schema_extra={"required": list(SCRIPT_FIELDS)})

    path: Annotated[str, Field(max_length=200, pattern=r"^[A-Za-z0-9_./-]*$")] = ""
    script: Annotated[str, Field(max_length=_MOST_SCRIPT_CHARACTERS)] = ""
    command: Annotated[list[_Argument], Field(max_length=20), _ListOrLine] = []
    expected: _Argument = Field(default="", description="text that the output has only if the fault shows")
    declined: Prose = Field(default="", description="only with an empty script: why none can show it")


Shape = TypeVar("Shape", bound=Record)


def record_tool(name: str, description: str, shape: type[Record], without: Collection[str] = ()) -> Tool:
    """Makes the tool with which the model gives a record of this shape, leaving out its own fields in `without`.

    The schema is minimal and has no references: it is sent with every request, and not all servers follow them.
    """
    schema = shape.model_json_schema()
    schema["properties"] = {key: value for key, value in schema["properties"].items() if key not in without}

    def plain(node: Json) -> Json:
        if "$ref" in node:
            return plain(schema["$defs"][node["$ref"].rpartition("/")[2]])
        if "anyOf" in node:
            return plain(node["anyOf"][0])
        kept: Json = {key: node[key] for key in ("type", "enum", "description", "required") if key in node}
        if "items" in node:
            kept["items"] = plain(node["items"])
        if "properties" in node:
            kept["properties"] = {key: plain(value) for key, value in node["properties"].items()}
        return kept

    return Tool(name, description, plain(schema))


def list_field(arguments: Json, key: str) -> list[Any]:
    """Returns a field of a record as a list.

    An absent list is empty, and a lone value is a list of one. Models also send a list as a string of JSON.
    """
    value = arguments.get(key)
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError):
            value = from_json(value)
    if isinstance(value, list):
        return value
    return [value] if value else []


def string_list_field(arguments: Json, key: str) -> list[str]:
    """Returns the strings in a list field that are not blank."""
    return [value for value in list_field(arguments, key) if isinstance(value, str) and value.strip()]


def read_summary(arguments: Json) -> str:
    """Returns a record's summary of the change, or "". Some models send its sentences as a list."""
    return _cut("\n".join(string_list_field(arguments, "summary")), _LONGEST_SUMMARY)


def valid_entries(shape: type[Shape], arguments: Json, key: str, errors: list[str]) -> Iterator[Shape]:
    """Yields the valid entries of a list field. Each invalid entry adds to `errors`."""
    for index, entry in enumerate(list_field(arguments, key)):
        try:
            yield shape.model_validate(entry)
        except ValidationError as error:
            errors.append(f"{key}[{index}]: {describe_errors(error)}")


def describe_errors(error: ValidationError) -> str:
    """Describes the first four problems of a validation error in one line."""
    return "; ".join(f"{'.'.join(map(str, detail['loc']))} {detail['msg']}".strip() for detail in error.errors()[:4])
