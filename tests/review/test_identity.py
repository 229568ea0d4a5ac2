"""Whole reviews in which two claims must stay apart, or merge. `tests/core/test_identity.py` has the rules alone."""

import pytest

from testkit.model import call
from testkit.scripts import finding, record, verdicts
from tests.review.project import statuses

pytestmark = pytest.mark.slow

LINE = "row = db.run('SELECT * FROM t WHERE n = ' + name)[0]"
INDEX_ERROR = {"title": "IndexError when no row matches"}
INJECTION = {"title": "SQL injection through name"}
SIGN = {
    "title": "税率の符号が逆",
    "trigger": "商品を含む注文で合計を計算する。",
    "impact": "請求額が本来より少なくなる。",
}
SIGN_AGAIN = {
    "title": "税の符号が逆になっている",
    "trigger": "注文の合計を計算したとき。",
    "impact": "請求額が少なくなります。",
}
ROUNDING = {"title": "端数が失われる", "trigger": "金額に小数がある場合。", "impact": "帳簿の残高がずれる。"}


@pytest.fixture
def query(project):
    project.change({"a.py": "import db\n"}, {"a.py": f"import db\n{LINE}\n"})
    return project


def claiming(words, judge=lambda title: "supported", **more):
    """Returns a script that reports one finding on LINE, and gives each candidate the verdict of `judge`."""

    def script(seen):
        if not seen.candidates:
            return record(seen, [finding("a.py", 2, LINE, **words)])
        rulings = [{"id": name, "verdict": judge(each.text), "reason": "So."} for name, each in seen.candidates.items()]
        return call("record_verdicts", {"verdicts": [ruling | more for ruling in rulings]})

    return script


def refuting(words):
    return lambda text: "refuted" if words["title"] in text else "supported"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (INDEX_ERROR, INJECTION),
        ({"title": "Missing bounds check on row"}, {"title": "Missing access check on row"}),
        (SIGN, ROUNDING),
    ],
)
async def test_a_second_claim_on_a_line_outlives_the_refutation_of_the_first(query, first, second):
    query.model.script = claiming(first)
    (before,) = (await query.review()).findings
    query.model.script = claiming(second, refuting(first))
    report = await query.review(full=True)
    assert [(each.title, each.id != before.id) for each in report.findings] == [(second["title"], True)]


async def test_a_claim_from_the_second_look_outlives_the_refutation_of_the_first(query):
    query.rebase_onto({".github/diffproof.yml": "effort: thorough"})

    def script(seen):
        words = INJECTION if "second look" in seen.system else INDEX_ERROR
        return claiming(words, refuting(INDEX_ERROR))(seen)

    query.model.script = script
    assert [each.title for each in (await query.review()).findings] == [INJECTION["title"]]


async def test_a_claim_that_is_reused_from_another_branch_does_not_take_the_id_of_ours(query):
    query.model.script = claiming(INDEX_ERROR)
    await query.review()
    query.repo.git("switch", "--quiet", "--create", "other")
    query.model.script = claiming(INJECTION)
    await query.review(full=True)
    query.repo.git("switch", "--quiet", "feature")
    assert {each.title for each in (await query.review()).findings} == {INDEX_ERROR["title"], INJECTION["title"]}


@pytest.mark.parametrize(("more", "expected"), [({}, ["open", "duplicate"]), ({"distinct": True}, ["open", "open"])])
async def test_other_words_without_spaces_are_one_fault_unless_verify_tells_them_apart(query, more, expected):
    query.model.script = claiming(SIGN)
    await query.review()
    query.model.script = claiming(SIGN_AGAIN, **more)
    assert statuses(await query.review(full=True)) == expected


async def test_a_refuted_claim_that_comes_with_new_evidence_is_verified_again(query):
    query.rebase_onto({".github/diffproof.yml": "effort: thorough"})
    query.model.script = claiming(INJECTION, refuting(INJECTION))
    assert (await query.review()).verdict == "pass"
    query.repo.commit({"view.py": "handle(request)\n"})
    claim = finding("a.py", 2, LINE, evidence=[{"path": "view.py", "quote": "handle(request)"}], **INJECTION)
    query.model.script = lambda seen: verdicts(seen) if seen.candidates else record(seen, [claim])
    assert (await query.review()).verdict == "blocked"


@pytest.mark.parametrize("path", ["a.py", "b.py"])
async def test_a_misquoted_claim_does_not_merge_with_a_namesake_when_both_are_reused(project, path):
    project.change({}, {"a.py": "x = pay(1)\ny = show(2)\n", "b.py": "y = show(2)\n"})
    claims = [finding("a.py", 1, "x = pay(1)"), finding(path, 2, "y = show(two)")]
    project.model.script = lambda seen: (
        verdicts(seen, "refuted") if seen.candidates else record(seen, claims if len(seen.turns) == 1 else [])
    )
    assert [(await project.review()).verdict for _ in range(2)] == ["incomplete", "incomplete"]
