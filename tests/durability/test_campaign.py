from types import SimpleNamespace

import pytest

from benchmarks.campaign.audit import violations
from benchmarks.campaign.run import campaign
from benchmarks.campaign.stories import DAILY_BYTES, MAX_CALLS

pytestmark = pytest.mark.slow


@pytest.mark.timeout(600)
async def test_a_short_campaign_breaks_no_promise(tmp_path):
    result = await campaign(tmp_path, reviews=8, seed=3, pace=50)
    assert result.violations == []
    assert result.figures["kills"] and result.figures["GitHub errors"] and result.figures["inline comments"]


BLOCKED = {
    "head_sha": "head",
    "external_id": "1:run",
    "status": "completed",
    "conclusion": "failure",
    "output": {"title": "Blocked", "summary": ""},
}


@pytest.mark.parametrize(
    ("checks", "comments", "calls", "kinds"),
    [
        ([{}], 1, [1], set()),
        ([], 0, [], {"lost reviews"}),
        ([{}], 0, [], {"lost reviews"}),
        ([{}, {"conclusion": "cancelled"}], 1, [], {"lost reviews"}),
        ([{}], 2, [], {"duplicate comments"}),
        ([{"status": "queued", "conclusion": None}, {}], 1, [], {"checks left open"}),
        ([{}], 1, [1] * (MAX_CALLS + 1), {"budget overruns"}),
        ([{}], 1, [DAILY_BYTES, 1], {"budget overruns"}),
        ([{}, {"conclusion": "success"}], 1, [], {"false passes", "wrong checks"}),
        ([{"conclusion": "action_required"}], 1, [], {"wrong checks"}),
    ],
)
def test_the_audit_sees_each_broken_promise(checks, comments, calls, kinds):
    repo = SimpleNamespace(owner="acme", full_name="acme/shop", check_runs=[BLOCKED | each for each in checks])
    review = SimpleNamespace(published=[{"path": "a.py"}] * comments)
    pull = SimpleNamespace(number=1, head="head", conversation=[], review=review)
    truth = {"bugs_at": {"head": {"a.py"}}, "dismissed": set(), "asked_for_help": 0, "thrifty": False}
    story = SimpleNamespace(tag="change1", repo=repo, pull=pull, **truth)
    assert {kind for kind, _ in violations([story], [("change1", 0, size) for size in calls])} == kinds
