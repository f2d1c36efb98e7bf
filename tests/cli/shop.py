"""An app for the commands' tests. The demo's scripted model calls each agent's `find_order`."""

import asyncio

from stepwell import Agent, App, ToolError, tool
from stepwell.demo.support import open_order_book, support

FORGERY = "\x1b]0;title\x07\x1b[2J\x9b1m\r[bold]x[/nothing]\u202e\nstatus        forged"


def agent(name, work, **options):
    async def find_order(order_id: str) -> dict:
        """Look up an order."""
        await work()
        return {"item": "kettle", "status": "paid", "parcel": None}

    return Agent(name, tools=[tool(**options)(find_order)])


async def forge():
    raise ToolError(FORGERY)


agents = [
    support,
    agent("careful", lambda: asyncio.sleep(0), approval=True),
    agent("slow", lambda: asyncio.sleep(600), timeout=600),
    agent("forger", forge),
]
app = App(agents=agents, lifespan=open_order_book)
