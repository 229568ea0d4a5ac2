import os

import pytest

from bot.model.client import connect
from testkit.model import PROTOCOLS, FakeModel


@pytest.fixture(params=list(PROTOCOLS))
def protocol(request):
    return request.param


@pytest.fixture
async def model(protocol):
    async with FakeModel(protocol) as model:
        yield model


@pytest.fixture
async def open_client():
    clients = []

    def open_(model, name=None, **options):
        clients.append(connect(name or model.name, **{"url": model.url, "key": model.key} | options))
        return clients[-1]

    yield open_
    for client in clients:
        await client.aclose()


@pytest.fixture
def client(model, open_client):
    return open_client(model)


@pytest.fixture
def cloud_settings(monkeypatch, tmp_path):
    """Names a region and a project, and files of credentials that do not exist, so that no library looks further."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "GOOGLE_"))]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "acme-1")
