"""Reply: one answer in a finding's thread, and a fresh verdict if the finding is disputed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from bot.core.errors import DiffproofError
from bot.core.findings import lifecycle
from bot.core.findings.finding import Finding
from bot.core.ledger.facts import CallCharged, CallSettled, Fact, LedgerEntry, ThreadAnswered
from bot.core.ledger.state import Ledger
from bot.core.markup import wrap
from bot.core.model import Json, Model
from bot.core.value import sent_size
from bot.review.candidates import MAX_CANDIDATE_BYTES, build_candidate
from bot.review.conversation import converse
from bot.review.inputs import Document, Models
from bot.review.prompt_blocks import show_documents
from bot.review.prompting import prompt
from bot.review.records import ReplyRecord, describe_errors, record_tool
from bot.review.review_context import ReviewContext
from bot.review.spans import check_spans
from bot.review.stages.base import ConversationState, Stage
from bot.review.stages.prepare import prepare
from bot.review.stages.verify import verify
from bot.source.redaction import redact

# The id of the stage's only item.
_THREAD = "thread"
_MOST_THREAD_BYTES = 16_000


@dataclass(frozen=True, slots=True)
class SpendOnlyLedger:
    """A ledger that stores only what calls cost, and has no results to reuse.

    An answer in a thread is not a review, so its other facts must not count as one.
    """

    ledger: Ledger

    @property
    def run_id(self) -> str:
        return self.ledger.run_id

    async def append(self, new: Sequence[Fact]) -> None:
        if charges := [fact for fact in new if isinstance(fact, CallCharged | CallSettled)]:
            await self.ledger.append(charges)

    async def load_cached(self, keys: Collection[str]) -> Sequence[LedgerEntry]:
        return ()

    async def keep_exchange(self, call: str, request: bytes, response: bytes) -> None:
        await self.ledger.keep_exchange(call, request, response)


async def answer_thread(
    review: ReviewContext, models: Models, finding: Finding, thread: Sequence[Document], is_open: bool
) -> ThreadAnswered | DiffproofError:
    """Returns the answer to a thread, or why there is none."""
    await prepare(review, models)
    await review.journal.commit(lifecycle.propose(finding))
    stage = _ReplyStage(review, models.reviewer, finding.id, thread)
    await converse(stage, [_THREAD])
    if stage.answer is None:
        failure = review.state.unfinished[_THREAD]
        return DiffproofError(failure.cause, failure.remedy)
    if stage.is_disputed and is_open and finding.needs_verdict:
        return await _verify_again(review, models.verifier, finding, stage.answer)
    return stage.answer


async def _verify_again(
    review: ReviewContext, model: Model, finding: Finding, answer: ThreadAnswered
) -> ThreadAnswered:
    """Adds a fresh verdict to an answer. The verifier sees the source that the answer cites, and none of the thread."""
    with_citations = finding.model_copy(update={"evidence": (*answer.evidence, *finding.evidence)})
    await review.journal.commit(lifecycle.propose(with_citations))
    await verify(review, model)
    verdict = review.state.tracker.findings[finding.id].verdict
    answer = answer.model_copy(update={"rechecked": verdict is not None})
    if verdict and verdict.verdict == "refuted":
        grounds = {"withdrawal": verdict.reason, "basis": verdict.basis, "dependencies": verdict.dependencies}
        return answer.model_copy(update=grounds)
    return answer


class _ReplyStage(Stage):
    name = "reply"
    tool = record_tool("record_reply", "Record your answer.", ReplyRecord)

    def __init__(self, review: ReviewContext, model: Model, finding_id: str, thread: Sequence[Document]) -> None:
        super().__init__(review, model)
        self._tracked = review.state.tracker.findings[finding_id]
        self._thread = [Document(comment.name, redact(comment.text)) for comment in thread]
        self.answer: ThreadAnswered | None = None
        self.is_disputed = False

    def system_prompt(self, items: Sequence[str]) -> str:
        return prompt("reply")

    def is_open(self, item: str) -> bool:
        return self.answer is None

    async def first_message(self, conversation: ConversationState, max_bytes: int) -> list[str]:
        finding_bytes = min(max_bytes // 2, MAX_CANDIDATE_BYTES)
        candidate = await build_candidate(
            self.review.source, self.review.scopes, self.model, self._tracked, finding_bytes
        )
        finding = wrap("saved", candidate.body, path=candidate.finding.path)
        thread_bytes = min(max_bytes - sent_size(finding), _MOST_THREAD_BYTES)
        return [finding, *show_documents("comment", self._thread, thread_bytes)]

    async def record(self, conversation: ConversationState, arguments: Json, may_close: bool) -> list[str]:
        try:
            record = ReplyRecord.model_validate(arguments)
        except ValidationError as error:
            return [describe_errors(error)]
        errors: list[str] = []
        evidence = await check_spans(self.review.source, record.evidence, "evidence", errors)
        if may_close and not errors:
            self.answer = ThreadAnswered(answer=record.answer, evidence=evidence)
            self.is_disputed = record.disputed
        return errors
