"""An app whose tools use a Celery app of their own, which CELERY_* variables set up."""

import asyncio

from celery import Celery, shared_task

from stepwell import Agent, App

celery = Celery("shop")


@celery.task(name="double")
def double(number):
    return 2 * number


@shared_task(name="triple")
def triple(number):
    return 3 * number


def in_sync_tool(number: int) -> list[int]:
    return [task.delay(number).get(timeout=25) for task in (double, triple)]


async def in_async_tool(number: int) -> list[int]:
    sent = [task.delay(number) for task in (double, triple)]
    while not all(result.ready() for result in sent):
        await asyncio.sleep(0.02)
    return [result.get() for result in sent]


app = App(agents=[Agent("main", tools=[in_sync_tool, in_async_tool])])
