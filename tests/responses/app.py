from pydantic import BaseModel

from stepwell import Agent, App, Hooks, Stop, ToolContext, ToolError, tool
from tests.support import probe


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def refuse() -> str:
    """Always fail."""
    raise ToolError("No such order.")


def count(ctx: ToolContext) -> int:
    """Count this conversation's calls."""
    ctx.state["count"] = ctx.state.get("count", 0) + 1
    return ctx.state["count"]


def slow(key: str) -> str:
    """Wait for the test."""
    probe.hold(key)
    return "at last"


@tool(approval=True)
def refund(key: str) -> str:
    """Pay an order back."""
    probe.record(key)
    return f"refunded {key}"


@tool(approval=True, sequential=True)
def ship(key: str) -> str:
    """Send an order."""
    return f"shipped {key}"


class Verdict(BaseModel):
    title: str
    stars: int = 3


class Censor(Hooks):
    def after_iteration(self, ctx, reply, results):
        return Stop("censored")


clerk = Agent("clerk", description="Refunds.", tools=[refund])
TOOLS = [add, refuse, count, slow, refund, ship, clerk.as_tool()]
app = App(
    agents=[
        Agent("main", instructions="Be brief.", tools=TOOLS),
        Agent("critic", output=Verdict),
        Agent("brief", tools=[add], max_iterations=1),
        Agent("censored", hooks=[Censor()]),
    ]
)
