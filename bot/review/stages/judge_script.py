"""Asks the verifier whether a script that failed really shows its finding, since one can be written to fail."""

from collections.abc import Sequence
from dataclasses import replace

from bot.core.diff.packing import Capacity, pack
from bot.core.findings import attempts
from bot.core.findings.tracker import TrackedFinding
from bot.core.markup import wrap
from bot.core.model import Json, Model
from bot.core.value import sent_size
from bot.review.candidates import (
    CANDIDATE_FRAME_BYTES,
    MAX_CANDIDATE_BYTES,
    AwaitedSource,
    Candidate,
    build_candidate,
    show_together,
)
from bot.review.conversation import converse_all
from bot.review.inputs import Document
from bot.review.prompt_blocks import show_description, show_outline, size_of_blocks
from bot.review.prompting import prompt
from bot.review.records import VerdictRecord, VerdictsRecord, record_tool, valid_entries
from bot.review.review_context import ReviewContext
from bot.review.script_blocks import show_attempt
from bot.review.stages.base import ConversationState, Stage
from bot.review.stages.write_script import ledger_name

_SCRIPTS_IN_A_BATCH = 5
# For each of the description and the list of changed files.
_MOST_BACKGROUND_BYTES = 3000


async def judge_scripts(review: ReviewContext, model: Model, findings: Sequence[TrackedFinding]) -> None:
    """Records for each finding whether the verifier accepts its script, or else why it gave no answer."""
    batch_bytes = review.segments.capacity.size
    candidates = {}
    for tracked in findings:
        attempt = show_attempt(review.state.tracker.reproductions[tracked.finding.id].reproduction, batch_bytes // 3)
        free_bytes = min(max(batch_bytes - sent_size(attempt), batch_bytes // 3), MAX_CANDIDATE_BYTES)
        candidate = await build_candidate(review.source, review.scopes, model, tracked, free_bytes)
        candidates[tracked.finding.id] = replace(candidate, claim=f"{candidate.claim}\n{attempt}")
    batches = pack(
        [[finding_id] for finding_id in candidates],
        lambda item: sent_size(candidates[item].body) + CANDIDATE_FRAME_BYTES,
        Capacity(batch_bytes, _SCRIPTS_IN_A_BATCH),
    )
    await converse_all(_JudgeStage(review, model, candidates), batches)


class _JudgeStage(Stage):
    name = "reproduce"

    def __init__(self, review: ReviewContext, model: Model, candidates: dict[str, Candidate]) -> None:
        super().__init__(review, model)
        self.tool = record_tool("record_verdicts", "Record a verdict on each candidate.", VerdictsRecord)
        self._candidates = candidates
        self._awaited = AwaitedSource()
        self._tried = review.state.tracker.reproductions

    def system_prompt(self, items: Sequence[str]) -> str:
        return prompt("judge_script")

    def is_open(self, item: str) -> bool:
        return self._tried[item].next_step == "confirm"

    def ledger_name(self, item: str) -> str:
        return ledger_name(item)

    async def first_message(self, conversation: ConversationState, max_bytes: int) -> list[str]:
        given, candidates = self.review.input, {item: self._candidates[item] for item in conversation.items}
        batch = show_together(candidates)
        blocks = []
        for item, candidate in candidates.items():
            blocks.append(wrap("candidate", batch.bodies[item], id=item, path=candidate.finding.path))
            self._awaited.expect(item, batch, candidate.rows)
        share = min((max_bytes - size_of_blocks(blocks)) // 2, _MOST_BACKGROUND_BYTES)
        return [
            *show_description(given.title, [Document("the description", given.description)], share),
            await show_outline(self.review.source, self.review.scopes, share),
            *blocks,
        ]

    async def record(self, conversation: ConversationState, arguments: Json, may_close: bool) -> list[str]:
        if not may_close:
            return []
        complete = self._awaited.complete_items(conversation.items, arguments)
        errors: list[str] = []
        for record in valid_entries(VerdictRecord, arguments, "verdicts", errors):
            if record.id in complete and self.is_open(record.id):
                is_accepted = record.verdict == "supported" and (record.introduced or self.review.input.audit)
                await self.review.journal.commit(
                    attempts.record_judgement(self._tried[record.id], is_accepted, record.reason)
                )
        return errors if self.still_open(conversation.items) else []
