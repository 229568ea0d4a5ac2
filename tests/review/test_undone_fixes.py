"""A finding comes back with its fault, also where the fault or its fix lies outside the finding's scope."""

import re
import sqlite3
from contextlib import closing

import pytest

from testkit.scripts import finding, module, record, verdicts

pytestmark = pytest.mark.slow

PAY = "def pay(order):\n    amount = order.total\n    charge(amount)\n    return amount\n"
PAYS_TWICE = PAY.replace("    charge(amount)\n", "    charge_with_retry(amount)\n    charge(amount)\n")
SETTINGS = "[app]\nname = shop\nport = 80\n"


def finds_the_double_charge(**fields):
    """A model that reports it on the line that did not change."""

    def script(seen):
        if seen.stage == "verdicts":
            return verdicts(seen, "fixed" if "rewritten or removed" in seen.text else "supported")
        is_shown = any("4       charge(amount)" in scope.text for scope in seen.scopes.values())
        return record(seen, [finding("pay.py", 4, "    charge(amount)", **fields)] if is_shown else [])

    return script


def finds_the_public_page(closing_verdict):
    """A model for which the page is public unless it is shown a change that closes it."""

    def script(seen):
        shown = "\n".join(scope.text for scope in seen.scopes.values()) or seen.text
        is_fixed = re.search(r"- public = yes|\+ public = no", shown)
        if seen.stage == "verdicts":
            return verdicts(seen, closing_verdict if is_fixed else "supported")
        if is_fixed:
            return record(seen, maybe_fixed=re.findall(r'<saved id="(\w+)"', seen.text))
        return record(seen, [finding("a.py", 1, "serve_admin()", title="Admin page is public")])

    return script


@pytest.mark.parametrize("on_another_branch", [False, True])
async def test_undoing_a_fix_brings_back_a_finding_outside_the_scopes(project, on_another_branch):
    project.model.script = finds_the_double_charge()
    project.change({"pay.py": PAY}, {"pay.py": PAYS_TWICE, "other.py": "colour = 1\n"})
    assert (await project.review()).verdict == "blocked"
    project.repo.commit({"pay.py": PAYS_TWICE.replace("    charge(amount)\n", "")})
    assert (await project.review()).verdict == "pass"
    if on_another_branch:
        project.repo.git("switch", "--quiet", "--create", "again")
    project.repo.commit({"pay.py": PAYS_TWICE})
    assert (await project.review()).verdict == "blocked"


async def test_a_finding_outside_the_scopes_is_verified_again_when_its_evidence_changes(project):
    evidence = [{"path": "app.ini", "start": 1, "end": 1, "quote": "retries = 3"}]
    project.model.script = finds_the_double_charge(evidence=evidence)
    project.change({"pay.py": PAY}, {"pay.py": PAYS_TWICE, "app.ini": "retries = 3\n"})
    assert (await project.review()).verdict == "blocked"
    project.repo.git("switch", "--quiet", "--create", "again")
    project.repo.commit({"app.ini": "retries = 4\n"})
    project.model.script = finds_the_double_charge()
    assert (await project.review()).verdict == "blocked"


async def test_unfinished_runs_do_not_separate_a_result_from_its_findings(project):
    project.model.script = finds_the_double_charge()
    project.change({"pay.py": PAY}, {"pay.py": PAYS_TWICE})
    assert (await project.review()).verdict == "blocked"
    project.model.script = lambda seen: record(seen, completed=[]) if seen.scopes else verdicts(seen)
    for _ in range(4):
        await project.review(full=True)
    project.repo.git("switch", "--quiet", "--create", "again")
    assert (await project.review()).verdict == "blocked"


async def test_a_result_whose_findings_were_pruned_is_not_reused(project):
    project.model.script = finds_the_double_charge()
    project.change({"pay.py": PAY}, {"pay.py": PAYS_TWICE})
    await project.review()
    project.repo.git("switch", "--quiet", "--create", "second")
    assert (await project.review()).verdict == "blocked"
    assert project.stages == []
    with closing(sqlite3.connect(project.settings["data_dir"] / "ledger.sqlite")) as database, database:
        database.execute("DELETE FROM facts WHERE run = (SELECT id FROM runs ORDER BY seq LIMIT 1)")
    project.repo.git("switch", "--quiet", "--create", "third")
    assert (await project.review()).verdict == "blocked"
    assert "review" in project.stages


@pytest.mark.parametrize(
    ("faulty", "fixed", "closing_verdict"), [("public = yes\n", "", "fixed"), ("", "public = no\n", "refuted")]
)
@pytest.mark.parametrize("also_added", ["", "debug = no\n"])
async def test_a_closing_verdict_goes_with_the_push_that_earned_it(project, faulty, fixed, closing_verdict, also_added):
    renamed = SETTINGS.replace("shop", "store")
    project.model.script = finds_the_public_page(closing_verdict)
    project.change({"app.ini": SETTINGS + faulty}, {"a.py": "serve_admin()\n", "app.ini": renamed + faulty})
    assert (await project.review()).verdict == "blocked"
    project.repo.commit({"app.ini": renamed + fixed})
    assert (await project.review()).verdict == "pass"
    project.repo.commit({"app.ini": renamed + faulty + also_added})
    assert (await project.review()).verdict == "blocked"


