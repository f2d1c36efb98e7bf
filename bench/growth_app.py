"""The agents of the growth benchmarks."""

from stepwell import Agent, App


def fetch() -> str:
    """Get a kilobyte."""
    return "0123456789" * 100


app = App(
    [
        Agent("paced", model="openai:paced"),
        Agent("slow", model="openai:slow"),
        Agent("long", model="openai:long", tools=[fetch], max_iterations=1000),
    ]
)
