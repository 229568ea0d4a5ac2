"""Asks the model for a script that shows a finding. Each attempt is a conversation that is shown the one before."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from pydantic import ValidationError

from bot.core.findings import attempts
from bot.core.findings.reproduction import MAX_ATTEMPTS, Script
from bot.core.findings.tracker import TrackedFinding
from bot.core.markup import tag, wrap
from bot.core.model import Json, Model
from bot.review.candidates import MAX_CANDIDATE_BYTES, build_candidate
from bot.review.conversation import converse_all
from bot.review.inputs import Document
from bot.review.prompt_blocks import show_description, show_documents, size_of_blocks
from bot.review.prompting import prompt
from bot.review.records import SCRIPT_FIELDS, ReproductionRecord, describe_errors, record_tool
from bot.review.review_context import ReviewContext
from bot.review.script_blocks import show_attempt
from bot.review.stages.base import ConversationState, Stage
from bot.sandbox.interface import Environment

_MOST_BACKGROUND_BYTES = 2000


async def write_scripts(
    review: ReviewContext, model: Model, environment: Environment, findings: Sequence[TrackedFinding]
) -> None:
    """Records a script for each finding, or that the model declines, or else why it gave no answer."""
    await converse_all(_WriteStage(review, model, environment), [[tracked.finding.id] for tracked in findings])


def ledger_name(finding_id: str) -> str:
    """Returns the name of a reproduction among a run's unfinished items. The bare id stands for the verdict."""
    return f"reproduce {finding_id}"


class _WriteStage(Stage):
    name = "reproduce"
    tool = record_tool("record_reproduction", "Record the script, which is then run.", ReproductionRecord)

    def __init__(self, review: ReviewContext, model: Model, environment: Environment) -> None:
        super().__init__(review, model)
        self._environment = environment
        self._tried = review.state.tracker.reproductions

    def system_prompt(self, items: Sequence[str]) -> str:
        return prompt("reproduce")

    def is_open(self, item: str) -> bool:
        return self._tried[item].next_step == "write"

    def ledger_name(self, item: str) -> str:
        return ledger_name(item)

    async def first_message(self, conversation: ConversationState, max_bytes: int) -> list[str]:
        review, (item,) = self.review, conversation.items
        tracked, last = review.state.tracker.findings[item], self._tried[item].reproduction
        share = min(max_bytes // 8, _MOST_BACKGROUND_BYTES)
        background = [
            *show_documents("description", [Document("the environment", self._environment.description)], share),
            *show_description(review.input.title, [Document("the description", review.input.description)], share),
        ]
        feedback = []
        if last.script:
            feedback = [f"Attempt {last.attempts} of {MAX_ATTEMPTS}: {last.reason}", show_attempt(last, max_bytes // 3)]
        free_bytes = max(max_bytes - size_of_blocks([*background, *feedback]), max_bytes // 4)
        candidate = await build_candidate(
            review.source, review.scopes, self.model, tracked, min(free_bytes, MAX_CANDIDATE_BYTES)
        )
        finding = wrap("description", candidate.body, name="the finding", path=tracked.finding.path)
        reason = tag("description", tracked.verdict.reason, name="its verifier's reason") if tracked.verdict else ""
        return [*background, finding, reason, *feedback]

    async def record(self, conversation: ConversationState, arguments: Json, may_close: bool) -> list[str]:
        (item,) = conversation.items
        if not may_close or not self.is_open(item):
            return []
        try:
            record = ReproductionRecord.model_validate(arguments)
        except ValidationError as error:
            return [describe_errors(error)]
        if record.declined and not record.script.strip():
            await self.review.journal.commit(attempts.decline(self._tried[item], record.declined))
            return []
        path = PurePosixPath(record.path)
        script = Script(path=str(path), text=record.script, command=record.command, expected=record.expected.strip())
        errors = [
            f"`{name}` must not be empty." for name in SCRIPT_FIELDS if not "".join(getattr(record, name)).strip()
        ]
        if errors := errors or self._errors_of_path(path):
            return errors
        await self.review.journal.commit(attempts.record_script(self._tried[item], script))
        return []

    def _errors_of_path(self, path: PurePosixPath) -> list[str]:
        """A script that replaced one of the tree's files would be testing itself."""
        if path.is_absolute() or not path.parts or {"..", ".git"} & set(path.parts):
            return ["`path` must be a relative path inside the tree."]
        snapshot = self.review.source.snapshot
        taken = [*snapshot.old.entries, *snapshot.new.entries]
        own_and_parents = {str(each) for each in (path, *path.parents)}
        if any(name in own_and_parents or name.startswith(f"{path}/") for name in taken):
            return ["`path` must be that of a new file."]
        return []
