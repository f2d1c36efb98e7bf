"""The agents that the stored jobs belong to. Add to them, but keep every name."""

from stepwell import Agent, App, Hooks, ToolContext, tool
from tests.support import probe


@tool
def note(ctx: ToolContext, text: str) -> dict:
    ctx.state["note"] = text
    ctx.save_file("note.txt", text)
    return {"saved": [text]}


@tool(timeout=600)
def pay() -> str:
    probe.record("pay")
    probe.hold("tools")
    return "paid"


@tool(timeout=600, retries=1)
def look_up() -> str:
    probe.record("look_up")
    probe.hold("tools")
    return "found"


@tool(approval=True)
def refund(cents: int) -> str:
    return f"refunded {cents}"


class Notify(Hooks):
    def on_event(self, ctx, event):
        probe.record("notified", case=ctx.metadata["case"], status=event.status)


helper = Agent("helper", description="Does a part.", tools=[refund])
main = Agent("main", tools=[note, pay, look_up, refund, helper.as_tool()], hooks=[Notify()])
app = App(agents=[main])
