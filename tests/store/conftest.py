import pytest

from tests.store.rig import Rig
from tests.support.processes import RedisServer


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = RedisServer(tmp_path_factory.mktemp("redis"), "--appendonly", "no")
    yield server
    server.stop()


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def rig(server):
    rig = Rig(server)
    yield rig
    await rig.store.close()
