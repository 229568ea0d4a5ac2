"""A run's report as it stands now, from the ledger alone."""

from bot.core.ledger import RunState
from bot.core.report import Report
from bot.core.run import Run
from bot.core.verdict import build_report
from bot.store.ledger import Facts


async def standing_report(facts: Facts, run: Run) -> Report:
    """With the decisions made since: a dismissal closes its finding, and an acceptance counts for its own tree."""
    report = build_report(RunState.of(await facts.of_run(run.id)), await facts.history(run.place, before=run.id))
    acceptances = [each for each in report.decisions if (each.action, each.subject) == ("accept", run.tree)]
    accepted = acceptances[-1] if acceptances and report.verdict == "incomplete" else None
    return report.model_copy(update={"head": report.head or run.head, "accepted": accepted})
