"""The reproduce stage, with real scripts in the real sandbox."""

import asyncio
import time

import pytest

from bot.review import script_runner
from testkit.model import call, error, stall
from testkit.sandbox import needs_sandbox
from testkit.scripts import BUGGY_SHOP, SHOP, TAX_SCRIPT, marked_findings, record, reproduction, reviewer, verdicts

pytestmark = [pytest.mark.slow, needs_sandbox]

CONFIG = ".github/diffproof.yml"
BASE = {"shop.py": SHOP, CONFIG: "reproduce:\n  setup: 'true'\n"}
PROOF = TAX_SCRIPT.format(path="shop.py")
EDITED = BUGGY_SHOP.replace("amount * (1 - TAX)", "(1 - TAX) * amount")


def judges_script(seen):
    return seen.stage == "verdicts" and "its output on the base" in seen.opening


def model(*scripts, verdict=None, judgement="supported", **fields):
    """Answers with these reproductions in turn, and repeats the last."""
    waiting = list(scripts)

    def answer(seen):
        if seen.stage == "reproduction" and waiting:
            return waiting.pop(0) if len(waiting) > 1 else waiting[0]
        if judges_script(seen):
            return verdicts(seen, judgement)
        if seen.stage == "verdicts" and verdict:
            return verdicts(seen, **verdict)
        return reviewer(seen, **fields)

    return answer


@pytest.fixture
def shop(project):
    project.change(BASE, {"shop.py": BUGGY_SHOP})
    return project


async def test_a_script_that_passes_on_the_base_and_fails_on_the_head_reproduces_a_finding(shop):
    report = await shop.review(reproduce=True)

    proof = report.findings[0].reproduction
    assert (proof.status, proof.attempts, proof.script.text) == ("reproduced", 1, PROOF)
    assert (proof.base.exit_code, proof.head.exit_code, proof.code_is_new) == (0, 1, False)
    assert "tax is not added: 8.0" in proof.head.output
    assert shop.stages == ["review", "verdicts", "reproduction", "verdicts"]
    (candidate,) = shop.requests[-1].candidates.values()
    assert PROOF in candidate.text
    assert "tax is not added: 8.0" in candidate.text
    assert report.diagnostics.stages["reproduce"].model_calls == 2

    again = await shop.review(reproduce=True)
    assert (shop.stages, again.findings[0].reproduction) == ([], proof)


async def test_a_quoted_line_of_the_script_is_no_failure_even_if_it_is_redacted(project):
    project.change({**BASE, "settings.py": 'PASSWORD = "hunter2secret"\n'}, {"shop.py": BUGGY_SHOP})
    script = "if 'BUG' in open('shop.py').read():\n    assert int(None, 'hunter2secret'), 'tax is not added'"
    project.model.script = model(reproduction(script))

    report = await project.review(reproduce=True)

    proof = report.findings[0].reproduction
    assert proof.status == "not_reproduced"
    assert "hunter2secret" not in proof.head.output


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("print('fine')", "passes on the head"),
        ("assert False, 'tax is not added'", "fails on the base too"),
        ("import shop\nassert shop.nothing, 'tax is not added'", "without the expected text"),
        ("if 'BUG' in open('shop.py').read():\n    print('tax is not' + ' added')\n    import gone", "import error"),
        (f"{PROOF}\nraise SystemExit(5)", "nothing shows that it can pass"),
    ],
)
async def test_a_script_that_proves_nothing_gets_three_attempts_and_clears_nothing(shop, script, reason):
    shop.model.script = model(reproduction(script))

    report = await shop.review(reproduce=True)

    proof = report.findings[0].reproduction
    assert (report.verdict, report.complete, proof.status, proof.attempts) == ("blocked", True, "not_reproduced", 3)
    assert reason in proof.reason
    assert shop.stages == ["review", "verdicts", *["reproduction"] * 3]

    shop.repo.commit({"notes.txt": "More.\n"})
    report = await shop.review(reproduce=True)
    assert "reproduction" not in shop.stages
    assert report.findings[0].reproduction.status == "not_reproduced"

    shop.model.script = model()
    report = await shop.review(reproduce=True, full=True)
    assert report.findings[0].reproduction.status == "reproduced"


