"""Agents with typed output, files and sub-agents."""

from datetime import date

from pydantic import BaseModel

from stepwell import Agent, App, ToolContext, tool
from tests.engine.app import add, held, refund
from tests.support import probe


class Invoice(BaseModel):
    total: int
    due: date


@tool(retries=1, timeout=120)
async def reverse_file(ctx: ToolContext, name: str, key: str = "") -> str:
    saved = ctx.save_file("reversed.bin", (await ctx.read_file(name))[::-1])
    assert len(await ctx.read_file(saved.id)) == saved.size
    if key:
        probe.record(key)
        probe.hold(key)
    return saved.id


TOOLS = [add, held, refund, reverse_file]
leaf = Agent("leaf", description="Does the work.", tools=TOOLS)
middle = Agent("middle", tools=[leaf.as_tool()])

app = App(
    [
        Agent("typed", output=Invoice),
        Agent("root", tools=[middle.as_tool(), leaf.as_tool()]),
        Agent("salvaging", tools=TOOLS, on_limit="summarize"),
        leaf,
    ]
)
