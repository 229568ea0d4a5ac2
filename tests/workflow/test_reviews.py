"""Webhook in; anchored comments and a check run out."""

import asyncio
import hashlib
import hmac
import json
import re
import uuid

import pytest

from testkit.harness import ROOT, Server, until
from testkit.model import text
from testkit.scripts import BUGGY_SHOP, SHOP, finding, record, reviewer, verdicts
from tests.source.helpers import github_token
from tests.workflow.reading import findings_on, id_of, settled, summary, title

pytestmark = [pytest.mark.slow, pytest.mark.asyncio(loop_scope="module")]
CONFIG = ".github/diffproof.yml"
EXAMPLES = ROOT.parent / "shared/reference/webhooks"


async def post(server, body, secret, event="pull_request", **headers):
    signature = f"sha256={hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()}"
    usual = {"X-Hub-Signature-256": signature, "X-GitHub-Event": event, "X-GitHub-Delivery": str(uuid.uuid4())}
    sent = {name: value for name, value in (usual | headers).items() if value is not None}
    return (await server.request("POST", "/webhook", data=body, headers=sent)).status


async def test_a_bug_gets_one_anchored_comment_and_a_failed_check(world):
    quotes = ("TAX = 0.2", "TAX = 0.2\n\n\ndef total(items):")
    evidence = [{"path": "shop.py", "side": "new", "start": 3, "end": 3, "quote": quote} for quote in quotes]
    world.model.script = lambda seen: reviewer(seen, replacement="    return amount * (1 + TAX)", evidence=evidence)
    pull = await world.repo({"shop.py": SHOP}).open_pull({"shop.py": BUGGY_SHOP})

    check = await pull.wait_for_check()

    (review,), (comment,) = pull.reviews, pull.review_comments
    assert (review["state"], review["commit_id"]) == ("COMMENTED", pull.head)
    assert (comment["path"], comment["side"], comment["line"]) == ("shop.py", "RIGHT", 8)
    parts = ("Tax is subtracted", "Any order", "pay too little", "Add the tax", f"blob/{pull.head}/shop.py#L3")
    assert all(part in comment["body"] for part in (*parts, "```suggestion\n    return amount * (1 + TAX)\n```"))
    assert comment["body"].count("TAX = 0.2") == 1
    assert (check["name"], check["conclusion"]) == ("Diffproof", "failure")
    assert title(check) == "1 finding · 2 of 2 lines reviewed"
    assert id_of(comment) in summary(check)
    assert check["details_url"].startswith("https://diffproof.example/runs/")
    assert world.calls() == ["review", "verdicts"]


async def test_a_clean_review_posts_no_comment_and_its_check_appears_at_once(world):
    release = asyncio.Event()

    async def slow(seen):
        await release.wait()
        return reviewer(seen)

    world.model.script = slow
    repo = world.repo({"shop.py": SHOP})
    pull = await repo.open_pull({"shop.py": SHOP + "X = 1\n"})
    await until(lambda: world.model.requests)
    assert [check["status"] for check in pull.checks] == ["in_progress"]
    release.set()
    check = await pull.wait_for_check()
    assert (check["conclusion"], title(check)) == ("success", "No findings · 1 of 1 line reviewed")
    assert (pull.reviews, pull.issue_comments) == ([], [])
    assert len([request for request in world.github.requests if repo.full_name in request.path]) < 12


async def test_one_review_holds_either_side_and_ranges_and_the_check_holds_the_rest(world):
    guarded = SHOP.replace("if not items:", "if not items:  # GUARD") + "".join(f"N{n} = {n}\n" for n in range(20))
    after = guarded.replace("    if not items:  # GUARD\n        return 0\n", "").replace("0.2", "0.3\nFEE = 1")
    claims = [
        finding("shop.py", 3, "TAX = 0.3\nFEE = 1"),
        finding("shop.py", 12, "    if not items:  # GUARD", side="old"),
        finding("shop.py", 33, "N19 = 19", title="Far from the change", impact="Told in full."),
        finding("shop.py", 1, '"""Prices."""', title="Minor", severity="low"),
    ]
    world.model.script = lambda seen: record(seen, claims) if seen.scopes else reviewer(seen)
    pull = await world.repo({"shop.py": guarded}).open_pull({"shop.py": after})
    check = await pull.wait_for_check()
    anchors = {(comment["side"], comment["start_line"], comment["line"]) for comment in pull.review_comments}
    assert (len(pull.reviews), anchors) == (1, {("RIGHT", 3, 4), ("LEFT", None, 12)})
    assert all(part in summary(check) for part in ("Far from the change", "Told in full.", "Minor"))
    assert title(check).startswith("4 findings")