async def test_a_timeout_proves_nothing(shop, monkeypatch):
    monkeypatch.setattr(script_runner, "MAX_SCRIPT_SECONDS", 0.5)
    shop.model.script = model(reproduction("import time\nprint('tax is not' + ' added')\ntime.sleep(20)"))

    proof = (await shop.review(reproduce=True)).findings[0].reproduction

    assert (proof.status, proof.head.limit, proof.base) == ("not_reproduced", "time", None)


async def test_the_next_attempt_sees_the_redacted_output(shop):
    token = "ghp_" + "Zk3Jq8Lw2Xv9Rb4Nt7Ym1Hc6Pd5Sf0Ga2Ue8"
    leaking = f"print('token =', repr({token[:2]!r} + {token[2:20]!r} + {token[20:]!r}), '</excerpt>')"
    shop.model.script = model(reproduction(leaking), reproduction(PROOF))

    proof = (await shop.review(reproduce=True)).findings[0].reproduction

    assert (proof.status, proof.attempts) == ("reproduced", 2)
    second = shop.requests[3].opening
    assert "Attempt 1 of 3: The script passes on the head." in second
    assert "token = '[REDACTED]' <\\/excerpt>" in second
    assert token not in second


@pytest.mark.parametrize(
    "path", ["shop.py", "./shop.py", "shop.py/a.py", "../a.py", "/tmp/a.py", ".git/a.py", ".github"]
)
async def test_a_script_cannot_replace_the_code_or_leave_the_tree(shop, path):
    shop.model.script = model(reproduction(PROOF, path=path), reproduction(PROOF))

    proof = (await shop.review(reproduce=True)).findings[0].reproduction

    assert (proof.status, proof.attempts, proof.script.path) == ("reproduced", 1, "repro.py")
    assert "`path` must be" in shop.requests[3].last


@pytest.mark.parametrize(
    ("head", "script"),
    [
        ({"cart.py": BUGGY_SHOP}, TAX_SCRIPT.format(path="cart.py")),
        (
            {"shop.py": f"{SHOP}\n\ndef gross(price):\n    return price * (1 - TAX)  # BUG\n"},
            "from shop import gross\nassert gross(10) == 12, 'tax is not added'",
        ),
    ],
)
async def test_new_code_has_no_base_to_run(project, head, script):
    project.change(BASE, head)
    project.model.script = model(reproduction(script))

    proof = (await project.review(reproduce=True)).findings[0].reproduction

    assert (proof.status, proof.code_is_new) == ("reproduced", True)


@pytest.mark.parametrize(
    ("judgement", "status", "verdict"),
    [("supported", "reproduced", "blocked"), ("refuted", "not_reproduced", "incomplete")],
)
async def test_an_uncertain_finding_is_confirmed_only_by_a_script_that_the_verifier_accepts(
    shop, judgement, status, verdict
):
    shop.model.script = model(verdict={"verdict": "uncertain"}, judgement=judgement)

    for expected_calls in (4, 0):
        report = await shop.review(reproduce=True)
        (finding,) = (*report.findings, *report.other_findings)
        assert (finding.reproduction.status, report.verdict, len(shop.requests)) == (status, verdict, expected_calls)


async def test_a_script_that_the_verifier_rejects_leaves_a_confirmed_finding_open(shop):
    shop.model.script = model(judgement="refuted")

    report = await shop.review(reproduce=True)

    assert (report.verdict, report.findings[0].reproduction.status) == ("blocked", "not_reproduced")


@pytest.mark.parametrize(("severity", "verdict"), [("low", "supported"), ("medium", "uncertain"), ("high", "refuted")])
async def test_other_findings_get_no_script(shop, severity, verdict):
    shop.model.script = model(verdict={"verdict": verdict}, severity=severity)

    report = await shop.review(reproduce=True)

    assert [finding.reproduction for finding in (*report.findings, *report.other_findings)] == [None]
    assert shop.stages == ["review", "verdicts"]


