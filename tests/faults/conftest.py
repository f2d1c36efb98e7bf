import pytest

from tests.faults.scenes import APP
from tests.support.stack import SHORT_LEASE


@pytest.fixture(scope="module")
def shared(start_shared_stack):
    return start_shared_stack(APP, workers=0, env=SHORT_LEASE)


@pytest.fixture
def stack(shared):
    """With a short lease, and no worker but those that the test starts."""
    yield shared
    for worker in shared.workers:
        worker.kill()
