"""The pure rules for when a pull request gets a run, and whether that run reviews."""

import pytest

from bot.core.config.schema import Config
from bot.core.runs.run import RunRequest
from bot.workflow.admission import admit, needs_new_run, rounds_used
from tests.workflow.builders import decided, pull, pushed, run

SKIPPING = Config(skip_labels=("No-Review",), skip_authors=("@Renovate",), max_rounds=2)
DRAFT, LABELLED = pull(draft=True), pull(labels=("no-review",))


def decision(of=None, history=(), request=None, config=SKIPPING, rounds=0, is_blocked=False):
    admitted = admit(request or RunRequest(), of or pull(), config, history, rounds=rounds, is_blocked=is_blocked)
    return admitted.action, admitted.skip and admitted.skip.reason


@pytest.mark.parametrize(
    ("situation", "reason"),
    [
        ({"of": DRAFT}, "draft"),
        ({"of": LABELLED}, "skipped"),
        ({"history": [decided("resume"), decided("pause")]}, "paused"),
        ({"rounds": 2}, "capped"),
        ({"of": pull(author="renovate"), "history": [pushed(None, "a", by="renovate")]}, "skipped"),
    ],
)
def test_only_an_automatic_run_is_skipped(situation, reason):
    assert decision(**situation) == ("skip", reason)
    assert decision(**situation, request=RunRequest(by="alice")) == ("review", None)


@pytest.mark.parametrize(
    "situation",
    [
        {},
        {"of": DRAFT, "config": Config(drafts=True)},
        {"history": [decided("pause"), decided("resume")]},
        {"rounds": 1},
        # A skipped check passes, so it must not hide a finding, someone else's push, or a push that we did not hear of.
        {"of": LABELLED, "is_blocked": True},
        {"of": pull(author="renovate"), "history": [pushed(None, "z", by="renovate"), pushed("z", "a", by="mallory")]},
        {"of": pull(author="renovate"), "history": [pushed(None, "y", by="renovate"), pushed("z", "a", by="renovate")]},
    ],
)
def test_an_automatic_run_reviews(situation):
    assert decision(**situation) == ("review", None)


def test_an_acceptance_has_the_gaps_worked_out_with_no_model():
    assert decision(request=RunRequest(by="alice", accept="urgent")) == ("find_gaps", None)
    assert decision(DRAFT, [decided("accept")]) == ("find_gaps", "draft")
    assert decision(LABELLED, [decided("accept")]) == ("skip", "skipped")


@pytest.mark.parametrize(
    ("now", "last", "paused", "expected"),
    [
        (pull(), None, False, True),
        (pull(), run(), False, False),
        (pull(head="b"), run(), True, True),
        (pull(base_ref="release"), run(), False, True),
        (pull(stack_base="main"), run(), False, True),
        (pull(), run(stop="superseded"), False, True),
        (pull(), run(DRAFT, outcome="draft", reviewed=False), False, True),
        (pull(), run(DRAFT, request=RunRequest(by="alice")), False, False),
        (pull(), run(outcome="paused", reviewed=False), False, True),
        (pull(), run(outcome="paused", reviewed=False), True, False),
        (LABELLED, run(), False, True),
        (pull(labels=("bug",)), run(), False, False),
        (pull(body="Something else."), run(), False, True),
        (pull(body="It  was\nsubtracted."), run(), False, False),
        (pull(body="Something else."), run(), True, False),
        (pull(body="Something else."), run(state="queued", outcome=None), False, False),
        (pull(body="Something else."), run(stop="cancelled", outcome="cancelled"), False, False),
        (pull(title="Something else"), run(), False, False),
        (pull(title="Something else"), run(by_insider=False), True, True),
    ],
)
def test_a_new_run_is_needed_only_if_the_check_could_change(now, last, paused, expected):
    assert needs_new_run(now, last, SKIPPING, paused) is expected


def test_rounds_count_automatic_reviews_that_called_the_model_since_the_last_pass_or_refill():
    blocked = run(outcome="blocked", model_calls=1)
    free = [
        run(outcome="blocked"),
        run(outcome="blocked", model_calls=1, uses_round=False),
        run(outcome="blocked", model_calls=1, request=RunRequest(by="alice")),
    ]
    assert rounds_used([blocked, *free, blocked], []) == 2
    assert rounds_used([blocked, run(), blocked], []) == 1
    assert rounds_used([blocked, run(id="asked", outcome="blocked"), blocked], [decided("refill", "asked")]) == 1