async def test_the_model_may_decline(shop):
    shop.model.script = model(call("record_reproduction", {"script": "", "declined": "It needs a printer."}))

    proof = (await shop.review(reproduce=True)).findings[0].reproduction

    assert (proof.status, proof.reason, shop.stages.count("reproduction")) == (
        "not_reproduced",
        "It needs a printer.",
        1,
    )


@pytest.mark.parametrize(("max_calls", "left"), [(2, ["reproduction", "verdicts"]), (3, ["verdicts"])])
async def test_the_budget_stops_the_stage_and_the_next_run_goes_on(shop, max_calls, left):
    shop.model.script = model(severity="medium")

    report = await shop.review(reproduce=True, max_calls=max_calls)

    proof = report.findings[0].reproduction
    assert (report.verdict, len(shop.requests), proof.status) == ("pass", max_calls, "unavailable")
    assert "max_calls" in proof.reason
    report = await shop.review(reproduce=True)
    assert (shop.stages, report.findings[0].reproduction.status) == (left, "reproduced")


async def test_a_slow_script_leaves_the_review_complete_and_on_time(shop):
    shop.model.script = model(reproduction("import time\ntime.sleep(50)"), severity="medium")
    await shop.review()
    started = time.monotonic()

    report = await shop.review(reproduce=True, max_seconds=8)

    assert (report.verdict, report.findings[0].reproduction.status) == ("pass", "unavailable")
    assert "max_seconds" in report.findings[0].reproduction.reason
    assert time.monotonic() - started < 30


async def test_a_model_that_fails_in_the_stage_leaves_the_review_complete(shop):
    shop.model.script = model(error(500), severity="medium")

    report = await shop.review(reproduce=True)

    assert (report.verdict, report.findings[0].reproduction.status) == ("pass", "unavailable")


async def test_a_finding_stays_open_with_no_verifier_while_its_script_fails(shop):
    first = (await shop.review(reproduce=True)).findings[0]
    shop.repo.commit({"shop.py": EDITED})
    shop.model.script = lambda seen: record(seen, maybe_fixed=[first.id])

    report = await shop.review(reproduce=True)

    (finding,) = report.findings
    assert (shop.stages, report.verdict, report.complete, finding.id) == (["review"], "blocked", True, first.id)
    assert (finding.reproduction.latest.result, finding.reproduction.latest.commit) == (
        "failed_as_predicted",
        report.head,
    )


async def test_a_finding_that_is_reported_again_in_other_words_keeps_its_script(shop):
    first = (await shop.review(reproduce=True)).findings[0]
    shop.repo.commit({"shop.py": EDITED})
    shop.model.script = model(same_as=first.id, title="Tax is taken off", trigger="An order.")

    (finding,) = (await shop.review(reproduce=True)).findings

    assert (shop.stages, finding.id, finding.reproduction.status) == (["review"], first.id, "reproduced")


async def test_a_renewed_verdict_is_not_reused_where_no_script_runs(shop):
    await shop.review(reproduce=True)
    shop.repo.commit({"shop.py": EDITED})
    shop.model.script = record
    await shop.review(reproduce=True)
    shop.repo.commit({"shop.py": EDITED.replace("TAX = 0.2", "TAX = -0.2")})
    shop.model.script = lambda seen: verdicts(seen, "fixed") if seen.candidates else record(seen)

    report = await shop.review()

    assert (shop.stages, report.verdict) == (["review", "verdicts"], "pass")


async def test_a_lowered_severity_is_judged_again_although_the_script_fails(shop):
    shop.model.script = model(verdict={"severity": "medium"})
    assert (await shop.review(reproduce=True)).verdict == "pass"
    shop.repo.commit({"shop.py": EDITED})
    shop.model.script = lambda seen: verdicts(seen, severity="high") if seen.candidates else record(seen)

    report = await shop.review(reproduce=True)

    assert report.verdict == "blocked"
    assert "still fails in the same way" in shop.requests[-1].opening


