"""One installation has more to write than GitHub's pace allows."""

import pytest

from benchmarks.speed.neighbours import neighbour_seconds
from testkit.harness import running_world
from testkit.scripts import reviewer

pytestmark = pytest.mark.slow


async def test_it_holds_up_no_other_and_loses_nothing(tmp_path):
    async with running_world(tmp_path) as world:
        world.model.script, world.github.write_limit = reviewer, (80, 60)
        assert await neighbour_seconds(world, 48) < 20
        busy = world.github.repos[0]
        assert any(check["status"] != "completed" for check in busy.checks)
        for pull in busy.pulls.values():
            await pull.wait_for_check(timeout=150)
        assert [check["conclusion"] for check in busy.checks] == ["success"] * 48
        assert not any(request.status == 403 for request in world.github.requests)
