import pytest

from bot.model.client import connect
from tests.fakes.model import WIRES, FakeModel


@pytest.fixture(params=list(WIRES))
def wire(request):
    return request.param


@pytest.fixture
async def model(wire):
    async with FakeModel(wire) as model:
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
