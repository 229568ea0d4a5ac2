"""Tells a provider's outage from a request that always fails."""

from bot.core.errors import DiffproofError, Unavailable
from bot.core.ledger.facts import StageName


class Health:
    """What one run has seen of one model's failures."""

    def __init__(self) -> None:
        self.answers = 0
        self._halt: DiffproofError | None = None
        self._halted_stages: dict[StageName, Unavailable] = {}
        # The stages in which a request has failed for good since the last answer.
        self._failing_stages: set[StageName] = set()
        self._suspected: Unavailable | None = None

    @property
    def outage(self) -> Unavailable | None:
        """The reason to think that the unfinished work would succeed later."""
        if self._halt:
            return self._halt if isinstance(self._halt, Unavailable) else None
        return next(iter(self._halted_stages.values()), self._suspected)

    def reason_to_stop(self, stage: StageName) -> DiffproofError | None:
        return self._halt or self._halted_stages.get(stage)

    def halt(self, error: DiffproofError) -> None:
        """Stops all further calls."""
        self._halt = error

    def note_answer(self) -> None:
        self.answers += 1
        self._failing_stages.clear()
        self._suspected = None

    def note_lost_request(self, stage: StageName, error: Unavailable, stage_had_answers: bool) -> None:
        """Notes a request whose every attempt failed in a way that its own content may cause, such as a stall.

        One such request stops nothing, and suggests an outage only if nothing like it was answered. A second with no
        answer in between stops its stage. Later stages still try, so that what was found is verified.
        """
        if stage in self._failing_stages:
            self._halted_stages[stage] = error
        self._failing_stages.add(stage)
        if not stage_had_answers:
            self._suspected = error
