"""What becomes of a run after each kind of error."""

import pytest
from sqlalchemy.exc import SQLAlchemyError

from bot.core.errors import LimitReached, RunRevoked, SourceError, Unavailable
from bot.core.runs import lifecycle
from bot.core.runs.run import CommentProgress, RunRequest
from bot.github.errors import GitHubRefused, NotFound, RateLimited, WriteLimitReached
from bot.workflow.failures import Abandon, Continue, Fail, RetryJob, Wait, outcome_of, seconds_to_wait
from bot.workflow.lag import LAG_WAITS, ReplicaBehind
from tests.workflow.builders import run

NOW, HOUR = 10_000_000, 3600
DOWN, FORBIDDEN = Unavailable("It is down."), GitHubRefused("Forbidden.", status=403)


def outcome(error, step, **fields):
    return outcome_of(error, step, run(**{"state": "running", **fields}), NOW, max_outage_seconds=HOUR)


@pytest.mark.parametrize(
    ("error", "step", "fields", "expected"),
    [
        (DOWN, "review", {"stalled_since": NOW - HOUR + 1}, Wait),
        (DOWN, "review", {"stalled_since": NOW - HOUR}, Continue),
        (DOWN, "review", {"request": RunRequest(accept="urgent")}, Continue),
        (SourceError("No common history."), "review", {}, Continue),
        (LimitReached("max_seconds", "Too slow."), "review", {}, Continue),
        (FORBIDDEN, "review", {}, Fail),
        (DOWN, "answer", {"parked_since": NOW - 60}, Wait),
        (DOWN, "answer", {"parked_since": NOW - 120}, Continue),
        (SourceError("Gone."), "answer", {}, Continue),
        (FORBIDDEN, "answer", {}, Fail),
        (DOWN, "comments", {}, Wait),
        (DOWN, "comments", {"comments": CommentProgress(outages=1)}, Continue),
        (WriteLimitReached(5), "comments", {"comments": CommentProgress(outages=1)}, Wait),
        (RateLimited(5), "comments", {"comments": CommentProgress(outages=1)}, Wait),
        (FORBIDDEN, "comments", {}, Continue),
        (DOWN, "other", {"parked_since": NOW - 13 * 24 * HOUR}, Wait),
        (DOWN, "other", {"parked_since": NOW - 15 * 24 * HOUR}, Abandon),
        (GitHubRefused("Bad key.", status=401), "other", {}, Wait),
        (NotFound("Gone."), "other", {}, Wait),
        (NotFound("Gone."), "other", {"lag_waits": len(LAG_WAITS)}, Fail),
        (KeyError("x"), "other", {}, Fail),
        (KeyError("x"), "other", {"stop": "cancelled"}, Fail),
        (KeyError("x"), "other", {"state": "done"}, RetryJob),
        (SQLAlchemyError(), "other", {}, RetryJob),
        (RunRevoked(), "other", {}, RetryJob),
        (DOWN, "closing", {}, Wait),
        (FORBIDDEN, "closing", {}, Abandon),
        (KeyError("x"), "closing", {}, RetryJob),
    ],
)
def test_each_error_has_its_outcome(error, step, fields, expected):
    assert type(outcome(error, step, **fields)) is expected


def test_a_provider_that_is_down_is_waited_for_in_sight_and_no_longer_than_the_limit():
    wait = outcome(Unavailable("It is down.", retry_after=2 * HOUR), "review", stalled_since=NOW - 600)
    assert (wait.is_shown, wait.record, wait.error.retry_after) == (True, lifecycle.StartOutageClock(), HOUR - 600)


def test_the_time_in_which_github_is_down_does_not_count_against_the_provider():
    assert outcome(DOWN, "reading_pull").record == lifecycle.ResetOutageClock()


def test_an_internal_error_names_its_type_and_the_run_but_never_its_text():
    problem = outcome(KeyError("a secret"), "other").problem
    assert "KeyError" in problem.text and "`run`" in problem.remedy and "secret" not in problem.model_dump_json()


def test_waits_grow_up_to_a_ceiling_and_are_never_shorter_than_asked():
    assert [seconds_to_wait(DOWN, tries, None, 1) for tries in (0, 3, 5000)] == pytest.approx([2, 16, 300], rel=0.2)
    assert seconds_to_wait(RateLimited(900), 0, None, 1) == 900
    assert seconds_to_wait(ReplicaBehind(), 0, None, 1) == LAG_WAITS[0]
