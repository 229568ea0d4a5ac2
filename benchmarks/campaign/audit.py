"""Judges the campaign by what GitHub and the model's provider saw. It never reads the database."""

import re
from collections import Counter

from benchmarks.campaign.stories import DAILY_BYTES, LOW_BUDGET_CALLS, MAX_CALLS

KINDS = ("lost reviews", "duplicate comments", "checks left open", "budget overruns", "false passes", "wrong checks")
# The causes for which a review may end unfinished here, provided that its check names them.
_ALLOWED_CAUSES = re.compile(
    r"does not allow another call|the worker crashed \d+ times|The model \S+ (is|did not|dropped)"
)


def violations(stories, model_calls):
    """Returns each broken promise, as a kind from `KINDS` and a description."""
    calls, days = Counter(tag for tag, _, _ in model_calls), Counter()
    installations = {story.tag: story.repo.owner for story in stories}
    for tag, day, size in model_calls:
        days[installations[tag], day] += size
    found = [("budget overruns", f"{who} sent {size} bytes") for (who, _), size in days.items() if size > DAILY_BYTES]
    for story in stories:
        faults = (*_check_violations(story), *_comment_violations(story), *_budget_violations(story, calls[story.tag]))
        label = f"{story.tag} ({story.repo.full_name} #{story.pull.number})"
        found += [(kind, f"{label}: {text}") for kind, text in faults]
    return found


def checks_of(story):
    return [check for check in story.repo.check_runs if check["head_sha"] in story.bugs_at]


def _latest_check(story, head):
    return next((check for check in reversed(checks_of(story)) if check["head_sha"] == head), None)


def _check_violations(story):
    for check in checks_of(story):
        if check["status"] != "completed":
            yield "checks left open", f"check {check['external_id']} is {check['status']}"
        if check["conclusion"] == "success" and story.bugs_at[check["head_sha"]] - story.dismissed:
            yield "false passes", f"check {check['external_id']} passed a faulty head"
    check = _latest_check(story, story.pull.head)
    if check is None or check["conclusion"] in (None, "cancelled"):
        yield "lost reviews", "its head has no verdict"
        return
    expected = "failure" if story.bugs_at[story.pull.head] - story.dismissed else "success"
    conclusion, output = check["conclusion"], check["output"]
    has_allowed_cause = conclusion != "success" and _ALLOWED_CAUSES.search(output["summary"])
    looks_unfinished = output["title"].startswith(("Reviewing", "Queued", "Waiting"))
    if (conclusion != expected and not has_allowed_cause) or looks_unfinished:
        yield "wrong checks", f"check {check['external_id']} is {conclusion}, not {expected}: {output['summary']}"
    elif not has_allowed_cause:
        for path in story.bugs_at[story.pull.head] - {comment["path"] for comment in story.pull.review.published}:
            yield "lost reviews", f"the fault in {path} has no comment"


def _comment_violations(story):
    bodies = [comment["body"] for comment in story.pull.conversation if comment["user"]["type"] == "Bot"]
    for what, times in Counter([*bodies, *(comment["path"] for comment in story.pull.review.published)]).items():
        if times > 1:
            yield "duplicate comments", f"{what[-80:]!r} came {times} times"
    if sum("on the first line of a comment" in body for body in bodies) < story.asked_for_help:
        yield "lost reviews", "a command has no answer"


def _budget_violations(story, calls):
    runs = len({check["external_id"] for check in checks_of(story)})
    if calls > (LOW_BUDGET_CALLS if story.thrifty else MAX_CALLS * runs):
        yield "budget overruns", f"{calls} model calls in {runs} runs"
