"""An app that can make every metric move, and one that is slow to start."""

import os
from contextlib import asynccontextmanager

from stepwell import Agent, App, Model, Price, ToolError, tool
from tests.support import probe


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def refuse() -> str:
    """Fail."""
    raise ToolError("No.")


@tool(approval=True)
def refund() -> str:
    """Wait for a person."""
    return "refunded"


priced = Model("scripted", base_url=os.environ["TEST_MODEL_URL"], price=Price(1, 2))
app = App(
    agents=[
        Agent("desk", model=priced, tools=[add, refuse, refund]),
        Agent("idle", model=priced),
        Agent("unserved", model=priced, queue="nobody"),
    ]
)


@asynccontextmanager
async def open_slowly():
    probe.record("opening")
    probe.hold("lifespan")
    yield


slow_app = App(agents=[Agent("desk")], lifespan=open_slowly)
