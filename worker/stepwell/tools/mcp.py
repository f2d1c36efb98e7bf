"""The tools of an MCP server."""

from stepwell.agents.tool import Toolset


class MCP(Toolset):
    pass
