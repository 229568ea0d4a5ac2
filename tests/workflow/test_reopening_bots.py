"""A bot that closes and reopens a pull request cannot keep reviews going."""

import pytest

from bot.core.bots import MOST_TURNS
from tests.workflow.reading import answer_to
from tests.workflow.test_bots import opened

pytestmark = [pytest.mark.slow, pytest.mark.asyncio(loop_scope="module")]


async def test_each_reopening_takes_one_turn(world):
    pull = await opened(world, files={"a.py": "a\n"})
    for _ in range(MOST_TURNS - 1):
        await pull.close()
        await world.server.wait_until_idle()
        await pull.reopen()
        await world.github.redeliver(pull.last_delivery)
        await world.server.wait_until_idle()
    assert "Put one of these" in await answer_to(pull, "/review help")
    assert "wait for a person" in await answer_to(pull, "/review help")
