"""The schema of a repository's config file, which allows no unknown key. `reader.py` parses the file.

The docstrings of the models, and their field descriptions, are published in `docs/diffproof.schema.json`.
"""

import posixpath
import re
from difflib import get_close_matches
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError, WithJsonSchema

from bot.core.config.globs import matches
from bot.core.config.limits import Limits
from bot.core.config.policy import Policy
from bot.core.errors import UsageError
from bot.core.findings.finding import Threshold
from bot.core.value import Value

CONFIG_PATH = ".github/diffproof.yml"
# How much of a key or a pattern an error message repeats.
MAX_QUOTED_CHARACTERS = 200
_MAX_LANGUAGE_CHARACTERS = 40


class ConfigError(UsageError):
    """A mistake in the config file. `line` counts from 1, and is None if the mistake is about the whole file."""

    def __init__(self, problem: str, line: int | None = None, remedy: str = "") -> None:
        location = f"{CONFIG_PATH}, line {line}" if line else CONFIG_PATH
        super().__init__(f"{location}: {problem}.", remedy or "Correct the file.")
        self.problem = problem
        self.line = line


def _to_lower_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _text_to_list(value: object) -> object:
    """Wraps a single text in a list, so that `ignore: a` means `ignore: [a]`."""
    return (value,) if isinstance(value, str) else value


def _validate_glob(pattern: str) -> str:
    """Returns a pattern with a leading `./` written as `/`. Raises ValueError if it would not match as intended."""
    pattern = re.sub(r"^(!?)\./", r"\1/", pattern.strip())
    shown = f"`{pattern[:MAX_QUOTED_CHARACTERS]}`"
    # An escaped sign has no special meaning, so the checks below must not see it.
    plain = re.sub(r"\\[^\w]", "_", pattern)
    if re.search(r"\{[^{}]*,[^{}]*\}", plain):
        raise ValueError(f"has braces in {shown}; write one pattern for each choice")
    if "\\" in plain:
        raise ValueError(f"has a stray backslash in {shown}; folders are separated by /")
    is_empty = not plain.strip("!/")
    has_unclosed_bracket = "[" in plain.rpartition("]")[2]
    if is_empty or plain.startswith("#") or "\n" in plain or has_unclosed_bracket:
        raise ValueError(f"has the malformed pattern {shown}")
    try:
        matches((pattern,), "")
    except (ValueError, re.error):
        raise ValueError(f"has the malformed pattern {shown}") from None
    return pattern


def _validate_document_path(path: str) -> str:
    """Returns the normalised path. Raises ValueError if it leads out of the repository."""
    path = posixpath.normpath(path.strip().lstrip("/"))
    if path.split("/")[0] in (".", ".."):
        raise ValueError("must name files inside the repository")
    return path


def _validate_language(name: str) -> str:
    """Accepts only what can be the name of a language, since it becomes part of every prompt."""
    name = " ".join(name.split())
    if len(name) > _MAX_LANGUAGE_CHARACTERS or re.search(r"[!-'*+./:-@\[-^`{-~]", name) or not name.isprintable():
        raise ValueError("should be the name or code of a language, such as German or pt-BR")
    return name


def _validate_command(command: str) -> str:
    if "\0" in command:
        raise ValueError("has a NUL character, which no command can have")
    return command.strip()


def _switch_to_section(value: object) -> object:
    """Reads `true` as a section with no keys, and `false` as no section."""
    if not isinstance(value, str | bool | list):
        return value
    try:
        return {} if TypeAdapter(bool).validate_python(value) else None
    except ValidationError:
        raise ValueError("should be true, false, or hold the key `setup` with a command") from None


def _allow_switch_for_section(value: dict[str, Any]) -> None:
    """Changes an optional section's JSON schema so that it accepts true and false in place of null."""
    value["anyOf"][-1], value["default"] = {"type": "boolean"}, False


def _validate_lock(key: str) -> str:
    keys = [name for name in Config.model_fields if name != "locked"] + [f"limits.{n}" for n in Limits.model_fields]
    if key not in keys:
        (nearest,) = get_close_matches(key[:MAX_QUOTED_CHARACTERS].lower(), keys, n=1, cutoff=0)
        raise ValueError(f"names the unknown key `{key[:MAX_QUOTED_CHARACTERS]}`; the nearest valid one is `{nearest}`")
    return key


class _ClosedLimits(Limits):
    model_config = ConfigDict(extra="forbid", defer_build=True)


