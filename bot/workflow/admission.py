"""Pure rules for when a pull request gets a run, and whether that run reviews.

`needs_new_run` only asks whether anything has changed. Whether to review is decided once, by `admit`, when the run has
its turn and has read the default branch's config.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from typing import Literal

from bot.core import bots
from bot.core.config.schema import Config
from bot.core.ledger.facts import Decided, LedgerEntry, Pushed
from bot.core.runs.run import PullMetadata, Run, RunRequest, SkipReason
from bot.core.value import digest
from bot.core.verdict.report import Problem, Report
from bot.github.values import PullRequest

HOW_TO_ACCEPT = "To merge without the review, a writer can comment `/review accept REASON`; open findings still block."


@dataclass(frozen=True, slots=True)
class Skip:
    """Why an automatic run does not review, and what its check says about that."""

    reason: SkipReason
    notice: Problem


@dataclass(frozen=True, slots=True)
class Admission:
    """What a run does with its head.

    `find_gaps` works out what is unreviewed, with no model call. The `skip` then applies unless an acceptance covers
    all of that.
    """

    action: Literal["review", "find_gaps", "skip"]
    skip: Skip | None = None


_OFFER = Skip(
    "offered",
    Problem(
        text="This head was pushed while Diffproof was not there to review it, so nothing has been spent on it.",
        remedy="Press Review now, or comment `/review`. The next push is reviewed as usual.",
    ),
)


def admit(
    request: RunRequest,
    pull: PullRequest,
    config: Config,
    history: Sequence[LedgerEntry],
    *,
    rounds: int,
    is_blocked: bool,
) -> Admission:
    """Decides whether a run reviews. A run that a person asked for is never skipped.

    `rounds` comes from `rounds_used`, and `is_blocked` says that the pull request has an open, blocking finding.
    """
    if request.accept is not None:
        return Admission("find_gaps")
    skip = None if request.by else _reason_to_skip(pull, config, history, rounds, is_blocked)
    if request.offer:
        return Admission("skip", skip or _OFFER)
    if skip is None:
        return Admission("review")
    has_acceptance = any(decision.action == "accept" for decision in _decisions(history))
    # A `skipped` check passes anyway, so only the other reasons can gain from an acceptance.
    if has_acceptance and skip.reason != "skipped":
        return Admission("find_gaps", skip)
    return Admission("skip", skip)


def _reason_to_skip(
    pull: PullRequest, config: Config, history: Sequence[LedgerEntry], rounds: int, is_blocked: bool
) -> Skip | None:
    labels = _skip_labels(pull.labels, config)
    by_author = is_skipped_author(pull, config) and pushed_only_by_author(pull, history)
    # A skipped check passes, so it must not hide a blocking finding.
    if (labels or by_author) and not is_blocked:
        rule = f"the label `{labels[0]}`" if labels else f"pull requests by `{pull.author}`"
        remedy = "Comment `/review` to review it anyway."
        return Skip("skipped", Problem(text=f"The config skips {rule}.", remedy=remedy))
    if _is_waiting_draft(pull.draft, config):
        remedy = "Mark it ready for review, or comment `/review` to review it now."
        return Skip("draft", Problem(text="This pull request is a draft, so it has not been reviewed.", remedy=remedy))
    if is_paused(history):
        text = "Automatic reviews are paused, so this head was not reviewed."
        remedy = "Comment `/review resume` to turn them on, or `/review` to review this head."
        return Skip("paused", Problem(text=text, remedy=remedy))
    if bots.is_out_of_turns(history):
        return Skip("capped", bots.OUT_OF_TURNS)
    if rounds >= config.max_rounds:
        text = f"This head was not reviewed: {rounds} automatic rounds in a row have ended without a pass."
        remedy = "Someone with write permission can comment `/review` or press Continue, which starts the count afresh."
        return Skip("capped", Problem(text=text, remedy=f"{remedy} {HOW_TO_ACCEPT}"))
    return None


def needs_new_run(pull: PullRequest, last: Run | None, config: Config, paused: bool) -> bool:
    """Whether the pull request differs from what its last review saw, in a way that can change the check."""
    if last is None or not covers_head(last, pull):
        return True
    if last.state not in ("running", "done"):
        # It will read the pull request again when it has its turn.
        return False
    before, now = last.seen, metadata_of(pull)
    may_be_skipped_as_draft = (
        last.request.by is None and last.outcome in (None, "draft") and _is_waiting_draft(before.draft, config)
    )
    became_ready = before.draft and not now.draft and (may_be_skipped_as_draft or last.without_model)
    was_resumed = last.outcome == "paused" and not paused
    skip_label_changed = bool(_skip_labels(before.labels, config)) != bool(_skip_labels(now.labels, config))
    if became_ready or was_resumed or skip_label_changed:
        return True
    if last.stop is not None or last.request.offer:
        return False
    would_review = not paused and not _is_waiting_draft(now.draft, config) and last.outcome not in ("skipped", "capped")
    if last.by_insider is False:
        # An outsider's words may have swayed the model, so the verdict ends when they change, even during a pause.
        return (would_review or last.reviewed) and (before.title, before.description) != (now.title, now.description)
    return would_review and before.description != now.description


def metadata_of(pull: PullRequest) -> PullMetadata:
    return PullMetadata(
        draft=pull.draft,
        labels=tuple(sorted(pull.labels)),
        description=digest(pull.body.split()),
        title=digest(pull.title.split()),
    )


def is_current(run: Run, pull: PullRequest) -> bool:
    """Whether the pull request is open, and still has the run's head, base and stack."""
    return pull.open and (run.head, run.base_ref, run.stack_base) == (pull.head, pull.base_ref, pull.stack_base)


