"""`code_tool`: the model writes Python, and a sandbox runs it."""

from typing import Any


def code_tool(**options: Any) -> Any:
    raise NotImplementedError
