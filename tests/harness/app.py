"""An app whose values are those that Lua, cjson or a fake of them might change."""

from typing import Any

from stepwell import Agent, App, Model, ToolContext, ToolResult, tool

AWKWARD = {"list": [], "dict": {}, "null": None, "big": 2**70, "small": 1e-9, "text": "é/🙂\x00"}


@tool(sequential=True)
def echo(ctx: ToolContext, value: Any) -> ToolResult:
    ctx.state[str(len(ctx.state))] = value
    ctx.emit("echoed", value)
    ctx.save_file("copy.bin", ctx.read_file("all.bin"))
    return ToolResult(value, data=value)


@tool(retries=1)
def flaky(ctx: ToolContext) -> int:
    return 1 // (ctx.attempt - 1)


@tool(approval=True)
def guarded(cents: int) -> None:
    pass


model = Model("openai:scripted", price=(0.15, 0.6))
helper = Agent("helper", model=model)
app = App([Agent("main", model=model, tools=[echo, flaky, guarded, helper.as_tool()])])
