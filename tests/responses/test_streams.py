"""Streams, through the SDK's own helper, which raises on anything out of order."""

import signal
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from tests.responses.clients import WEATHER, answer, kinds, replay, sdk
from tests.support.model import Gate, Turn, calls, chunk, says

DELTA = "response.output_text.delta"


def closed(events):
    """The status and the text of each message, by its index."""
    return {
        event.output_index: (event.item.status, event.item.content[0].text)
        for event in events
        if event.type == "response.output_item.done" and event.item.type == "message"
    }


def test_text_streams_as_it_is_written_and_replays_the_same(stack, client):
    gate = Gate()
    prompt = stack.model.script(calls("count", text="Wait."), says("One", gate, " two\u2028"))
    events = []
    with client.responses.stream(model="main", input=prompt) as stream:
        for event in stream:
            events.append(event)
            if event.type == DELTA and event.delta == "One":
                gate.open()
        final = stream.get_final_response()
    assert (final.output_text, kinds(final)) == ("One two\u2028", ["mcp_call", "message"])
    assert closed(events) == {0: ("completed", "Wait."), 2: ("completed", "One two\u2028")}

    wire = replay(stack, final.id)
    assert [event["type"] for event in wire] == [event.type for event in events]
    for after in (0, 5, len(wire) - 1, len(wire) + 9):
        rest = client.responses.retrieve(final.id, stream=True, starting_after=after)
        assert [event.to_dict() for event in rest] == wire[after + 1 :]
    with client.responses.stream(response_id=final.id, starting_after=5) as stream:
        assert next(stream).sequence_number == 6
        assert stream.get_final_response().output_text == final.output_text


def test_function_calls_and_approvals_stream(stack, client, key):
    prompt = stack.model.script(calls(("refund", {"key": key}), ("weather", {"city": "Oslo"})))
    with client.responses.stream(model="main", input=prompt, tools=[WEATHER]) as stream:
        first = stream.get_final_response()
    assert kinds(first) == ["mcp_approval_request"]
    fields = {"previous_response_id": first.id, "input": [answer(first.output[0])]}
    with client.responses.stream(model="main", tools=[WEATHER], **fields) as stream:
        pieces = [e.delta for e in stream if e.type == "response.function_call_arguments.delta"]
        assert kinds(stream.get_final_response()) == ["mcp_call", "function_call"]
    assert "".join(pieces) == '{"city":"Oslo"}'


def test_a_reply_that_breaks_off_is_left_out(stack, client):
    prompt = stack.model.script(Turn([chunk({"content": "Wro"})]), says("Right"))
    with client.responses.stream(model="main", input=prompt) as stream:
        assert closed(stream) == {0: ("incomplete", "Wro"), 1: ("completed", "Right")}
        assert stream.get_final_response().output_text == "Right"


def test_a_stream_outlasts_its_worker(stack, client):
    prompt = stack.model.script(says("Lost", Gate()), says("Found", " again"))
    events = []
    with client.responses.stream(model="main", input=prompt) as stream:
        for event in stream:
            events.append(event)
            if event.type == DELTA and event.delta == "Lost":
                stack.replace_workers()
        final = stream.get_final_response()
    assert closed(events) == {0: ("incomplete", "Lost"), 1: ("completed", "Found again")}
    assert (final.output_text, kinds(final)) == ("Found again", ["message"])
    assert [event["type"] for event in replay(stack, final.id)] == [e.type for e in events]


def test_a_stopping_api_names_the_response_and_the_sdk_starts_no_second_job(stack, client):
    api, gate = stack.start_api(), Gate()
    prompt = stack.model.script(says("Still", gate, " here"))
    with sdk(api.url) as leaving, ThreadPoolExecutor() as pool:
        blocked = pool.submit(leaving.responses.create, model="main", input=prompt)
        assert gate.reached.wait(30)
        api.signal(signal.SIGTERM)
        with pytest.raises(openai.InternalServerError) as stopped:  # A retry would not connect.
            blocked.result()
    gate.open()
    id = stopped.value.response.headers["x-response-id"]
    assert id in stopped.value.message
    with client.responses.stream(response_id=id) as stream:
        assert stream.get_final_response().output_text == "Still here"
