"""The real SDK, under strict validation, and what must hold for every stream."""

import json

import httpx2
from openai import OpenAI

from tests.support.stack import SHORT_LEASE

APP = "tests.responses.app:app"
KEY, OTHER_KEY = "acme-0123456789abcdef", "other-0123456789abcdef"
OPTIONS = {
    "api_key": KEY,
    "env": SHORT_LEASE | {"STEPWELL_API_KEYS": f"acme:{KEY},other:{OTHER_KEY}"},
}
WEATHER = {
    "type": "function",
    "name": "weather",
    "description": "Today's weather.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}},
}
# ResponseResource's required fields, in the Open Responses specification of 2026-10-23.
REQUIRED = """id object created_at completed_at status incomplete_details model previous_response_id
    instructions output error tools tool_choice truncation parallel_tool_calls text top_p
    presence_penalty frequency_penalty top_logprobs temperature reasoning usage max_output_tokens
    max_tool_calls store background service_tier metadata safety_identifier prompt_cache_key"""


def sdk(url, key=KEY):
    http = httpx2.Client(trust_env=False, timeout=60)
    return OpenAI(
        base_url=f"{url}/v1", api_key=key, http_client=http, _strict_response_validation=True
    )


def kinds(response):
    return [item.type for item in response.output]


def answer(request, approve=True, **fields):
    answered = {"approval_request_id": request.id, "approve": approve}
    return {"type": "mcp_approval_response", **answered, **fields}


def output(call, value):
    return {"type": "function_call_output", "call_id": call.call_id, "output": value}


def said(stack, prompt):
    """The roles and contents of the model's last request, without the instructions."""
    messages = stack.model.requests(prompt)[-1]["messages"]
    return [(m["role"], m.get("content")) for m in messages if m["role"] != "system"]


def replay(stack, response_id):
    """A finished response's events, checked, from the wire."""
    *frames, last = [
        frame
        for frame in stack.http.get(f"/v1/responses/{response_id}?stream=true").text.split("\n\n")
        if frame and not frame.startswith(":")
    ]
    assert last == "data: [DONE]"
    events = [json.loads(frame.partition("\ndata: ")[2]) for frame in frames]
    assert [f.partition("\n")[0] for f in frames] == [f"event: {e['type']}" for e in events]
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    assert events[0]["type"] == "response.created"
    added, done = (
        [e["output_index"] for e in events if e["type"] == f"response.output_item.{step}"]
        for step in ("added", "done")
    )
    assert added == sorted(done) == list(range(len(added)))
    for event in events:
        assert "response" not in event or set(REQUIRED.split()) <= event["response"].keys()
    assert events[-1]["response"] == stack.http.get(f"/v1/responses/{response_id}").json()
    return events
