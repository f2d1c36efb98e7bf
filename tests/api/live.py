"""An app for the routes that need a worker."""

from stepwell import Agent, App, ToolContext, tool
from tests.support import probe


@tool(approval=True)
def refund(cents: int) -> str:
    """Pay money back."""
    return f"paid {cents}"


@tool(timeout=120)
def flood(ctx: ToolContext, events: int) -> str:
    """Report a megabyte of progress for every ten events."""
    probe.hold("flood")
    for _ in range(events):
        ctx.progress("x" * 100_000)
    return "done"


app = App([Agent("desk", tools=[refund, flood])])