def _validate_limits(value: object) -> object:
    """Checks the `limits` section, and returns only the limits that it sets."""
    return _ClosedLimits.model_validate(value).model_dump(exclude_unset=True)


def _allow_text_for_list(value: dict[str, Any]) -> None:
    """Changes a list's JSON schema so that it also accepts a single text."""
    value["anyOf"] = [{"type": value.pop("type"), "items": value.pop("items")}, {"type": "string"}]


_TEXT_OR_LIST = BeforeValidator(_text_to_list), Field(json_schema_extra=_allow_text_for_list)
_Names = Annotated[tuple[str, ...], *_TEXT_OR_LIST]
_Globs = Annotated[tuple[Annotated[str, AfterValidator(_validate_glob)], ...], *_TEXT_OR_LIST]
_Documents = Annotated[tuple[Annotated[str, AfterValidator(_validate_document_path)], ...], *_TEXT_OR_LIST]
_Locks = Annotated[tuple[Annotated[str, AfterValidator(_validate_lock)], ...], *_TEXT_OR_LIST]
_Level = Annotated[Threshold, BeforeValidator(_to_lower_case)]


class _ClosedModel(Value):
    model_config = ConfigDict(extra="forbid")


class PathRule(_ClosedModel):
    """Settings for some of the files."""

    match: _Globs = Field(description="The files that this entry is for, as patterns written as in .gitignore")
    instructions: str = Field(default="", description="What the reviewer should know about these files")
    block_on: _Level | None = Field(default=None, description="Replaces block_on; the last entry that matches wins")


class Reproduce(_ClosedModel):
    """How to prepare the repository, so that a script can show a finding. The operator must allow it too."""

    setup: Annotated[str, AfterValidator(_validate_command)] = Field(
        default="", description="A shell command that installs the dependencies, inside the tree"
    )


class Config(_ClosedModel):
    """Diffproof's settings for one repository."""

    mode: Annotated[Literal["enforce", "advisory"], BeforeValidator(_to_lower_case)] = Field(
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
    effort: Annotated[Literal["standard", "thorough"], BeforeValidator(_to_lower_case)] = Field(
        default="standard", description="With thorough, the change gets a second pass, at more cost"
    )
    max_rounds: int = Field(
        default=5, ge=1, description="Automatic reviews in a row that may end blocked before they stop"
    )
    authors_may_decide: bool = Field(
        default=True, description="Whether authors with write permission may dismiss or accept on their own changes"
    )
    trusted_bots: _Names = Field(
        default=(), description="Bots that may do what an author may; they never dismiss, accept or teach"
    )
    summary: Annotated[Literal["check", "comment", "off"], BeforeValidator(_to_lower_case)] = Field(
        default="check", description="Where the change is summarised; with comment, in the check and in one comment"
    )
    language: Annotated[str, AfterValidator(_validate_language)] = Field(
        default="", description="The language of findings, answers and the summary, such as German or pt-BR"
    )
    reproduce: Annotated[Reproduce | None, BeforeValidator(_switch_to_section)] = Field(
        default=None,
        description="Proves findings by running scripts in a sandbox",
        json_schema_extra=_allow_switch_for_section,
    )
    locked: _Locks = Field(default=(), description="In an owner's policy, the keys that no repository may override")
    limits: Annotated[dict[str, int | float], BeforeValidator(_validate_limits), WithJsonSchema({"type": "object"})] = (
        Field(default={}, description="Lower ceilings for a run; none can pass the operator's")
    )

    def policy(self) -> Policy:
        """Returns the settings that turn findings into a verdict."""
        return Policy(
            advisory=self.mode == "advisory",
            summary_comment=self.summary == "comment",
            block_on=self.block_on,
            inline_from=self.inline_from,
            block_on_by_path=tuple((rule.match, rule.block_on) for rule in self.paths if rule.block_on),
        )

    def instructions_for(self, path: str) -> tuple[str, ...]:
        """Returns the instructions of the `paths` entries that match a path.

        The top-level `instructions` are not included; they apply to every file as well.
        """
        return tuple(rule.instructions for rule in self.paths if rule.instructions and matches(rule.match, path))


def config_schema() -> dict[str, Any]:
    """Returns the JSON schema of the config file, for editors and the docs."""
    schema = Config.model_json_schema()
    limits = _ClosedLimits.model_json_schema()["properties"]
    schema["properties"]["limits"] |= {"properties": limits, "additionalProperties": False}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
