"""An MCP server, over stdio, that searches a folder of Markdown notes."""

import re
import sys
from pathlib import Path

from mcp.server.mcpserver import MCPServer

server = MCPServer("library", log_level="WARNING")


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


@server.tool()
def search(query: str) -> str:
    """Find the paragraphs that share the most words with the query, each with its file's name."""
    folder, wanted = Path(sys.argv[1]), words(query)
    paragraphs = [
        f"[{path.relative_to(folder)}] {paragraph.strip()}"
        for path in sorted(folder.rglob("*.md"))
        for paragraph in path.read_text("utf-8", "replace").split("\n\n")
    ]
    best = sorted(paragraphs, key=lambda text: -len(wanted & words(text)))[:6]
    return "\n\n".join(text for text in best if wanted & words(text)) or "Nothing was found."


if __name__ == "__main__":
    server.run()
