"""The shapes of what the model may say, and the tools that offer them."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import from_json

from bot.core.diff.text import Side
from bot.core.findings.finding import Severity
from bot.core.model import Json, Tool


def _cut_to(length: int) -> AfterValidator:
    return AfterValidator(lambda text: text.strip() if len(text) <= length else f"{text[:length].strip()}…")


def _filled(text: str) -> str:
    if not text:
        raise ValueError("must not be empty")
    return text


_AnyCase = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
Phrase = Annotated[str, _cut_to(300)]
Prose = Annotated[str, _cut_to(2000)]


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, given: Any) -> Any:
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given


class SpanRecord(Record):
    # The schema asks for a quote, but one span without it must not spoil the record that holds it.
    model_config = ConfigDict(json_schema_extra=lambda schema: schema["required"].append("quote"))

    path: Annotated[str, _cut_to(1000)]
    side: Annotated[Side, _AnyCase] = "new"
    start: int = 0
    end: int = 0
    quote: str = ""


class FindingRecord(SpanRecord):
    severity: Annotated[Severity, _AnyCase]
    title: Annotated[Phrase, AfterValidator(_filled)]
    trigger: Prose
    impact: Prose
    fix: Prose
    evidence: list[SpanRecord] = []
    replacement: str | None = None
    same_as: str = Field(default="", description="id of a saved finding that this corrects")
    distinct_from: list[str] = []


class Summary(Record):
    scope: str
    summary: Phrase = Field(description="one line: what it changes that other code may rely on")


class RiskAnswer(Record):
    id: str
    answer: Prose


class Judgement(Record):
    status: Annotated[Literal["met", "unmet", "not_checkable"], _AnyCase] | None = None
    note: Prose = ""
    code: list[SpanRecord] = []
    tests: list[SpanRecord] = []


class RequirementAnswer(Judgement):
    id: str


class Wanted(Record):
    type: Annotated[Literal["behaviour", "constraint", "exclusion"], _AnyCase]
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


class VerdictRecord(Record):
    id: str
    verdict: Annotated[Literal["supported", "refuted", "uncertain", "fixed"], _AnyCase]
    introduced: bool = True
    reason: Prose
    evidence: list[SpanRecord] = []
    duplicate_of: str = ""
    distinct: bool = False


class VerdictsRecord(Record):
    verdicts: list[VerdictRecord]


class Group(Record):
    paths: list[str]


class RiskRecord(Group):
    question: Phrase


class PlanRecord(Record):
    groups: list[Group] = []
    risks: list[RiskRecord] = []
    new_requirements: list[Wanted] = []


class RequirementsRecord(Record):
    requirements: list[RequirementAnswer]


class ReplyRecord(Record):
    answer: Prose
    disputed: bool = False
    evidence: list[SpanRecord] = []


class Retrieval(Record):
    kind: Annotated[Literal["read", "search", "find", "symbol"], _AnyCase]
    path: str = ""
    query: str = ""
    side: Annotated[Side, _AnyCase] = "new"
    start: int = 1
    count: int | None = None


class RetrieveRecord(Record):
    requests: list[Retrieval]


Shape = TypeVar("Shape", bound=Record)


def tool_of(name: str, description: str, shape: type[Record], without: Collection[str] = ()) -> Tool:
    """Every byte of a schema is sent with every request, and not all servers follow references."""
    schema = shape.model_json_schema()

    def plain(node: Json) -> Json:
        if "$ref" in node:
            return plain(schema["$defs"][node["$ref"].rpartition("/")[2]])
        if "anyOf" in node:
            return plain(node["anyOf"][0])
        kept: Json = {key: node[key] for key in ("type", "enum", "description", "required") if key in node}
        if "items" in node:
            kept["items"] = plain(node["items"])
        if "properties" in node:
            kept["properties"] = {key: plain(value) for key, value in node["properties"].items() if key not in without}
        return kept

    return Tool(name, description, plain(schema))


def listed(arguments: Json, key: str) -> list[Any]:
    """An absent list is empty, and a lone value is a list of one. Models also send a list as a string of JSON."""
    value = arguments.get(key)
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError):
            value = from_json(value)
    return value if isinstance(value, list) else [value] if value else []


def strings(arguments: Json, key: str) -> list[str]:
    return [value for value in listed(arguments, key) if isinstance(value, str) and value.strip()]


def each(shape: type[Shape], arguments: Json, key: str, faults: list[str]) -> Iterator[Shape]:
    """The valid entries of a list. One invalid entry does not spoil the others."""
    for index, entry in enumerate(listed(arguments, key)):
        try:
            yield shape.model_validate(entry)
        except ValidationError as error:
            faults.append(f"{key}[{index}]: {explain(error)}")


def explain(error: ValidationError) -> str:
    return "; ".join(f"{'.'.join(map(str, fault['loc']))} {fault['msg']}".strip() for fault in error.errors()[:4])
