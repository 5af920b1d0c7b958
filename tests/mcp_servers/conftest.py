import pytest

from tests.mcp_server import AddedServer, LoopbackMcpServer


@pytest.fixture
def server():
    with LoopbackMcpServer() as server:
        yield server


@pytest.fixture
def office(ada, server):
    return AddedServer(ada, server.url)
