"""The app behind these tests. No worker runs it, so a job stays queued until it is cancelled."""

from stepwell import MCP, Agent, App, Model, Price

UNPRICED = Model("scripted", base_url="http://127.0.0.1:9/v1")
PRICED = Model("scripted", base_url="http://127.0.0.1:9/v1", price=Price(input=1, output=2))


def look(order: str) -> str:
    """Look an order up."""
    return order


def refund(order: str) -> str:
    """Pay an order back."""
    return order


app = App(
    [
        Agent("desk", model=UNPRICED, tools=[look, refund], max_iterations=5, timeout=3600),
        Agent("priced", model=PRICED),
        Agent("remote", model=UNPRICED, tools=[MCP(url="http://127.0.0.1:9/mcp")]),
    ]
)
