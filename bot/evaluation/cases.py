"""The file of labelled changes."""

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, ConfigDict, Field, ValidationError, model_validator

from bot.core.diff.text import Side
from bot.core.errors import UsageError
from bot.core.value import Value
from bot.review.records import explain

_FORMAT = "Each line is one JSON object with `id`, `repo`, `base`, `head` and `bugs`."


def _shaped(pattern: str, what: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"must be {what}")
        return text

    return AfterValidator(check)


_Commit = Annotated[str, AfterValidator(str.lower), _shaped(r"[0-9a-f]{7,64}", "a commit's id")]


class _Typed(Value):
    model_config = ConfigDict(str_strip_whitespace=True, coerce_numbers_to_str=True)


class Lines(_Typed):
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
    summary: str = Field(min_length=1)
    cross_file: bool = False
    evidence: tuple[Lines, ...] = ()


class Case(_Typed):
    """A change with no `bugs` is clean."""

    id: Annotated[str, _shaped(r"\w[\w.+#@-]{0,59}", "up to 60 letters, digits and `._+#@-`, as it names a file")]
    repo: Annotated[str, _shaped(r"\w[\w.-]*/(?!\.\.?$)[\w.-]+", "OWNER/NAME")]
    base: _Commit
    head: _Commit
    bugs: tuple[Bug, ...]


def read_cases(file: Path, only: Collection[str] = ()) -> list[Case]:
    try:
        data = file.read_bytes()
    except OSError as error:
        raise UsageError(f"{file} cannot be read: {error.strerror}.") from None
    cases: dict[str, Case] = {}
    for number, line in enumerate(data.splitlines(), 1):
        if case := _parse(line, f"{file}, line {number}"):
            if case.id in cases:
                raise UsageError(f"{file}, line {number}: the id {case.id!r} is used twice.", "Give each case its own.")
            cases[case.id] = case
    if not cases:
        raise UsageError(f"{file} holds no case.", _FORMAT)
    if unknown := [name for name in only if name not in cases]:
        raise UsageError(f"{file} has no case {unknown[0]!r}.", "Give `--case` once for each id.")
    return [case for case in cases.values() if not only or case.id in only]


def _parse(line: bytes, place: str) -> Case | None:
    try:
        text = line.decode("utf-8-sig")
        return Case.model_validate(json.loads(text)) if text.strip() else None
    except UnicodeError:
        raise UsageError(f"{place}: it is not UTF-8 text.", "Save the file as UTF-8.") from None
    except json.JSONDecodeError as error:
        raise UsageError(f"{place}: it is not JSON ({error.msg}, column {error.colno}).", _FORMAT) from None
    except ValidationError as error:
        raise UsageError(f"{place}: {explain(error).replace('Value error, ', '')}.", _FORMAT) from None
