from contextlib import ExitStack

import httpx2
import pytest

from tests.support.stack import Stack


class Server:
    """An API process and its Redis, with no worker."""

    def __init__(self, folder, exits, settings):
        env = {f"STEPWELL_{name.upper()}": str(value) for name, value in settings.items()}
        self.stack = exits.enter_context(Stack("tests.api.desk:app", folder, workers=0, env=env))
        self._exits = exits

    def client(self, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        client = httpx2.Client(
            base_url=self.stack.url, headers=headers, timeout=60, trust_env=False
        )
        return self._exits.enter_context(client)


@pytest.fixture(scope="module")
def start_api(tmp_path_factory):
    """`start_api(api_keys=...)`, which lasts until the end of the file."""
    with ExitStack() as exits:
        yield lambda **settings: Server(tmp_path_factory.mktemp("api"), exits, settings)


@pytest.fixture(scope="module")
def api(start_api):
    return start_api(heartbeat_seconds=0.2).client()
