"""Requirements: freezes what the description and linked issues demand, and closes each against the source."""

import re
from collections.abc import Collection, Iterable, Sequence

from bot.core.description import visible_text
from bot.core.diff.packing import Capacity, pack
from bot.core.ledger.facts import Requirement, RequirementClosed, RequirementsFrozen
from bot.core.markup import tag, unescape_tags
from bot.core.model import Json, Model
from bot.core.value import digest, sent_size
from bot.review.briefing import outline
from bot.review.conversation import converse_all
from bot.review.earlier_findings import recall
from bot.review.inputs import Document
from bot.review.prompting import prompt
from bot.review.records import Judgement, RequirementAnswer, RequirementsRecord, Wanted, each, tool_of
from bot.review.review_context import ReviewContext, fingerprints_of
from bot.review.spans import check_spans, follow_spans
from bot.review.stages.base import ConversationState, Stage

MOST_REQUIREMENTS = 20
_TEMPLATE = re.compile(r"(^|^\.github/|^docs/)(pull_request|issue)_template", re.IGNORECASE)


def without_boilerplate(text: str, template_lines: Collection[str]) -> str:
    """Returns what a person wrote, without the lines that a template supplied."""
    return "\n".join(line.rstrip() for line in text.split("\n") if _gist(line) not in template_lines).strip()


def _words(text: str) -> str:
    """Markdown's emphasis and a closing full stop are no reason to doubt a quote."""
    return " ".join(re.sub(r"[*_`]", "", text).split()).rstrip(".").casefold()


def _gist(line: str) -> str:
    return " ".join(re.sub(r"\[[ xX]\]", "", line).split())


