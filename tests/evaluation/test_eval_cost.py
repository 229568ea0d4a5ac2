"""What `diffproof eval` says that a result cost."""

import pytest

from testkit.model import interrupted
from tests.evaluation.test_eval import evaluator, judge  # noqa: F401
from tests.review.project import in_turn

pytestmark = pytest.mark.slow


async def test_a_call_that_was_cut_off_is_no_part_of_the_spend(evaluator):  # noqa: F811
    whole = await evaluator.run(out=evaluator.folder / "whole")
    assert "up to US$" not in await evaluator.run("text", out=evaluator.folder / "whole")

    evaluator.model.script = in_turn(lambda seen: interrupted(judge(seen)))
    cut = await evaluator.run(judge=None)
    cost, whole_cost = cut["cases"][0]["cost"], whole["cases"][0]["cost"]
    assert (cost["calls"], whole_cost["calls"]) == (3, 2)
    assert cost["usd"] == cut["figures"]["cost_usd"]["total"] == pytest.approx(whole_cost["usd"], rel=0.01)
    assert cost["reserved_usd"] == cut["figures"]["reserved_usd"] > whole["figures"]["reserved_usd"] == 0
    assert f"up to US${cost['reserved_usd']:.3f} more" in await evaluator.run("text", judge=None)
