import secrets

import pytest


@pytest.fixture
def key():
    return secrets.token_hex(4)
