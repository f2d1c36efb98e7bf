"""Isolated tools, in a module that their processes can import."""

import ctypes
import os
import signal
import subprocess
import sys
import threading

from stepwell.agents.context import ToolContext
from stepwell.agents.function_tool import tool
from stepwell.core.results import ToolError, ToolResult


@tool(isolated=True, approval=lambda ctx, args: False)
def use_context(ctx: ToolContext, name: str):
    ctx.progress({"done": 1})
    ctx.emit("note", ctx.user)
    ctx.state["seen"] = ctx.messages[0]["content"]
    del ctx.state["old"]
    ctx.save_file("loud.txt", ctx.read_file(name).upper())
    return ToolResult(os.getpid(), data={"a": 1}, stop=True)


@tool(isolated=True)
async def read_async(ctx: ToolContext, name: str):
    return (await ctx.read_file(name)).decode()


class Picky(Exception):
    def __init__(self, a, b):
        super().__init__(f"{a} and {b}")


@tool(isolated=True)
def fail(ctx: ToolContext, how: str):
    match how:
        case "tool_error":
            raise ToolError("No such order.")
        case "timeout_error":
            raise TimeoutError("the database")
        case "unpicklable":
            raise Picky(1, 2)
        case "exit":
            os._exit(3)
        case "sys_exit":
            sys.exit(4)
        case "signal":
            os.kill(os.getpid(), signal.SIGKILL)
        case "deps":
            ctx.deps.connect()
        case "state":
            ctx.state["lock"] = threading.Lock()
        case "file":
            ctx.read_file("missing.txt")


def start_children(ctx: ToolContext, hang: bool = True):
    children = [subprocess.Popen(["sleep", "300"], start_new_session=new) for new in (False, True)]
    ctx.progress([os.getpid(), *(child.pid for child in children)])
    if hang:
        ctypes.PyDLL(None).sleep(300)  # Holds the GIL.


class Greeter:
    def __init__(self, greeting):
        self.greeting = greeting

    def plain(self, name: str):
        return f"{self.greeting}, {name}"

    @tool(isolated=True)
    def decorated(self, name: str):
        return f"{self.greeting}, {name}"