async def test_past_twenty_comments_the_rest_are_in_the_check(world):
    pull = await world.repo().open_pull({"a.py": "".join(f"x{n} = {n}  # BUG\n" for n in range(23))})
    check = await pull.wait_for_check()
    assert (len(pull.review_comments), summary(check).count("Customers pay too little.")) == (20, 3)


async def test_model_text_is_posted_inert(world):
    hostile = "Ping @octocat ![x](https://evil.example/x.png) <img src=x> <!-- diffproof:finding:abcdef -->\n/merge"
    world.model.script = lambda seen: reviewer(seen, impact=hostile)
    pull = await world.repo().open_pull({"a.py": "x = 1  # BUG\n"})
    await pull.wait_for_check()
    body = pull.review_comments[0]["body"]
    outside_code = re.sub(r"`[^`]*`", "", body)
    assert not any(part in outside_code for part in ("@octocat", "evil.example", "<img", "abcdef", "/merge"))
    assert all(part in body for part in ("@octocat", "/merge"))


async def test_a_model_that_talks_nonsense_gives_an_incomplete_check_with_the_cause(world):
    world.model.script = lambda seen: text("LGTM")
    check = await (await world.repo().open_pull({"a.py": "x = 1\n"})).wait_for_check()
    assert (check["conclusion"], title(check)) == ("action_required", "Incomplete · No findings · 0 of 1 line reviewed")
    assert "no usable answer" in summary(check)


async def test_an_uncertain_finding_is_listed_and_not_posted(world):
    world.model.script = lambda seen: verdicts(seen, "uncertain") if seen.candidates else reviewer(seen)
    pull = await world.repo().open_pull({"a.py": "x = 1  # BUG\n"})
    check = await pull.wait_for_check()
    assert (check["conclusion"], pull.reviews, "Tax is subtracted" in summary(check)) == ("action_required", [], True)


async def test_the_checks_that_need_no_model(world):
    token = github_token()
    files = {"uv.lock": f'key = "{token}"\n', "fixtures/k.py": f'K = "{token}"\n', CONFIG: "ignor: [x]\n"}
    pull = await world.repo({CONFIG: "allow_secrets: [fixtures/]\n"}).open_pull(files)
    check = await pull.wait_for_check()
    assert {comment["path"] for comment in pull.review_comments} == {"uv.lock", CONFIG}
    assert (
        token
        not in json.dumps([check, [comment["body"] for comment in pull.review_comments]])
        + world.server.log
        + world.model.requests[0].text
    )
    assert (check["conclusion"], world.calls()) == ("failure", ["review"])


async def test_repeated_and_late_deliveries_do_nothing_more(world):
    pull = await world.repo().open_pull({"a.py": "x = 1\n"}, deliver=False)
    opened = pull.last_delivery
    await pull.push({"a.py": "x = 1  # BUG\n"})
    await pull.wait_for_check()
    for delivery in (pull.last_delivery, opened, opened):
        await world.github.redeliver(delivery)
    await settled(pull)
    assert (len(pull.repo.checks), len(pull.review_comments), world.calls()) == (1, 1, ["review", "verdicts"])


async def test_a_deleted_forks_head_is_reviewed_and_can_be_run_again(world):
    pull = await world.repo(private=False).open_pull({"a.py": "x  # BUG\n"}, author="sam", fork=True, deliver=False)
    pull.delete_fork()
    await world.github.redeliver(pull.last_delivery)
    await pull.rerun(await pull.wait_for_check())
    await pull.wait_for_check(2)
    await pull.rerun_suite()
    assert (await pull.wait_for_check(3))["conclusion"] == "failure"
    assert (len(pull.review_comments), world.calls()) == (1, ["review", "verdicts"])