class Requirements:
    def __init__(self, review: ReviewContext, model: Model, sources: Sequence[Document]) -> None:
        self._desk = review
        self._model = model
        self.sources = sources
        self._key = digest(
            [(source.name, source.text) for source in sources],
            model.fingerprint,
            prompt("extract", "judge", "requirements"),
        )

    @classmethod
    async def of(cls, review: ReviewContext, model: Model) -> "Requirements":
        tree = review.snapshot.rules
        templates = [await tree.text(path) for path in tree.entries if _TEMPLATE.match(path)]
        visible = [visible_text("\n".join(text.lines)) for text in templates if text]
        lines = {_gist(line) for text in visible for line in text.split("\n")} - {""}
        given = [Document("the description", review.brief.description), *review.brief.issues]
        written = [Document(source.name, without_boilerplate(source.text, lines)) for source in given]
        self = cls(review, model, [source for source in written if source.text])
        if self.to_extract:
            await review.journal.commit(*(await recall(review, RequirementsFrozen, [self._key])).values())
        await self._reuse_answers()
        return self

    @property
    def to_extract(self) -> bool:
        frozen = self._desk.state.frozen
        return bool(self.sources) and (frozen is None or frozen.key != self._key)

    @property
    def frozen(self) -> tuple[Requirement, ...]:
        frozen = self._desk.state.frozen
        return frozen.requirements if frozen and frozen.key == self._key else ()

    @property
    def open(self) -> dict[str, Requirement]:
        return {wanted.id: wanted for wanted in self.frozen if wanted.id not in self._desk.state.closed}

    def within(self, paths: Collection[str], everything: bool) -> list[Requirement]:
        """The open ones that a reader of these files can settle."""
        return [w for w in self.open.values() if everything or (w.paths and set(w.paths) <= set(paths))]

    async def freeze(self, claims: Iterable[Wanted], faults: list[str]) -> None:
        """Adds the claims that quote their source, and closes those that come with a judgement."""
        frozen = {wanted.text: wanted for wanted in self.frozen}
        judged: list[tuple[Requirement, Judgement]] = []
        for claim in claims:
            quote = " ".join(unescape_tags(claim.quote).split())
            source = next((each for each in self.sources if _words(quote) and _words(quote) in _words(each.text)), None)
            if source is None:
                faults.append(f"new_requirements: the quote of {claim.text!r} is not in the description or an issue")
            elif claim.text in frozen or len(frozen) < MOST_REQUIREMENTS:
                paths = tuple(path for path in claim.paths if path in self._desk.changes)
                new = Requirement(
                    id=f"r{len(frozen) + 1}",
                    type=claim.type,
                    text=claim.text,
                    quote=quote,
                    source=source.name,
                    paths=paths,
                )
                frozen.setdefault(claim.text, new)
                judged += [(frozen[claim.text], claim)] if isinstance(claim, Judgement) else []
        await self._desk.journal.commit(RequirementsFrozen(key=self._key, requirements=tuple(frozen.values())))
        for wanted, judgement in judged:
            await self._close(wanted, judgement, faults)

    async def answer(self, arguments: Json, faults: list[str]) -> None:
        for answer in each(RequirementAnswer, arguments, "requirements", faults):
            if wanted := self.open.get(answer.id):
                await self._close(wanted, answer, faults)

    async def close_the_rest(self, capacity: Capacity) -> None:
        batches = pack([[name] for name in self.open], lambda _: 800, Capacity(capacity.size, 10))
        await converse_all(_RequirementsStage(self._desk, self._model, self), batches)

    async def _close(self, wanted: Requirement, judgement: Judgement, faults: list[str]) -> None:
        if judgement.status is None:
            return
        own: list[str] = []
        code = await check_spans(self._desk, judgement.code, f"requirement {wanted.id}: code", own)
        tests = await check_spans(self._desk, judgement.tests, f"requirement {wanted.id}: tests", own)
        is_local = judgement.status == "met" and wanted.type == "behaviour"
        if is_local and not code:
            own.append(f"requirement {wanted.id}: `met` needs the code that meets it")
        faults += own
        if not own:
            closed = RequirementClosed(
                key=self._answer_key(wanted, is_local),
                requirement=wanted.id,
                status=judgement.status,
                note=judgement.note,
                code=code,
                tests=tests,
                basis=fingerprints_of([*code, *tests]),
            )
            await self._desk.journal.commit(closed)

    def _answer_key(self, wanted: Requirement, is_local: bool) -> str:
        """A behaviour stays met while the code that it cites stands. Any other answer can turn on any line."""
        change = [] if is_local else [scope.key for scope in self._desk.scopes.values()]
        return digest(self._key, wanted.id, wanted.text, change)

    async def _reuse_answers(self) -> None:
        review = self._desk
        keys = [self._answer_key(wanted, is_local) for wanted in self.open.values() for is_local in (True, False)]
        for closed in reversed((await recall(review, RequirementClosed, keys)).values()):
            moved = {"code": await follow_spans(review, closed.code), "tests": await follow_spans(review, closed.tests)}
            await review.journal.commit(closed.model_copy(update=moved))


def show_requirement(wanted: Requirement) -> str:
    return tag("requirement", wanted.text, id=wanted.id, type=wanted.type, files=", ".join(wanted.paths[:8]))


class _RequirementsStage(Stage):
    name = "requirements"
    tool = tool_of("record_requirements", "Record whether each requirement is met.", RequirementsRecord)

    def __init__(self, review: ReviewContext, model: Model, requirements: Requirements) -> None:
        super().__init__(review, model)
        self._requirements = requirements

    def system(self, items: Sequence[str]) -> str:
        return prompt("requirements", "judge")

    def is_open(self, item: str) -> bool:
        return item in self._requirements.open

    async def opening(self, talk: ConversationState, room: int) -> list[str]:
        blocks = [show_requirement(self._requirements.open[item]) for item in talk.items]
        room -= sum(map(sent_size, blocks))
        return [await outline(self.review, list(self.review.scopes_by_path), min(room, 12_000)), *blocks]

    async def record(self, talk: ConversationState, arguments: Json, whole: bool) -> list[str]:
        faults: list[str] = []
        if whole:
            await self._requirements.answer(arguments, faults)
        return faults
