"""Agents that share rate-limited models, and one that does not."""

import os

from stepwell import Agent, App, Model, RateLimit
from tests.engine.app import add


def model(name, **options):
    return Model(name, base_url=os.environ["TEST_MODEL_URL"], **options)


app = App(
    [
        Agent(
            "by_requests", model=model("a", retries=0, rate_limit=RateLimit(requests_per_minute=4))
        ),
        Agent(
            "by_tokens",
            model=model(
                "b", params={"max_tokens": 400}, rate_limit=RateLimit(tokens_per_minute=1000)
            ),
        ),
        Agent("cooled", model=model("c", retries=1)),
        Agent("free", model=model("d"), tools=[add]),
    ]
)