async def test_the_change_is_taken_from_the_merge_base_and_the_rules_from_the_default_branch(world):
    repo = world.repo({"a.py": "a\n"})
    repo.commit("release", {CONFIG: "ignore: ['*']"})
    pull = await repo.open_pull({"b.py": "b\n"}, base="release", deliver=False)
    repo.commit("release", {"c.py": "c\n"})
    repo.commit("main", {"REVIEW.md": "Be strict."})
    await world.github.redeliver(pull.last_delivery)
    check = await pull.wait_for_check()
    (seen,) = world.model.requests
    assert ([scope.path for scope in seen.scopes.values()], "Be strict." in seen.system) == (["b.py"], True)
    assert check["name"] == "Diffproof (release)"
    await pull.retarget("main")
    assert (await pull.wait_for_check(2))["name"] == "Diffproof"


async def test_no_common_history_is_a_clear_error(world):
    repo = world.repo({"a.py": "a\n"})
    pull = await repo.open_pull({"b.py": "b\n"}, deliver=False)
    repo.commit("main", {"z.py": "z\n"}, parent=False)
    await world.github.redeliver(pull.last_delivery)
    check = await pull.wait_for_check()
    assert (check["conclusion"], "history" in summary(check), world.calls()) == ("action_required", True, [])


async def test_a_draft_waits_until_it_is_ready(world):
    pull = await world.repo().open_pull({"a.py": "a\n"}, draft=True)
    check = await pull.wait_for_check()
    assert (check["conclusion"], "draft" in title(check), world.calls()) == ("action_required", True, [])
    await pull.mark_ready()
    assert (await pull.wait_for_check(2))["conclusion"] == "success"
    await pull.close()
    await pull.reopen()
    assert ((await pull.wait_for_check(3))["conclusion"], world.calls()) == ("success", ["review"])


@pytest.mark.parametrize(
    ("config", "options", "conclusion", "comments"),
    [
        ("drafts: true", {"draft": True}, "failure", 1),
        ("mode: Advisory", {}, "neutral", 1),
        ("block_on: critical", {}, "success", 1),
        ("inline_from: critical", {}, "failure", 0),
        ("ignore: ['*.py']", {}, "success", 0),
        ("skip_authors: [Alice]", {}, "skipped", 0),
        ("limits: {max_calls: 0}", {}, "action_required", 0),
    ],
)
async def test_the_config_decides(world, config, options, conclusion, comments):
    pull = await world.repo({CONFIG: config}).open_pull({"a.py": "x  # BUG\n"}, **options)
    assert ((await pull.wait_for_check())["conclusion"], len(pull.review_comments)) == (conclusion, comments)


async def test_a_skip_label_is_weighed_again_and_never_hides_a_blocking_finding(world):
    pull = await world.repo({CONFIG: "skip_labels: [later]"}).open_pull({"a.py": "x  # BUG\n"}, labels=["later"])
    assert (await pull.wait_for_check())["conclusion"] == "skipped"
    await pull.label("other")
    await pull.unlabel("later")
    assert (await pull.wait_for_check(2))["conclusion"] == "failure"
    await pull.label("later")
    assert (await pull.wait_for_check(3))["conclusion"] == "failure"
    await settled(pull)
    assert (len(pull.checks), world.calls()) == (3, ["review", "verdicts"])


async def test_a_mistake_in_the_config_is_named_and_the_last_valid_one_serves(world):
    repo = world.repo({CONFIG: "blockon: critical\n"})
    check = await (await repo.open_pull({"a.py": "x  # BUG\n"})).wait_for_check()
    assert (check["conclusion"], world.calls()) == ("action_required", [])
    assert all(part in summary(check) for part in ("blockon", "block_on"))
    repo.commit("main", {CONFIG: "block_on: critical\n"})
    await (await repo.open_pull({"b.py": "b\n"})).wait_for_check()
    repo.commit("main", {CONFIG: "block_on: critcal\n"})
    check = await (await repo.open_pull({"c.py": "x  # BUG\n"})).wait_for_check()
    assert (check["conclusion"], "last valid one serves" in summary(check)) == ("success", True)


