import pytest
import pytest_asyncio

from testkit.harness import running_world
from testkit.scripts import reviewer


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared_world(tmp_path_factory):
    settings = {"other_models": "anthropic:claude-haiku-4-5", "public_url": "https://diffproof.example"}
    async with running_world(tmp_path_factory.mktemp("world"), **settings) as world:
        yield world


@pytest.fixture
def world(shared_world):
    """One server serves a whole module, whose tests must run in the module's loop."""
    shared_world.model.script = reviewer
    shared_world.calls()
    yield shared_world
    assert '"level": "error"' not in shared_world.server.log