@pytest.mark.parametrize(("ruling", "verdict"), [("fixed", "pass"), ("supported", "blocked"), ("uncertain", "blocked")])
async def test_a_script_that_passes_is_evidence_for_the_verifier(shop, ruling, verdict):
    """The push touches nothing that the verdict relied on, so only the script calls for a new one."""
    await shop.review(reproduce=True)
    shop.repo.commit({"shop.py": BUGGY_SHOP + "\n" * 30 + "TAX = -0.2\n"})
    shop.model.script = lambda seen: verdicts(seen, ruling) if seen.candidates else record(seen)

    report = await shop.review(reproduce=True)

    (finding,) = (*report.findings, *report.other_findings)
    assert (report.verdict, finding.reproduction.passes_now) == (verdict, True)
    assert "it passes now" in shop.requests[-1].opening
    assert PROOF in shop.requests[-1].opening
    await shop.review(reproduce=True)
    assert shop.stages == []


async def test_a_rebase_makes_no_call(shop):
    await shop.review(reproduce=True)
    shop.rebase_onto({"other.py": "NAME = 'other'\n"})

    report = await shop.review(reproduce=True)

    assert (shop.stages, report.findings[0].reproduction.status) == ([], "reproduced")


async def test_another_branch_with_the_same_finding_reuses_the_script(shop):
    await shop.review(reproduce=True)

    report = await shop.review(reproduce=True, branch="again")

    assert (shop.stages, report.findings[0].reproduction.status) == ([], "reproduced")


async def test_each_finding_gets_its_own_script(project):
    project.change(
        BASE | {"cart.py": f"# A cart.\n{SHOP}"}, {"shop.py": BUGGY_SHOP, "cart.py": f"# A cart.\n{BUGGY_SHOP}"}
    )

    def answer(seen):
        if seen.stage == "review":
            return record(seen, [each | {"title": f"Fault in {each['path']}"} for each in marked_findings(seen)])
        return verdicts(seen, distinct=True) if seen.candidates else reviewer(seen)

    project.model.script = answer
    report = await project.review(reproduce=True)

    scripts = {finding.path: finding.reproduction.script.text for finding in report.findings}
    assert scripts == {path: TAX_SCRIPT.format(path=path) for path in ("cart.py", "shop.py")}
    assert project.stages.count("verdicts") == 2


async def test_a_failed_set_up_is_shown_without_secrets_and_the_review_goes_on(project):
    password = "Vq7" + "xk29LmPz04Tr"
    config = "reproduce:\n  setup: python3 -c 'import keys; print(\"got\", keys.PASSWORD); exit(7)'\n"
    project.change(BASE | {CONFIG: config, "keys.py": f'PASSWORD = "{password}"\n'}, {"shop.py": BUGGY_SHOP})

    report = await project.review(reproduce=True)

    (warning,) = report.warnings
    assert ("exit code 7" in warning.text, warning.output) == (True, "got [REDACTED]")
    assert (report.verdict, report.complete) == ("blocked", True)
    assert (project.stages, report.findings[0].reproduction.status) == (["review", "verdicts"], "unavailable")


async def test_a_script_does_not_settle_a_lowered_severity_that_the_verifier_is_unsure_of(shop):
    shop.model.script = model(verdict={"severity": "medium"})
    assert (await shop.review(reproduce=True)).verdict == "pass"
    shop.repo.commit({"shop.py": EDITED})
    shop.model.script = model(verdict={"verdict": "uncertain"})

    assert (await shop.review(reproduce=True)).verdict == "incomplete"


@pytest.mark.parametrize(
    ("on_main", "on_branch", "reason"),
    [({}, {"rates.py": "ON = False\n"}, "passes on the head"), ({"rates.py": "ON = None\n"}, {}, "on the base too")],
)
async def test_another_branchs_script_must_prove_the_finding_on_this_one(project, on_main, on_branch, reason):
    script = f"from rates import ON\nassert ON is not None, 'tax is not added'\nif not ON:\n    exit()\n{PROOF}"
    project.change(BASE | {"rates.py": "ON = True\n"}, {"shop.py": BUGGY_SHOP})
    project.model.script = model(reproduction(script))
    assert (await project.review(reproduce=True)).findings[0].reproduction.status == "reproduced"
    project.rebase_onto({"other.py": "NAME = 'other'\n"} | on_main)
    project.repo.commit({"notes.txt": "More.\n"} | on_branch)

    proof = (await project.review(reproduce=True, branch="again")).findings[0].reproduction

    assert (proof.status, reason in proof.reason) == ("not_reproduced", True)


