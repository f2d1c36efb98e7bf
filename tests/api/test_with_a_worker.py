import psutil
import pytest

from tests.api.helpers import events, refusal
from tests.support.checks import assert_valid_log, text_for_reader
from tests.support.model import Gate, calls, says


@pytest.fixture(scope="module")
def stack(start_shared_stack):
    return start_shared_stack("tests.api.live:app")


def test_text_reaches_a_reader_while_the_model_is_still_writing(stack):
    gate = Gate()
    job = stack.submit("desk", stack.model.script(says("Hel", gate, "lo")))
    seen = []
    with stack.http.stream("GET", f"/v1/jobs/{job['id']}/events") as response:
        for event in events(response.iter_lines()):
            seen.append(event)
            if event["type"] == "text.delta":
                gate.open()
    assert_valid_log(seen)
    assert text_for_reader(seen) == "Hello"


def test_approvals_are_decided_once_each_and_show_in_the_tool_calls(stack):
    prompt = stack.model.script(calls(("refund", {"cents": 1}), ("refund", {"cents": 2})))
    job = stack.settled(stack.submit("desk", prompt))
    assert job["status"] == "waiting"
    path = f"/v1/jobs/{job['id']}"
    first, second = (f"{path}/approvals/{call['call_id']}" for call in job["pending_approvals"])

    denial = {"approve": False, "reason": "Too much", "by": "ada"}
    assert [stack.http.post(second, json=denial).status_code for _ in range(2)] == [200, 200]
    refusal(stack.http.post(second, json={"approve": True}), 409, "already_decided")
    assert stack.http.post(first, json={"approve": True}).json()["pending_approvals"] == []
    assert stack.finished(job)["status"] == "succeeded"

    page = stack.http.get(f"{path}/tool_calls?limit=1").json()
    last = stack.http.get(f"{path}/tool_calls", params={"cursor": page["next_cursor"]}).json()
    [paid], [denied] = page["data"], last["data"]
    assert (paid["content"], denied["outcome"], last["next_cursor"]) == ("paid 1", "denied", None)
    assert "Too much" in denied["content"]


def test_the_model_gets_the_history_before_the_input(stack):
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    prompt = stack.model.script(says("Bye"))
    assert stack.run("desk", prompt, history=history)["output"] == "Bye"
    [request] = stack.model.requests(prompt)
    assert request["messages"] == [*history, {"role": "user", "content": prompt}]


def test_a_reader_that_stalls_costs_bounded_memory_and_misses_nothing(stack):
    job = stack.submit("desk", stack.model.script(calls(("flood", {"events": 600}))))
    api = psutil.Process(stack.api.pid)
    with stack.http.stream("GET", f"/v1/jobs/{job['id']}/events") as stalled:
        before = api.memory_info().rss
        stack.release("flood")
        assert stack.finished(job)["status"] == "succeeded"
        assert api.memory_info().rss - before < 25_000_000  # Of 60 MB that it has yet to send.
        seen = list(events(stalled.iter_lines()))
    assert_valid_log(seen)
    assert [event["type"] for event in seen].count("tool.progress") == 600
