"""Whose code may run in the sandbox."""

from datetime import UTC, datetime

import pytest

from bot.core.config.effective import combine
from bot.core.config.owner import OwnerPolicy
from bot.core.config.schema import Config
from bot.workflow import consent
from tests.workflow.builders import decided, pull, pushed, run

ASKS = Config(reproduce=True, trusted_bots=("renovate",))
OUTSIDE_CODE = {
    "an outsider's fork": (pull(from_fork=True), False, []),
    "a writer's fork": (pull(from_fork=True), True, []),
    "an outsider's pull request between two branches": (pull(), False, []),
    "a bot's branch": (pull(author="other[bot]", author_is_bot=True), True, []),
    "a trusted bot's fork": (pull(author="renovate[bot]", author_is_bot=True, from_fork=True), False, []),
    "a bot's push to a writer's branch": (pull(), True, [pushed("z", "a", by="other[bot]")]),
}


def decide(of=None, config=ASKS, history=(), is_listed=True, by_insider=True):
    return consent.decide(of or pull(), config, history, is_listed=is_listed, by_insider=by_insider)


@pytest.mark.parametrize(("asks", "is_listed"), [(False, False), (False, True), (True, False)])
def test_nothing_runs_unless_both_ask_and_the_reason_names_who_does_not(asks, is_listed):
    result = decide(config=Config(reproduce=asks), history=[decided("allow_scripts", "a")], is_listed=is_listed)
    assert result.state == "off"
    assert ("diffproof.yml" in result.reason, "DIFFPROOF_REPRODUCE" in result.reason) == (not asks, not is_listed)


def test_the_teams_own_code_needs_no_approval():
    assert decide().state == "given"
    assert decide(pull(author="renovate[bot]", author_is_bot=True)).state == "given"
    assert decide(history=[pushed("z", "a", by="renovate[bot]")]).state == "given"
    assert decide(history=[pushed("y", "z", by="other[bot]"), pushed("z", "a")]).state == "given"


@pytest.mark.parametrize(("of", "by_insider", "history"), OUTSIDE_CODE.values(), ids=OUTSIDE_CODE)
def test_other_code_needs_an_approval_of_its_very_head(of, by_insider, history):
    others = [*history, decided("allow_scripts", "z"), decided("review", "a"), decided("accept", "a")]
    waiting = decide(of, history=others, by_insider=by_insider)
    assert (waiting.state, "`/review reproduce`" in waiting.reason) == ("needs_approval", True)
    assert decide(of, history=[*history, decided("allow_scripts", "a")], by_insider=by_insider).state == "given"


def test_the_reason_names_the_policy_where_the_repository_cannot_help():
    locked = OwnerPolicy(config=Config(locked=("reproduce",)))
    assert "locks `reproduce`" in decide(config=combine(ASKS, locked)).reason
    private = OwnerPolicy(config=Config(reproduce={"setup": "make"}))
    assert decide(config=combine(Config(), private, hides_policy=True)).reason == consent.HIDDEN_SETUP


@pytest.mark.parametrize(
    ("pushed_at", "scheduled_at", "could_see"),
    [
        pytest.param(99, 100.5, True, id="in the second before"),
        pytest.param(100, 100.5, False, id="in the same second"),
        pytest.param(105, 90, False, id="later, while our clock is behind"),
        pytest.param(0, 105, False, id="later, with no time from GitHub"),
    ],
)
def test_a_comment_approves_only_a_head_that_was_pushed_before_it(pushed_at, scheduled_at, could_see):
    runs = [run(pull(head="z")), run(pull_updated=pushed_at, created=scheduled_at), run(pull_updated=200, created=200)]
    history, written = [pushed(None, "z"), pushed("z", "a")], datetime.fromtimestamp(100, UTC)
    assert consent.could_have_seen_head(written, runs, history, pull()) is could_see


def test_the_first_head_was_there_for_every_comment_and_a_head_without_a_run_for_none():
    runs, history, written = [run(pull_updated=200, created=200)], [pushed(None, "a")], datetime.fromtimestamp(100, UTC)
    assert consent.could_have_seen_head(written, runs, history, pull())
    assert not consent.could_have_seen_head(written, runs, history, pull(head="b"))