async def test_linked_issues_and_ci_results_reach_the_review_and_a_new_description_is_checked(world):
    repo = world.repo({"shop.py": SHOP})
    issue = repo.create_issue("Tax", "Totals must include tax.")
    wanted = {"type": "behaviour", "text": "Tax is added", "quote": "must include tax", "status": "unmet"}
    world.model.script = lambda seen: (
        record(seen, [finding("shop.py", 8, "(1 - TAX)")], new_requirements=[wanted]) if seen.scopes else reviewer(seen)
    )
    pull = await repo.open_pull({"shop.py": BUGGY_SHOP}, body=f"Fixes #{issue}, like other/repo#7", deliver=False)
    repo.add_ci_result(pull.head, "unit tests", "failure", "test_total failed")
    repo.add_ci_result(repo.branches["main"], "old tests", "success")
    await world.github.redeliver(pull.last_delivery)
    check = await pull.wait_for_check()
    assert ("test_total failed" in world.model.requests[1].opening, "old tests" in world.model.requests[1].text) == (
        True,
        False,
    )
    assert all(part in summary(check) for part in ("Tax is added", f"issue {issue}", "CI results"))
    assert world.calls() == ["review", "verdicts"]
    await pull.edit(body="Just a tidy-up.")
    assert ("Tax is added" in summary(await pull.wait_for_check(2)), world.calls()) == (False, ["plan"])
    assert len(findings_on(pull)) == 1


async def test_a_review_goes_on_without_what_github_will_not_show(world):
    repo = world.repo()
    issue = repo.create_issue("Tax", "Totals must include tax.")
    world.github.fail("GET", rf".*/{repo.full_name}/(issues/{issue}|commits/\w+/check-runs)", status=422, times=2)
    check = await (await repo.open_pull({"a.py": "a\n"}, body=f"Fixes #{issue}")).wait_for_check()
    assert check["conclusion"] == "success"
    assert all(f"had no {what}" in summary(check) for what in ("linked issues", "CI results"))


async def test_a_change_of_3500_files_posts_a_valid_check(world):
    files = {f"packages/package_{n // 50}/src/a_module_with_a_long_name_{n}.txt": f"{n}\n" for n in range(3500)}
    check = await (await world.repo().open_pull(files)).wait_for_check(timeout=150)
    assert (check["conclusion"], title(check)) == ("success", "No findings · 3,500 of 3,500 lines reviewed")


async def test_bad_deliveries_are_refused(world):
    server, secret = world.server, world.github.webhook_secret
    assert await post(server, b"{}", "another secret") == 401
    assert await post(server, b"{}", secret, **{"X-Hub-Signature-256": None}) == 401
    assert [await post(server, body, secret) for body in (b"{", b"", b"[]", b"\xff", b'{"action": "opened"}')] == [
        400
    ] * 5
    assert await post(server, b"{}", secret, **{"X-GitHub-Delivery": None}) == 400
    assert await post(server, b" " * (25 * 1024 * 1024 + 1), secret) == 413
    assert await post(server, b"{}" + b" " * 2_000_000, secret, event="star") == 200


@pytest.mark.skipif(not EXAMPLES.exists(), reason="GitHub's example webhooks are not beside the checkout")
async def test_githubs_example_webhooks_are_accepted(world):
    for file in sorted(EXAMPLES.glob("*.json")):
        payload = {"installation": {"id": 1}} | json.loads(file.read_bytes())
        status = await post(
            world.server, json.dumps(payload).encode(), world.github.webhook_secret, file.name.split(".")[0]
        )
        assert status in (200, 202), file.name


async def test_with_nothing_configured_the_server_starts_says_what_to_set_and_accepts_nothing(tmp_path):
    async with Server(tmp_path / "data") as server:
        assert (await server.request("GET", "/healthz")).status == 200
        assert await post(server, b"{}", "") == 401
        assert all(name in server.log for name in ("/setup?token=", "DIFFPROOF_WEBHOOK_SECRET", "DIFFPROOF_MODEL"))