def covers_head(last: Run, pull: PullRequest) -> bool:
    """Whether a pull request's last review gives its present head a check."""
    return is_current(last, pull) and last.stop != "superseded"


def last_review(runs: Sequence[Run]) -> Run | None:
    return next((run for run in reversed(runs) if run.request.kind == "review"), None)


def was_head_at(
    moment: datetime | None, runs: Sequence[Run], history: Sequence[LedgerEntry], pull: PullRequest
) -> bool:
    """Whether the present head was already known at this moment, so that someone who wrote then could mean it."""
    at_head = reviews_at_head(runs, pull)
    if not at_head:
        return False
    # GitHub gives the time of a comment in whole seconds.
    return has_had_one_head(runs, history, pull) or moment is None or at_head[0].created < moment.timestamp() + 1


def reviews_at_head(runs: Sequence[Run], pull: PullRequest) -> list[Run]:
    """Returns the reviews since the pull request last got its present head and base, oldest first."""
    reviews = [run for run in runs if run.request.kind == "review"]
    return list(takewhile(lambda run: is_current(run, pull), reversed(reviews)))[::-1]


def has_had_one_head(runs: Sequence[Run], history: Sequence[LedgerEntry], pull: PullRequest) -> bool:
    """Whether the pull request was opened at its present head, and no other is known."""
    moves = [(push.before, push.head) for push in pushes_in(history)]
    return moves == [(None, pull.head)] and all(is_current(run, pull) for run in runs if run.request.kind == "review")


def is_paused(history: Sequence[LedgerEntry]) -> bool:
    paused = False
    for decision in _decisions(history):
        if decision.action in ("pause", "resume"):
            paused = decision.action == "pause"
    return paused


def rounds_used(runs: Sequence[Run], history: Sequence[LedgerEntry]) -> int:
    """Counts the automatic reviews that called the model and did not pass.

    A pass starts the count again, and so does a writer's `/review`, which is recorded as a refill.
    """
    refills = {decision.subject for decision in _decisions(history) if decision.action == "refill"}
    used = 0
    for run in runs:
        is_review = run.request.kind == "review"
        is_automatic = is_review and run.request.by is None
        if run.id in refills or run.outcome == "pass" or (is_review and run.conclusion == "success"):
            used = 0
        elif is_automatic and run.outcome in ("blocked", "incomplete") and run.model_calls and run.uses_round:
            used += 1
    return used


def uses_round(report: Report, gaps_are_unreadable: bool) -> bool:
    """Whether a review counts towards `max_rounds`.

    One that saw a fix does not, since that is progress. Nor does one that only lacks files which no model can read.
    """
    has_fixed = any(finding.status == "fixed" for finding in report.other_findings)
    return not has_fixed and not (report.verdict == "incomplete" and gaps_are_unreadable)


def pushed_only_by_author(pull: PullRequest, history: Sequence[LedgerEntry]) -> bool:
    """Whether every push up to the head is known, and was the author's. One that was not delivered may be anyone's."""
    pushes = pushes_in(history)
    heads = {push.head for push in pushes}
    return (
        pull.head in heads
        and any(push.before is None for push in pushes)
        and all(push.before in (None, *heads) and _login(push.by) == _login(pull.author) for push in pushes)
    )


def awaits_delivery(pull: PullRequest, config: Config, history: Sequence[LedgerEntry]) -> bool:
    """Whether `skip_authors` names the author, and the delivery that says who pushed this head has yet to come."""
    heads = {push.head for push in pushes_in(history)}
    return is_skipped_author(pull, config) and bool(heads) and pull.head not in heads


def pushes_in(history: Sequence[LedgerEntry]) -> list[Pushed]:
    return [entry.fact for entry in history if isinstance(entry.fact, Pushed)]


def _is_waiting_draft(is_draft: bool, config: Config) -> bool:
    return is_draft and not config.drafts


def is_skipped_author(pull: PullRequest, config: Config) -> bool:
    return _login(pull.author) in map(_login, config.skip_authors)


def _skip_labels(labels: Sequence[str], config: Config) -> list[str]:
    wanted = {label.lower() for label in config.skip_labels}
    return [label for label in labels if label.lower() in wanted]


def _login(name: str) -> str:
    return name.lower().removeprefix("@")


def _decisions(history: Sequence[LedgerEntry]) -> list[Decided]:
    return [entry.fact for entry in history if isinstance(entry.fact, Decided)]
