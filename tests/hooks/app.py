"""An agent for each shipped hook."""

import os

from stepwell import Agent, App
from stepwell.hooks import Compact, Observer, Planner, Webhook
from tests.hooks.receiver import SECRET


def look() -> str:
    return "nothing"


app = App(
    agents=[
        Agent("planned", tools=[look], hooks=[Planner()]),
        Agent("observed", tools=[look], hooks=[Observer(repeats=2)]),
        Agent("compacted", hooks=[Compact(max_tokens=1000)]),
        Agent("reported", hooks=[Webhook(os.environ["TEST_WEBHOOK_URL"], SECRET)]),
    ]
)
