"""Reads the file of labelled changes."""

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, ConfigDict, Field, ValidationError, model_validator

from bot.core.diff.text import Side
from bot.core.errors import UsageError
from bot.core.value import Value
from bot.review.records import describe_errors

_FORMAT = "Each line is one JSON object with `id`, `repo`, `base`, `head` and `bugs`."


def _must_match(pattern: str, what: str) -> AfterValidator:
    """Returns a validator for a pattern, whose error says that the text must be `what`."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"must be {what}")
        return text

    return AfterValidator(check)


_Commit = Annotated[str, AfterValidator(str.lower), _must_match(r"[0-9a-f]{7,64}", "a commit's id")]


class _Input(Value):
    """A value that a person wrote, who may add spaces or leave the quotes off an id."""

    model_config = ConfigDict(str_strip_whitespace=True, coerce_numbers_to_str=True)


class Lines(_Input):
    """A range of lines in a file. `end` is included."""

    path: str = Field(min_length=1)
    side: Side = "new"
    start: int = Field(ge=1)
    end: int

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.end < self.start:
            raise ValueError("`end` is before `start`")
        return self


class Bug(Lines):
    """A label: a known bug, and the lines that a reviewer must see to prove it."""

    summary: str = Field(min_length=1)
    cross_file: bool = False
    evidence: tuple[Lines, ...] = ()


class Case(_Input):
    """A labelled change. One with no `bugs` is clean."""

    id: Annotated[str, _must_match(r"\w[\w.+#@-]{0,59}", "up to 60 letters, digits and `._+#@-`, as it names a file")]
    repo: Annotated[str, _must_match(r"\w[\w.-]*/(?!\.\.?$)[\w.-]+", "OWNER/NAME")]
    base: _Commit
    head: _Commit
    bugs: tuple[Bug, ...]


def read_cases(file: Path, only: Collection[str] = ()) -> list[Case]:
    """Returns the file's cases, or those whose ids are in `only`. Raises UsageError for a mistake in the file."""
    try:
        data = file.read_bytes()
    except OSError as error:
        raise UsageError(f"{file} cannot be read: {error.strerror}.") from None
    cases: dict[str, Case] = {}
    for number, line in enumerate(data.splitlines(), 1):
        if case := _parse_line(line, f"{file}, line {number}"):
            if case.id in cases:
                raise UsageError(f"{file}, line {number}: the id {case.id!r} is used twice.", "Give each case its own.")
            cases[case.id] = case
    if not cases:
        raise UsageError(f"{file} holds no case.", _FORMAT)
    if unknown := [name for name in only if name not in cases]:
        raise UsageError(f"{file} has no case {unknown[0]!r}.", "Give `--case` once for each id.")
    return [case for case in cases.values() if not only or case.id in only]


def _parse_line(line: bytes, location: str) -> Case | None:
    """Returns a line's case, or None if the line is blank."""
    try:
        text = line.decode("utf-8-sig")
        return Case.model_validate(json.loads(text)) if text.strip() else None
    except UnicodeError:
        raise UsageError(f"{location}: it is not UTF-8 text.", "Save the file as UTF-8.") from None
    except json.JSONDecodeError as error:
        raise UsageError(f"{location}: it is not JSON ({error.msg}, column {error.colno}).", _FORMAT) from None
    except ValidationError as error:
        raise UsageError(f"{location}: {describe_errors(error).replace('Value error, ', '')}.", _FORMAT) from None
