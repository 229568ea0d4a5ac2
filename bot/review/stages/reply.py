"""Reply: one answer in a finding's thread, and a fresh verdict if the finding is disputed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from bot.core.errors import DiffproofError
from bot.core.findings.finding import Finding
from bot.core.ledger.facts import CallCharged, CallSettled, Fact, FindingProposed, LedgerEntry, ThreadAnswered
from bot.core.ledger.state import Ledger
from bot.core.markup import wrap
from bot.core.model import Json, Model
from bot.core.value import sent_size
from bot.review.briefing import shared_out
from bot.review.conversation import converse
from bot.review.inputs import Document, Models
from bot.review.prompting import prompt
from bot.review.records import ReplyRecord, explain, tool_of
from bot.review.review_context import ReviewContext
from bot.review.spans import check_spans
from bot.review.stages.base import ConversationState, Stage
from bot.review.stages.prepare import prepare
from bot.review.stages.verify import candidate_of, verify
from bot.source.redaction import redact

_THREAD = "thread"


@dataclass(frozen=True, slots=True)
class SpendOnly:
    """An answer is no review: of all that it works out, only its cost goes into the ledger."""

    ledger: Ledger

    @property
    def run_id(self) -> str:
        return self.ledger.run_id

    async def append(self, new: Sequence[Fact]) -> None:
        if charges := [fact for fact in new if isinstance(fact, CallCharged | CallSettled)]:
            await self.ledger.append(charges)

    async def recall(self, keys: Collection[str]) -> Sequence[LedgerEntry]:
        return ()

    async def keep_exchange(self, call: str, request: bytes, response: bytes) -> None:
        await self.ledger.keep_exchange(call, request, response)


async def reply(
    review: ReviewContext, models: Models, finding: Finding, thread: Sequence[Document], is_open: bool
) -> ThreadAnswered | DiffproofError:
    """Returns the answer, or why there is none. The verifier sees the source that it cites, and none of the thread."""
    capacity = await prepare(review, models)
    await review.journal.commit(FindingProposed(key="", finding=finding))
    stage = _ReplyStage(review, models.reviewer, finding.id, thread)
    await converse(stage, [_THREAD])
    if stage.answered is None:
        failure = review.state.unfinished[_THREAD]
        return DiffproofError(failure.cause, failure.remedy)
    if not (stage.is_disputed and is_open and finding.needs_verdict):
        return stage.answered
    cited = finding.model_copy(update={"evidence": (*stage.answered.evidence, *finding.evidence)})
    await review.journal.commit(FindingProposed(key="", finding=cited))
    await verify(review, models.verifier, capacity)
    verdict = review.state.tracker.cases[finding.id].verdict
    grounds: dict[str, object] = {}
    if verdict and verdict.verdict == "refuted":
        grounds = {"withdrawal": verdict.reason, "basis": verdict.basis, "dependencies": verdict.dependencies}
    return stage.answered.model_copy(update={"rechecked": verdict is not None, **grounds})


class _ReplyStage(Stage):
    name = "reply"
    tool = tool_of("record_reply", "Record your answer.", ReplyRecord)

    def __init__(self, review: ReviewContext, model: Model, finding_id: str, thread: Sequence[Document]) -> None:
        super().__init__(review, model)
        self._case = review.state.tracker.cases[finding_id]
        self._thread = [Document(comment.name, redact(comment.text)) for comment in thread]
        self.answered: ThreadAnswered | None = None
        self.is_disputed = False

    def system(self, items: Sequence[str]) -> str:
        return prompt("reply")

    def is_open(self, item: str) -> bool:
        return self.answered is None

    async def opening(self, talk: ConversationState, room: int) -> list[str]:
        candidate = await candidate_of(self.review, self.model, self._case, min(room // 2, 16_000))
        finding = wrap("saved", candidate.body, path=self._case.finding.path)
        return [finding, *shared_out("comment", self._thread, min(room - sent_size(finding), 16_000))]

    async def record(self, talk: ConversationState, arguments: Json, whole: bool) -> list[str]:
        try:
            record = ReplyRecord.model_validate(arguments)
        except ValidationError as error:
            return [explain(error)]
        faults: list[str] = []
        evidence = await check_spans(self.review, record.evidence, "evidence", faults)
        if whole and not faults:
            self.answered, self.is_disputed = ThreadAnswered(answer=record.answer, evidence=evidence), record.disputed
        return faults
