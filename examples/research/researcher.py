"""A lead agent plans, hands questions to analysts who search over MCP, and saves a report."""

import os
import sys
from pathlib import Path

from pydantic import BaseModel

from stepwell import MCP, Agent, App, ToolContext, tool
from stepwell.hooks import Compact, Observer, Planner

HERE = Path(__file__).parent
NOTES = os.environ.get("RESEARCH_NOTES", str(HERE / "notes"))


class Finding(BaseModel):
    answer: str
    sources: list[str]


@tool(retries=2)  # Saving a name again replaces the file, so a retry is safe.
def save_report(ctx: ToolContext, markdown: str) -> str:
    """Save the finished report, with its sources."""
    return f"Saved {ctx.save_file('report.md', markdown).name}."


library = MCP(
    command=[sys.executable, str(HERE / "library.py"), NOTES], prefix="library", retries=1
)

analyst = Agent(
    "analyst",
    description="Answers one question from the library, and names its sources.",
    instructions="Answer only from what the library says. If it says nothing, say so.",
    tools=[library],
    output=Finding,
    hooks=[Observer()],
    max_iterations=8,
)

lead = Agent(
    "lead",
    description="Researches a topic and writes a report.",
    instructions=(
        "Split the topic into questions, and give them to analysts, all at once. "
        "Save a report of their findings. Then answer with its conclusion."
    ),
    tools=[analyst.as_tool(), save_report],
    hooks=[Compact(), Planner(), Observer()],
    max_total_tokens=200_000,  # The analysts' tokens count too.
    on_limit="summarize",
)

app = App(agents=[lead])
