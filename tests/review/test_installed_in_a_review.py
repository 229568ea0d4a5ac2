"""A review that reads what its set-up command installed."""

import pytest

from bot.core.config.schema import CONFIG_PATH
from testkit.model import call
from testkit.sandbox import needs_sandbox
from tests.review.project import in_turn

pytestmark = [pytest.mark.slow, needs_sandbox]

CONFIG = "reproduce:\n  setup: mkdir -p node_modules/pad && cat requirements.txt > node_modules/pad/index.js\n"


async def test_a_result_is_reused_until_the_dependency_that_it_read_changes(project):
    project.change({CONFIG_PATH: CONFIG, "requirements.txt": "width = 1\n"}, {"a.js": "pad(2);\n"})
    asked = {"kind": "search", "query": "width", "path": "pad"}
    project.model.script = in_turn(lambda seen: call("retrieve", {"requests": [asked]}))
    await project.review(reproduce=True)
    assert 'path="node_modules/pad/index.js"' in project.requests[1].last

    project.rebase_onto({"requirements.txt": "width = 1\n", "package.json": "{}\n"})
    await project.review(reproduce=True)
    assert not project.requests

    project.rebase_onto({"requirements.txt": "width = 2\n"})
    await project.review(reproduce=True)
    assert project.stages == ["review"]
