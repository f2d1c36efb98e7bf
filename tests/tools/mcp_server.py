"""An MCP server for tests: over stdio, or over streamable HTTP on the port that it is given."""

import asyncio
import os
import sys
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from starlette.responses import Response

server = MCPServer("test", log_level="ERROR")


@server.tool()
async def add(a: int, b: int, ctx: Context) -> int:
    """Add two numbers."""
    await ctx.report_progress(1, 2, "halfway")
    return a + b


@server.tool(name="process.id")
def pid() -> int:
    return os.getpid()


@server.tool()
def refuse() -> str:
    raise ToolError("Not today.")


@server.tool()
def picture() -> Image:
    return Image(data=b"not really a PNG", format="png")


@server.tool()
def die() -> str:
    os._exit(1)


@server.tool()
async def hang_once(marker: str) -> str:
    if not Path(marker).exists():
        Path(marker).write_text(str(os.getpid()))
        await asyncio.sleep(300)
    return "second try"


def guarded(app, with_sessions):
    async def guard(scope, receive, send):
        headers = dict(scope.get("headers", ()))
        if scope["type"] == "http" and headers.get(b"authorization") != b"Bearer key":
            return await Response(status_code=401)(scope, receive, send)
        if with_sessions and headers.get(b"mcp-method") == b"server/discover":
            return await Response(status_code=400)(scope, receive, send)  # As older servers do.
        return await app(scope, receive, send)

    return guard


if __name__ == "__main__":
    if sys.argv[1:]:
        app = guarded(server.streamable_http_app(), "sessions" in sys.argv)
        uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="error")
    else:
        server.run()
