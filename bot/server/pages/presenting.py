"""Pure rules for how a run is presented: whose review it shows, and in what words."""

from collections.abc import Sequence

from bot.core.runs.run import Run
from bot.core.verdict.report import Problem, Verdict
from bot.render.html import RunRow

_WORDS = {
    "new": "queued",
    "running": "reviewing",
    "parked": "waiting",
    "draft": "not reviewed",
    "paused": "not reviewed",
    "capped": "not reviewed",
}
_VERDICTS: tuple[Verdict, ...] = ("pass", "blocked", "incomplete")
_PARKED = Problem(
    text="A service that this run needs is down, or has asked it to wait.",
    remedy="Nothing: the run goes on by itself. Finished work is kept.",
)


def shown_for(run: Run, siblings: Sequence[Run]) -> Run:
    """A run that restates a check shows the review behind that check. `siblings` are oldest first."""
    reviews = [each for each in before(run, siblings) if each.request.kind == "review"]
    return reviews[-1] if run.request.kind == "restate" and reviews else run


def before(run: Run, siblings: Sequence[Run]) -> Sequence[Run]:
    return siblings[: next((at for at, each in enumerate(siblings) if each.id == run.id), 0)]


def has_verdict(run: Run) -> bool:
    """A run that failed is `incomplete` too, and has a notice."""
    return run.outcome in _VERDICTS and run.notice is None


def state_of(run: Run) -> str:
    if has_verdict(run):
        return ""
    state = "failed" if run.outcome in _VERDICTS else run.outcome or run.stop or run.state
    return _WORDS.get(state, state)


def notices_of(run: Run) -> list[Problem]:
    return [run.notice] if run.notice else [_PARKED] if run.state == "parked" else []


def is_listed(run: Run) -> bool:
    has_check = run.request.kind == "review" or (run.request.kind == "restate" and has_verdict(run))
    return has_check and run.installation != 0


def row_of(run: Run, public_url: str) -> RunRow:
    cause = f"Review asked for by {run.request.by}" if run.request.by else "Automatic review"
    if run.request.kind == "restate":
        cause = "The last review, restated after a decision"
    return RunRow(
        url=f"{public_url}/runs/{run.id}",
        repository=run.repository_name,
        pull=int(run.pull_key.pull),
        head=run.head,
        state=state_of(run),
        verdict=next((each for each in _VERDICTS if each == run.outcome and has_verdict(run)), None),
        title=run.notice.text if run.notice else cause,
        started=run.created,
        cost_usd=run.cost_usd,
    )
