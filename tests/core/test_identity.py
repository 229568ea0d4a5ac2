"""The rules for when two findings are the same fault."""

import pytest

from bot.core.findings import identity
from bot.core.findings.finding import NO_SUCH_FILE
from tests.core.findings import ROUNDING, finding

REWORDED = {"title": "The total has the tax subtracted, not added"}
MISQUOTED = {"unlocatable": "the quote is not in that file"}
REWRITTEN = {"original_quote": "return amount - TAX"}
LINES_GONE = REWRITTEN | {"start": 0, "end": 0, "quote": ""}
ELSEWHERE = {"start": 40, "end": 40}
SIGN = {"title": "税率の符号が逆", "trigger": "注文で合計を計算する。", "impact": "請求額が本来より少なくなる。"}
SIGN_AGAIN = {
    "title": "税の符号が逆になっている",
    "trigger": "注文の合計を計算したとき。",
    "impact": "請求額が少なくなります。",
}
BALANCE = {"title": "端数が失われる", "trigger": "金額に小数がある場合。", "impact": "帳簿の残高がずれる。"}


def test_an_id_depends_on_the_code_and_not_on_line_numbers_wording_or_white_space():
    first = identity.new_id(finding(), ())
    assert first == identity.new_id(finding(quote="  return amount  * (1 - TAX)", **ELSEWHERE, **ROUNDING), ())
    for other_code in ({"path": "till.py"}, {"side": "old"}, {"quote": "return 0"}, {"before": ("def f():",)}):
        assert identity.new_id(finding(**other_code), ()) != first


def test_an_id_that_is_taken_is_not_given_again():
    taken = set()
    for _ in range(20):
        taken.add(identity.new_id(finding(), taken))
    assert len(taken) == 20


@pytest.mark.parametrize(
    ("one", "other", "is_same", "resembles"),
    [
        ({}, {}, True, True),
        ({}, {"title": "TAX is subtracted from the total."}, True, True),
        ({}, REWORDED, False, True),
        ({}, ROUNDING, False, False),
        ({"title": "Missing bounds check on row"}, {"title": "Missing access check on row"}, False, True),
        (SIGN, SIGN_AGAIN, False, True),
        (SIGN, BALANCE, False, False),
    ],
)
def test_claims_are_the_same_only_if_their_titles_agree(one, other, is_same, resembles):
    for pair in ((finding(**one), finding(**other)), (finding(**other), finding(**one))):
        assert (identity.is_same_claim(*pair), identity.resembles(*pair)) == (is_same, resembles)


@pytest.mark.parametrize(
    ("new", "old", "matches"),
    [
        ({}, {}, True),
        ({}, {"start": 7, "end": 9}, True),
        ({}, ELSEWHERE, False),
        ({}, {"side": "old"}, False),
        ({}, REWORDED, False),
        ({}, {"origin": "secret"}, False),
        ({}, MISQUOTED | ELSEWHERE, True),
        ({}, MISQUOTED | {"title": identity.UNTITLED}, True),
        ({}, MISQUOTED | {"path": "till.py"}, False),
        ({}, {"unlocatable": f"{NO_SUCH_FILE} on the new side", "path": "till.py"}, True),
        (MISQUOTED, {}, True),
        (MISQUOTED | {"severity": "critical"}, {}, False),
        ({}, LINES_GONE, True),
        ({"severity": "low"}, REWRITTEN, False),
    ],
)
def test_which_known_finding_a_claim_says_again(new, old, matches):
    known = finding(**old)
    assert identity.find_same_fault(finding(**new), [known]) == (known if matches else None)


@pytest.mark.parametrize(
    ("new", "old", "supersedes"),
    [
        ({}, {}, False),
        ({"severity": "critical"}, {}, True),
        ({"severity": "low"}, {}, False),
        ({"severity": "low"}, MISQUOTED, True),
        (MISQUOTED | {"severity": "critical"}, {}, False),
        (MISQUOTED | {"severity": "critical"}, MISQUOTED, True),
        ({}, REWRITTEN, True),
        ({"severity": "low"}, REWRITTEN, False),
    ],
)
def test_a_restatement_never_makes_a_located_finding_less_severe(new, old, supersedes):
    assert identity.supersedes(finding(**new), finding(**old)) is supersedes


@pytest.mark.parametrize(("new", "is_likely"), [(REWORDED, True), (REWORDED | ELSEWHERE, False), (ROUNDING, False)])
def test_other_words_on_the_same_lines_are_a_likely_duplicate(new, is_likely):
    assert identity.find_likely_original(finding(**new), [finding()]) == (finding() if is_likely else None)


def test_a_fault_returns_with_the_code_that_it_was_first_found_on():
    fixed = finding(quote="return amount * (1 + TAX)", original_quote=finding().quote)
    assert identity.find_returning_fault(finding(**ELSEWHERE), [fixed]) == fixed
    assert identity.find_returning_fault(finding(**ROUNDING), [fixed]) is None
    assert identity.find_returning_fault(finding(quote="return 0"), [fixed]) is None


@pytest.mark.parametrize(
    ("other", "is_covered"),
    [
        ({}, True),
        ({"severity": "low"}, True),
        ({"severity": "critical"}, False),
        ({"id": "b"}, False),
        (ROUNDING, False),
    ],
)
def test_a_decision_covers_the_same_claim_in_another_pull_request(other, is_covered):
    assert identity.is_covered_by(finding(**other), decided=finding()) is is_covered


def test_findings_are_grouped_if_they_are_worded_alike_or_share_lines():
    findings = {
        "first": finding(),
        "unrelated": finding(path="till.py", **BALANCE),
        "alike": finding(path="invoice.py", **REWORDED),
        "same lines": finding(**ROUNDING),
    }
    assert identity.group_by_resemblance(findings) == [["first", "alike", "same lines"], ["unrelated"]]
