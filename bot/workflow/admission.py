"""Pure rules for when a pull request gets a run, and when a run holds back instead of reviewing."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import takewhile

from bot.core.config.schema import Config
from bot.core.description import visible_text
from bot.core.ledger.facts import Decided, LedgerEntry, Pushed
from bot.core.runs.run import PullMetadata, Run, SkipReason
from bot.core.value import digest
from bot.core.verdict.report import Problem, Report
from bot.github.values import PullRequest

MOST_LINKED_ISSUES = 5
HOW_TO_ACCEPT = "To merge without the review, a writer can comment `/review accept REASON`; open findings still block."


def seen_of(pull: PullRequest) -> PullMetadata:
    return PullMetadata(
        draft=pull.draft,
        labels=tuple(sorted(pull.labels)),
        description=digest(pull.body.split()),
        title=digest(pull.title.split()),
    )


def is_at(run: Run, pull: PullRequest) -> bool:
    return pull.open and (run.head, run.base_ref, run.stack_base) == (pull.head, pull.base_ref, pull.stack_base)


def last_review(runs: Sequence[Run]) -> Run | None:
    return next((run for run in reversed(runs) if run.request.kind == "review"), None)


def was_head_at(
    moment: datetime | None, runs: Sequence[Run], history: Sequence[LedgerEntry], pull: PullRequest
) -> bool:
    """Whether the present head was already known at this moment, so that someone who wrote then could mean it."""
    reviews = [run for run in runs if run.request.kind == "review"]
    at_head = list(takewhile(lambda run: is_at(run, pull), reversed(reviews)))
    if not at_head:
        return False
    pushes = [(entry.fact.before, entry.fact.head) for entry in history if isinstance(entry.fact, Pushed)]
    is_first_head = len(at_head) == len(reviews) and pushes == [(None, pull.head)]
    # GitHub gives the time of a comment in whole seconds.
    return is_first_head or moment is None or at_head[-1].created < moment.timestamp() + 1


def needs_review(pull: PullRequest, last: Run | None, config: Config | None, paused: bool) -> bool:
    """Whether the pull request differs from what its last run saw in a way that can change the check."""
    if last is None or not is_at(last, pull) or last.stop == "superseded":
        return True
    if last.state not in ("running", "done"):
        return False
    now, config = seen_of(pull), config or Config()
    may_be_held = last.outcome in (None, "draft") and not config.drafts and last.request.by is None
    is_active = not paused and (config.drafts or not pull.draft) and last.outcome not in ("skipped", "capped")
    has_new_words = (last.seen.title, last.seen.description) != (now.title, now.description)
    return (
        ((may_be_held or last.without_model) and last.seen.draft and not now.draft)
        or (last.outcome == "paused" and not paused)
        or bool(_skipping(last.seen.labels, config)) != bool(_skipping(now.labels, config))
        or (is_active and last.stop is None and last.seen.description != now.description)
        # An outsider's words may have swayed the review, so its verdict goes with them, also during a pause.
        or ((is_active or last.reviewed) and last.stop is None and last.by_insider is False and has_new_words)
    )


def is_paused(history: Sequence[LedgerEntry]) -> bool:
    switches = [decision.action for decision in _decisions(history) if decision.action in ("pause", "resume")]
    return switches[-1:] == ["pause"]


def has_acceptance(history: Sequence[LedgerEntry]) -> bool:
    return any(decision.action == "accept" for decision in _decisions(history))


def rounds_used(runs: Sequence[Run], history: Sequence[LedgerEntry]) -> int:
    """Automatic reviews that called the model and did not pass, since the last pass or refill."""
    refills = {decision.subject for decision in _decisions(history) if decision.action == "refill"}
    used = 0
    for run in runs:
        if run.id in refills or run.outcome == "pass" or (run.request.kind == "review" and run.conclusion == "success"):
            used = 0
        elif run.request.kind == "review" and run.request.by is None and run.outcome in ("blocked", "incomplete"):
            used += bool(run.model_calls and run.uses_round)
    return used


def uses_round(report: Report, gaps_are_unreadable: bool) -> bool:
    """Whether a review counts towards `max_rounds`. One that saw a fix is progress, and none could read a binary."""
    has_fixed = any(finding.status == "fixed" for finding in report.other_findings)
    return not has_fixed and not (report.verdict == "incomplete" and gaps_are_unreadable)


def pushed_only_by_author(pull: PullRequest, history: Sequence[LedgerEntry]) -> bool:
    """Whether every push up to the head is known, and was the author's. One that was not delivered may be anyone's."""
    pushes = [entry.fact for entry in history if isinstance(entry.fact, Pushed)]
    heads = {push.head for push in pushes}
    return (
        pull.head in heads
        and any(push.before is None for push in pushes)
        and all(push.before in (None, *heads) and _login(push.by) == _login(pull.author) for push in pushes)
    )


def awaits_delivery(pull: PullRequest, config: Config, history: Sequence[LedgerEntry]) -> bool:
    """Whether `skip_authors` names the author, and the delivery that says who pushed this head has yet to come."""
    heads = {entry.fact.head for entry in history if isinstance(entry.fact, Pushed)}
    return _login(pull.author) in map(_login, config.skip_authors) and bool(heads) and pull.head not in heads


def hold(
    pull: PullRequest, config: Config, history: Sequence[LedgerEntry], *, rounds: int, is_blocked: bool
) -> tuple[SkipReason, Problem] | None:
    """Why an automatic run does not review this head. A skip rule never hides a blocking finding."""
    labels = _skipping(pull.labels, config)
    by_author = _login(pull.author) in map(_login, config.skip_authors) and pushed_only_by_author(pull, history)
    if (labels or by_author) and not is_blocked:
        rule = f"the label `{labels[0]}`" if labels else f"pull requests by `{pull.author}`"
        return "skipped", Problem(text=f"The config skips {rule}.", remedy="Comment `/review` to review it anyway.")
    if pull.draft and not config.drafts:
        remedy = "Mark it ready for review, or comment `/review` to review it now."
        return "draft", Problem(text="This pull request is a draft, so it has not been reviewed.", remedy=remedy)
    if is_paused(history):
        remedy = "Comment `/review resume` to turn them on, or `/review` to review this head."
        return "paused", Problem(text="Automatic reviews are paused, so this head was not reviewed.", remedy=remedy)
    if rounds >= config.max_rounds:
        text = f"This head was not reviewed: {rounds} automatic rounds in a row have ended without a pass."
        remedy = "Someone with write permission can comment `/review` or press Continue, which starts the count afresh."
        return "capped", Problem(text=text, remedy=f"{remedy} {HOW_TO_ACCEPT}")
    return None


def linked_issues(body: str, repository: str, web_url: str) -> list[int]:
    """The issues of this repository that a description says it closes."""
    name = re.escape(repository)
    keyword = r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|implement(?:s|ed)?):?[ \t]{1,5}"
    reference = rf"(?:(?:{name})?#|GH-|{re.escape(web_url)}/{name}/issues/)(\d{{1,9}})\b"
    numbers = re.findall(keyword + reference, visible_text(body), re.IGNORECASE)
    return list(dict.fromkeys(map(int, numbers)))[:MOST_LINKED_ISSUES]


def _skipping(labels: Iterable[str], config: Config) -> list[str]:
    wanted = {label.lower() for label in config.skip_labels}
    return [label for label in labels if label.lower() in wanted]


def _login(name: str) -> str:
    return name.lower().removeprefix("@")


def _decisions(history: Sequence[LedgerEntry]) -> list[Decided]:
    return [entry.fact for entry in history if isinstance(entry.fact, Decided)]
