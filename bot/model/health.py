"""Distinguishes a provider's outage from a single request that always fails."""

from bot.core.errors import DiffproofError, Unavailable
from bot.core.ledger.facts import StageName


class Health:
    """Tracks one model's answers and failures during one run."""

    def __init__(self) -> None:
        self.answers = 0
        # The error that has stopped all calls to this model.
        self._halt_error: DiffproofError | None = None
        self._halted_stages: dict[StageName, Unavailable] = {}
        # The stages in which a request has used up its retries since the last answer.
        self._failing_stages: set[StageName] = set()
        # A failure that suggests an outage, but has stopped nothing.
        self._suspected_outage: Unavailable | None = None

    @property
    def outage(self) -> Unavailable | None:
        """The error that suggests that the unfinished work would succeed later, if there is one."""
        if self._halt_error:
            return self._halt_error if isinstance(self._halt_error, Unavailable) else None
        return next(iter(self._halted_stages.values()), self._suspected_outage)

    def reason_to_stop(self, stage: StageName) -> DiffproofError | None:
        """Returns the error that has stopped this stage's calls, or None if they may continue."""
        return self._halt_error or self._halted_stages.get(stage)

    def halt(self, error: DiffproofError) -> None:
        """Stops all further calls."""
        self._halt_error = error

    def record_answer(self) -> None:
        self.answers += 1
        self._failing_stages.clear()
        self._suspected_outage = None

    def record_failed_request(self, stage: StageName, error: Unavailable, stage_had_answers: bool) -> None:
        """Records a request that used up its retries on failures that its content may have caused, such as stalls.

        One such request stops nothing, and suggests an outage only if its stage has had no answers. A second one with
        no answer in between stops its stage. Later stages still run, so that findings so far are verified.
        """
        if stage in self._failing_stages:
            self._halted_stages[stage] = error
        self._failing_stages.add(stage)
        if not stage_had_answers:
            self._suspected_outage = error
