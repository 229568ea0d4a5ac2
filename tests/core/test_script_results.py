"""What a script's output proves, and the steps of a reproduction."""

import random

import pytest

from bot.core.findings import attempts
from bot.core.findings.finding import Finding
from bot.core.findings.reproduction import MAX_ATTEMPTS, Execution, Script
from bot.core.findings.script_results import result_of, unknown_names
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


def test_unknown_names_are_those_that_an_error_says_are_missing():
    assert "gross" in unknown_names(SCRIPT, "ImportError: cannot import name 'gross' from 'shop'")
    assert "gross" in unknown_names(SCRIPT, "TypeError: shop.gross is not a function")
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
