"""A support agent whose tools query a small SQLite order book."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from importlib.resources import files
from typing import Any

from stepwell import Agent, App, ToolContext, ToolError, tool

QUESTION = "Where are my orders A-1001 and A-1002?"

_LATENCY = 0.4  # Seconds, as of a remote database. Without it, nobody could see calls overlap.


@asynccontextmanager
async def open_order_book() -> AsyncIterator[sqlite3.Connection]:
    with closing(sqlite3.connect(":memory:")) as book:
        book.row_factory = sqlite3.Row
        book.executescript(files("stepwell.demo").joinpath("orders.sql").read_text("utf-8"))
        yield book


@tool
async def find_order(ctx: ToolContext[sqlite3.Connection], order_id: str) -> dict[str, Any]:
    """Look up an order: its item, its status and, once it is shipped, its parcel.

    Args:
        order_id: Such as A-1001.
    """
    await asyncio.sleep(_LATENCY)
    if order := ctx.deps.execute("SELECT * FROM orders WHERE id = ?", [order_id]).fetchone():
        return dict(order)
    raise ToolError(f"There is no order {order_id}.")


@tool(timeout=5, retries=2)
async def track_parcel(ctx: ToolContext[sqlite3.Connection], parcel_id: str) -> dict[str, Any]:
    """Ask the carrier where a shipped order's parcel is.

    Args:
        parcel_id: The `parcel` of an order, such as P-77.
    """
    if ctx.attempt == 1:
        raise ConnectionError("the carrier hung up (staged, to show a retry)")
    if parcel := ctx.deps.execute("SELECT * FROM parcels WHERE id = ?", [parcel_id]).fetchone():
        return dict(parcel)
    raise ToolError(f"The carrier knows no parcel {parcel_id}.")


support = Agent(
    "support",
    description="Says where the orders A-1001 to A-1004 are.",
    instructions=(
        "You answer a shop's customers. Look up each order that they name, and track the parcel "
        "of each one that is shipped. Then answer briefly, from the tools' results alone."
    ),
    tools=[find_order, track_parcel],
)
app = App(agents=[support], lifespan=open_order_book)