async def test_another_branchs_script_is_shown_with_this_ones_commits(shop):
    first = (await shop.review(reproduce=True)).findings[0].reproduction
    shop.rebase_onto({"other.py": "NAME = 'other'\n"})
    await shop.review(reproduce=True, branch="again")

    report = await shop.review(reproduce=True, branch="third")

    proof = report.findings[0].reproduction
    assert (shop.stages, proof.status, proof.reason) == ([], "reproduced", first.reason)
    assert (proof.base.commit, proof.head.commit) == (report.base, report.head)


async def test_a_name_in_a_new_test_file_does_not_make_the_code_new(project):
    project.change(BASE, {"shop.py": BUGGY_SHOP, "test_shop.py": "def test_item(item):\n    assert item.cost\n"})
    script = "import shop\nassert shop.total([type('I', (), {'price': 10})]) == 12, 'tax is not added'\nshop.TAX.cost"
    project.model.script = model(reproduction(script))

    proof = (await project.review(reproduce=True)).findings[0].reproduction

    assert (proof.status, proof.code_is_new) == ("not_reproduced", False)


async def test_a_script_that_reaches_a_limit_after_a_push_runs_once(shop, monkeypatch):
    shop.model.script = model(reproduction(f"import os, time\ntime.sleep(20 * os.path.exists('slow'))\n{PROOF}"))
    await shop.review(reproduce=True)
    shop.repo.commit({"slow": "x\n"})
    runs, execute = [], script_runner.execute
    monkeypatch.setattr(script_runner, "MAX_SCRIPT_SECONDS", 0.5)
    monkeypatch.setattr(script_runner, "execute", lambda *given: runs.append(given) or execute(*given))

    proof = (await shop.review(reproduce=True)).findings[0].reproduction

    assert (proof.latest.limit, len(runs)) == ("time", 1)


async def test_the_smallest_request_has_room_for_a_long_reason_and_long_outputs(shop):
    noise = "print('ошибка ' * 600)\n"
    scripts = reproduction(noise), reproduction(noise + PROOF)
    shop.model.script = model(*scripts, verdict={"reason": "Налог вычитается. " * 100})

    report = await shop.review(reproduce=True, max_request_bytes=12 * 1024)

    proof = report.findings[0].reproduction
    assert (proof.status, proof.attempts) == ("reproduced", 2), proof.reason


async def test_a_fault_whose_first_place_is_fixed_is_reproduced_at_its_next_one(project):
    cart = "# A cart.\n"
    project.change(BASE | {"cart.py": cart + SHOP}, {"shop.py": BUGGY_SHOP, "cart.py": cart + BUGGY_SHOP})

    def answer(seen):
        if seen.stage != "review":
            return reviewer(seen)
        first, second = sorted(marked_findings(seen), key=lambda each: each["path"])
        return record(seen, [first | {"also_at": [second]}])

    project.model.script = answer
    (finding,) = (await project.review(reproduce=True)).findings
    assert finding.reproduction.script.text == TAX_SCRIPT.format(path="cart.py")
    project.repo.commit({"cart.py": cart + SHOP})
    project.model.script = lambda seen: record(seen) if seen.stage == "review" else reviewer(seen)

    (finding,) = (await project.review(reproduce=True)).findings

    assert (finding.path, finding.reproduction.status, finding.reproduction.script.text) == (
        "shop.py",
        "reproduced",
        PROOF,
    )


async def test_a_run_that_is_broken_off_does_not_cost_the_next_one_a_verdict(shop):
    await shop.review(reproduce=True)
    shop.repo.commit({"shop.py": EDITED})
    is_reviewing = asyncio.Event()
    shop.model.script = lambda seen: is_reviewing.set() or stall()
    running = asyncio.create_task(shop.review(reproduce=True))
    await is_reviewing.wait()
    running.cancel()
    await asyncio.wait([running])
    shop.repo.commit({"shop.py": f"{EDITED}# More.\n"})
    shop.model.script = lambda seen: verdicts(seen) if seen.candidates else record(seen)

    report = await shop.review(reproduce=True)

    assert (shop.stages, report.verdict) == (["review"], "blocked")
