import pytest

from bot.model import meter
from testkit.model import FakeModel
from tests.review.project import Project


@pytest.fixture
async def project(tmp_path, request, monkeypatch):
    monkeypatch.setattr(meter, "FIRST_WAIT_SECONDS", 0.001)
    async with FakeModel(getattr(request, "param", "compatible")) as model:
        yield Project(tmp_path, model)
