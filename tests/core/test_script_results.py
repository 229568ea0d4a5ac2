"""What a script's output proves, and the steps of a reproduction."""

import random
import time

import pytest

from bot.core.config.limits import Limits
from bot.core.findings import attempts
from bot.core.findings.finding import Finding
from bot.core.findings.reproduction import MAX_ATTEMPTS, Execution, Script
from bot.core.findings.script_results import result_of, unknown_names
from bot.core.ledger.budget import max_seconds_for
from testkit.scripts import finding

LINE = 'assert gross(10) == 12, "wrong total"'
SCRIPT = Script(
    path="r.py", text=f"from shop import gross\n{LINE}\n", command=("python3", "r.py"), expected="wrong total"
)


@pytest.mark.parametrize(
    ("exit_code", "limit", "output", "result"),
    [
        (0, None, "wrong total", "passed"),
        (1, None, f"    {LINE}\nAssertionError: wrong total", "failed_as_predicted"),
        (1, None, "AssertionError: \x1b[31mwrong\x1b[0m\r\n  total", "failed_as_predicted"),
        (139, None, "wrong total", "failed_as_predicted"),
        (1, None, f"    {LINE}\nTypeError: no", "other"),
        (1, None, f">       {LINE}\nE       TypeError: no", "other"),
        (1, None, f"  2| {LINE}\nTypeError: no", "other"),
        (1, None, "wrong total\nModuleNotFoundError: No module named 'x'", "other"),
        (1, None, "wrong total\nE   ImportError: cannot import name 'x'", "other"),
        (1, None, "wrong total\nError: Cannot find module 'x'", "other"),
        (127, None, "wrong total", "other"),
        (None, "time", "wrong total", "other"),
        (0, "output", "", "other"),
    ],
)
def test_only_the_predicted_failure_counts(exit_code, limit, output, result):
    assert result_of(SCRIPT, exit_code, limit, output) == result


@pytest.mark.parametrize(
    ("expected", "result"),
    [("got user:[REDACTED]@host", "failed_as_predicted"), ("got admin:[REDACTED]", "other"), ("[REDACTED]", "other")],
)
def test_a_value_that_was_redacted_in_the_expected_text_may_be_anything(expected, result):
    assert result_of(SCRIPT.model_copy(update={"expected": expected}), 1, None, "got user:p%40ss@host") == result


def test_unknown_names_are_those_that_an_error_says_are_missing():
    assert "gross" in unknown_names(SCRIPT, "ImportError: cannot import name 'gross' from 'shop'")
    assert "gross" in unknown_names(SCRIPT, "TypeError: shop.gross is not a function")
    assert "gross" in unknown_names(SCRIPT, "shop: error: argument command: invalid choice: 'gross'")
    assert not unknown_names(SCRIPT, f"{LINE}\nValueError: gross must be positive")


@pytest.mark.parametrize("seed", range(20))
def test_no_sequence_of_steps_reproduces_a_finding_without_the_proof(seed):
    choose = random.Random(seed).choice
    claim = Finding(id="f1", **finding("shop.py", 1, "a"))

    def run(commit):
        result = choose(["passed", "failed_as_predicted", "other"])
        return Execution(commit=commit, result=result, exit_code=int(result != "passed"))

    for _ in range(50):
        tried, was_accepted = attempts.start(claim, None, "head", False), False
        while tried.next_step:
            if choose([True, False, False]):
                tried = attempts.start(claim, attempts.interrupt(tried, "Stopped."), "head", choose([True, False]))
            elif tried.next_step == "write":
                tried = attempts.record_script(tried, SCRIPT)
            elif tried.next_step == "run":
                tried = attempts.record_executions(tried, run("base"), run("head"), choose([True, False]))
            else:
                was_accepted = choose([True, False])
                tried = attempts.record_judgement(tried, was_accepted, "So it is.")

        proof = tried.reproduction
        base_allows = proof.base.result == "passed" or (proof.base.result == "other" and proof.code_is_new)
        is_proved = proof.head.result == "failed_as_predicted" and base_allows and was_accepted
        assert proof.status == ("reproduced" if is_proved else "not_reproduced")
        assert 1 <= proof.attempts <= MAX_ATTEMPTS


def test_a_message_on_a_line_of_its_own_counts_where_a_runner_reports_it_in_quotes():
    script = SCRIPT.model_copy(update={"text": "assert.equal(\n  gross(10),\n  12,\n  'wrong total'\n)"})
    assert result_of(script, 1, None, "not ok 1 - gross\n  error: 'wrong total'") == "failed_as_predicted"
    assert result_of(script, 1, None, "TypeError: no\n  4|   'wrong total'") == "other"


def test_blank_lines_take_no_time():
    started = time.process_time()
    script = SCRIPT.model_copy(update={"text": LINE})
    assert result_of(script, 1, None, "\n" * 30_000 + "wrong total") == "failed_as_predicted"
    assert time.process_time() - started < 1


def test_the_stages_calls_leave_time_to_close_the_environment():
    assert max_seconds_for("reproduce", Limits(max_seconds=1200)) <= 1200 - 60