def needs_to_see_the_setting(seen):
    """A model for which the page is public unless the request shows the line that closes it."""
    is_closed = "+ public = no" in seen.text
    if seen.stage == "verdicts":
        was_confirmed = any("earlier" in candidate.attributes for candidate in seen.candidates.values())
        closing_verdict = "fixed" if was_confirmed else "refuted"
        return verdicts(seen, closing_verdict if is_closed else "supported")
    if is_closed:
        return record(seen, maybe_fixed=re.findall(r'<saved id="(\w+)"', seen.text))
    call = re.search(r"^1 \+ (serve_admin.*)$", seen.text, re.MULTILINE)
    return record(seen, [finding("a.py", 1, call[1], title="Admin page is public")] if call else [])


@pytest.mark.parametrize("others", [{}, {"m.py": module("m", 16)}], ids=["small", "large"])
async def test_undoing_a_fix_counts_though_the_fixing_push_also_rewrote_the_line(project, others):
    renamed = SETTINGS.replace("shop", "store")
    project.model.script = needs_to_see_the_setting
    project.change({"app.ini": SETTINGS}, {"a.py": "serve_admin()\n", "app.ini": renamed} | others)
    assert (await project.review()).verdict == "blocked"
    project.repo.commit({"a.py": "serve_admin()  # internal\n", "app.ini": renamed + "public = no\n"})
    assert (await project.review()).verdict == "pass"
    project.repo.commit({"notes.md": "Nothing to do with it.\n"})
    assert (await project.review()).verdict == "pass"
    project.repo.commit({"app.ini": renamed})
    assert (await project.review()).verdict == "blocked"


@pytest.mark.parametrize("asked", [{"description": "Adds the admin page."}, {"full": True}], ids=["edit", "full"])
async def test_a_fixed_finding_is_judged_again_beside_its_fix(project, asked):
    renamed = SETTINGS.replace("shop", "store")
    project.model.script = needs_to_see_the_setting
    project.change({"app.ini": SETTINGS}, {"a.py": "serve_admin()\n", "app.ini": renamed})
    assert (await project.review()).verdict == "blocked"
    project.repo.commit({"app.ini": renamed + "public = no\n"})
    assert (await project.review()).verdict == "pass"
    assert (await project.review(**asked)).verdict == "pass"
    project.repo.commit({"app.ini": renamed})
    assert (await project.review(description=asked.get("description", ""))).verdict == "blocked"


async def test_a_later_review_of_half_a_change_does_not_hide_the_finding_of_the_whole(project):
    def script(seen):
        if seen.stage == "verdicts":
            return verdicts(seen)
        sees_both = "serve_admin()" in seen.text and "public = yes" in seen.text
        return record(seen, [finding("a.py", 1, "serve_admin()", title="Admin page is public")] if sees_both else [])

    project.model.script = script
    project.change({"README.md": "x\n"}, {"a.py": "serve_admin()\n", "app.ini": "public = yes\n"})
    assert (await project.review()).verdict == "blocked"
    # After many reviews of the half, the result for the whole is no longer in the cache.
    for branch, reviews in (("soon", 1), ("late", 5)):
        project.repo.git("switch", "--quiet", "--create", f"half-{branch}", "main")
        project.repo.commit({"a.py": "serve_admin()\n"})
        for _ in range(reviews):
            assert (await project.review(full=True)).verdict == "pass"
        project.repo.git("switch", "--quiet", "--create", branch, "feature")
        assert (await project.review()).verdict == "blocked"


async def test_a_new_call_from_the_base_counts_though_it_reads_like_an_old_one(project):
    def script(seen):
        if seen.stage == "verdicts":
            return verdicts(seen)
        return record(seen, [finding("lib.py", 2, "    return send(amount)")] if "amount = None" in seen.text else [])

    library = "def charge(amount):\n    return send(amount or 0)\n"
    shop = "from lib import charge\n\n\ndef buy(amount):\n    charge(amount)\n"
    shop += "".join(f"\n\nK{n} = {n}\n" for n in range(20)) + "\n\ndef trial():\n    amount = None\n    return amount\n"
    project.model.script = script
    project.change({"lib.py": library, "shop.py": shop}, {"lib.py": library.replace(" or 0", "")})
    assert (await project.review()).verdict == "pass"
    project.rebase_onto({"shop.py": shop.replace("= None\n", "= None\n    charge(amount)\n")})
    assert (await project.review()).verdict == "blocked"
