import socket

import pytest

from tests.sandbox.helpers import Project


@pytest.fixture
async def project(tmp_path):
    async with Project.open(tmp_path) as opened:
        yield opened


@pytest.fixture
def port():
    """The port of a server of the test's own on the host's loopback."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]
