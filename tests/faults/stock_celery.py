"""Celery as it comes, with a task of the name that Stepwell's scripts send."""

from celery import Celery

from tests.support import probe

celery = Celery("stock")


@celery.task(name="stepwell.step")
def step(lane):
    probe.record("stock", lane=lane)
