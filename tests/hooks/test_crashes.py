"""Each shipped hook on the real system, with its worker killed midway.

A side call quotes the conversation, so it takes its turn in the job's script.
"""

import json
import threading

import pytest
import standardwebhooks

from tests.hooks.receiver import SECRET, Receiver
from tests.support.model import Gate, calls, says
from tests.support.processes import wait_until
from tests.support.stack import SHORT_LEASE


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def stack(start_shared_stack, receiver):
    env = SHORT_LEASE | {"TEST_WEBHOOK_URL": receiver.url}
    return start_shared_stack("tests.hooks.app:app", env=env)


def kill_at(stack, gate):
    assert gate.reached.wait(60)
    stack.replace_workers()


def side_calls(job, label):
    return job["usage"]["by_label"][label]["model_calls"]


def test_a_plan_is_drafted_once_and_an_interrupted_update_is_made_again(stack):
    pending, done = ({"steps": [{"title": "Look", "status": s}]} for s in ("pending", "done"))
    in_call, in_update = Gate(), Gate()
    prompt = stack.model.script(
        *(says(json.dumps(pending)), says(in_call), calls("look")),
        *(says(in_update), says(json.dumps(done)), says("Answer."), says(json.dumps(done))),
    )
    job = stack.submit("planned", prompt)
    kill_at(stack, in_call)
    kill_at(stack, in_update)
    job = stack.finished(job)

    assert (job["output"], side_calls(job, "planner")) == ("Answer.", 3)
    assert [event["data"] for event in stack.events(job, "custom")] == [pending, done]
    assert "[pending] Look" in stack.model.requests(prompt)[2]["messages"][0]["content"]


def test_a_correction_is_paid_for_and_added_once(stack):
    gate = Gate()
    looks = calls("look"), calls("look")
    prompt = stack.model.script(*looks, says("Stop looking."), says(gate), says("Answer."))
    job = stack.submit("observed", prompt)
    kill_at(stack, gate)
    job = stack.finished(job)

    assert (job["output"], side_calls(job, "observer")) == ("Answer.", 1)
    assert json.dumps(stack.model.requests(prompt)[-1]["messages"]).count("Stop looking.") == 1


def test_a_summary_is_paid_for_once(stack):
    gate = Gate()
    prompt = stack.model.script(says("The gist."), says(gate), says("Answer."))
    history = [{"role": role, "content": prompt + "." * 300} for role in ["user", "assistant"] * 5]
    job = stack.submit("compacted", prompt, history=history)
    kill_at(stack, gate)
    job = stack.finished(job)

    assert (job["output"], side_calls(job, "compact")) == ("Answer.", 1)
    _, before, after = stack.model.requests(prompt)
    assert before == after and "The gist." in after["messages"][0]["content"]


def test_an_interrupted_delivery_is_sent_again_with_the_same_id(stack, receiver):
    receiver.answers = [hold := threading.Event()]
    stack.run("reported", "Hi.")
    wait_until(lambda: receiver.deliveries)
    stack.replace_workers()
    hold.set()
    wait_until(lambda: len(receiver.deliveries) == 2)

    first, second = receiver.deliveries
    assert first.headers["webhook-id"] == second.headers["webhook-id"]
    assert standardwebhooks.Webhook(SECRET).verify(second.body, second.headers) == first.json
