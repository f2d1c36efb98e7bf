"""One reply in each wire format, checked against the SDKs' own types before it is served."""

import json
from collections.abc import Iterator
from functools import cache

from pydantic import TypeAdapter

from tests.models.endpoint import DONE

THOUGHT = "Let me see."
USAGE = (100, 20, 60)  # Input, output, and the part of the input that was cached.


@cache
def _adapter(sdk_type):
    return TypeAdapter(sdk_type)


def valid(sdk_type, value):
    def exhaust(checked):  # The SDKs' lists are Iterables, which pydantic checks lazily.
        if isinstance(checked, dict | list | Iterator):
            for item in checked.values() if isinstance(checked, dict) else checked:
                exhaust(item)

    exhaust(_adapter(sdk_type).validate_python(value))
    return value


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def chat(text, arguments=None, *, cut=False, whole=False):
    from openai.types.chat import ChatCompletion, ChatCompletionChunk

    base = {"id": "chatcmpl-1", "created": 1, "model": "m", "object": "chat.completion.chunk"}
    reason = "length" if cut else "tool_calls" if arguments else "stop"
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
    usage["prompt_tokens_details"] = {"cached_tokens": 60}
    call = {"id": "call_1", "type": "function", "function": {"name": "echo", "arguments": ""}}
    if whole:
        call["function"]["arguments"] = json.dumps(arguments)
        message = {"role": "assistant", "content": text, "reasoning_content": THOUGHT}
        message["tool_calls"] = [call] if arguments else None
        choices = [{"index": 0, "message": message, "finish_reason": reason}]
        completion = base | {"object": "chat.completion", "choices": choices, "usage": usage}
        return {"json": valid(ChatCompletion, completion)}
    deltas = [{"reasoning_content": half} for half in halves(THOUGHT)]
    deltas += [{"content": half} for half in halves(text)]
    if arguments:
        pieces = [call, *({"function": {"arguments": h}} for h in halves(json.dumps(arguments)))]
        deltas += [{"tool_calls": [{"index": 0, **piece}]} for piece in pieces]
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
    chunks.append({"choices": [], "usage": usage})
    return {"sse": [*(valid(ChatCompletionChunk, base | chunk) for chunk in chunks), DONE]}


def responses(text, arguments=None, *, cut=False, whole=False):
    from openai.types.responses import Response, ResponseStreamEvent

    summary = [{"type": "summary_text", "text": THOUGHT}]
    thinking = {
        "type": "reasoning",
        "id": "rs_1",
        "summary": summary,
        "encrypted_content": "sealed",
    }
    part = {"type": "output_text", "text": text, "annotations": []}
    message = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
    steps = [
        (thinking, {"summary": []}, "reasoning_summary_text", THOUGHT),
        (message | {"content": [part]}, {"content": []}, "output_text", text),
    ]
    if arguments:
        call = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "echo"}
        call["arguments"] = json.dumps(arguments)
        steps.append((call, {"arguments": ""}, "function_call_arguments", call["arguments"]))
    response = {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": "m",
        "status": "incomplete" if cut else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
        "error": None,
        "output": [item for item, *_ in steps],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": 100,
            "input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 0},
            "output_tokens": 20,
            "output_tokens_details": {"reasoning_tokens": 5},
            "total_tokens": 120,
        },
    }
    if whole:
        return {"json": valid(Response, response)}
    started = response | {"status": "in_progress", "output": [], "usage": None}
    events = [{"type": "response.created", "response": started}]
    for index, (item, empty, kind, content) in enumerate(steps):
        at = {"output_index": index}
        within = {"item_id": item["id"], "content_index": 0, "summary_index": 0, "logprobs": []}
        events.append({"type": "response.output_item.added", "item": item | empty, **at})
        for half in halves(content):
            events.append({"type": f"response.{kind}.delta", "delta": half, **at, **within})
        events.append({"type": "response.output_item.done", "item": item, **at})
    events.append({"type": f"response.{response['status']}", "response": response})
    numbered = [event | {"sequence_number": number} for number, event in enumerate(events)]
    return {"sse": [valid(ResponseStreamEvent, event) for event in numbered]}


def anthropic(text, arguments=None, *, cut=False, whole=False):
    from anthropic.types import Message, RawMessageStreamEvent

    thinking = {"type": "thinking", "thinking": THOUGHT, "signature": "sealed"}
    thinking_deltas = [{"type": "thinking_delta", "thinking": half} for half in halves(THOUGHT)]
    thinking_deltas.append({"type": "signature_delta", "signature": "sealed"})
    text_deltas = [{"type": "text_delta", "text": half} for half in halves(text)]
    steps = [
        (thinking, {"thinking": "", "signature": ""}, thinking_deltas),
        ({"type": "text", "text": text}, {"text": ""}, text_deltas),
    ]
    if arguments:
        call = {"type": "tool_use", "id": "call_1", "name": "echo", "input": arguments}
        pieces = halves(json.dumps(arguments))
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        steps.append((call, {"input": {}}, deltas))
    reason = "max_tokens" if cut else "tool_use" if arguments else "end_turn"
    usage = {"input_tokens": 30, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 10}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": []}
    if whole:
        message |= {"content": [block for block, *_ in steps], "stop_reason": reason}
        return {"json": valid(Message, message | {"usage": usage | {"output_tokens": 20}})}
    opening = message | {"usage": usage | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": opening}]
    for index, (block, empty, deltas) in enumerate(steps):
        events.append(
            {"type": "content_block_start", "index": index, "content_block": block | empty}
        )
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    ending = {"delta": {"stop_reason": reason}, "usage": {"output_tokens": 20}}
    events += [{"type": "message_delta", **ending}, {"type": "message_stop"}]
    return {"sse": [{"type": "ping"}, *(valid(RawMessageStreamEvent, e) for e in events)]}


def check_request(wire, body):
    if wire == "chat":
        from openai.types.chat.completion_create_params import CompletionCreateParams as Params
    elif wire == "responses":
        from openai.types.responses.response_create_params import ResponseCreateParams as Params
    else:
        from anthropic.types.message_create_params import MessageCreateParams as Params
    valid(Params, body)


WIRES = {"chat": chat, "responses": responses, "anthropic": anthropic}
