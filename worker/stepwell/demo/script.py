"""What the demo's stand-in for a model says: rules over the question and the tools' results."""

import json
import re
import uuid
from typing import Any

from stepwell.core.messages import Message, Reply, ToolCall, text_of


def next_reply(messages: list[Message]) -> Reply:
    """Look up each order of the last question, then track their parcels, then answer."""
    asked = max(index for index, message in enumerate(messages) if message["role"] == "user")
    question = text_of(messages[asked]["content"]).upper()
    order_ids = list(dict.fromkeys(re.findall(r"\b[A-Z]-\d+\b", question)))
    if not order_ids:
        return Reply("I am a script, and only look up orders. Name one from A-1001 to A-1004.")

    results = _results_by_argument(messages[asked:])
    if unknown := [id for id in order_ids if id not in results]:
        return _calls("find_order", "order_id", unknown)
    orders = [results[id] for id in order_ids if isinstance(results[id], dict)]
    parcel_ids = [order["parcel"] for order in orders if order["parcel"]]
    if untracked := [id for id in parcel_ids if id not in results]:
        return _calls("track_parcel", "parcel_id", untracked)
    return Reply(" ".join(_describe(id, results) for id in order_ids))


def _calls(tool: str, argument: str, values: list[str]) -> Reply:
    calls = [ToolCall(f"call_{uuid.uuid4().hex[:12]}", tool, {argument: id}) for id in values]
    return Reply(tool_calls=calls)


def _results_by_argument(messages: list[Message]) -> dict[str, Any]:
    """For each id that a tool was asked about, its row, or the text of its error."""
    asked: dict[str, str] = {}
    results: dict[str, Any] = {}
    for message in messages:
        for call in message.get("tool_calls") or []:
            (asked[call["id"]],) = json.loads(call["function"]["arguments"]).values()
        if message["role"] == "tool":
            text = text_of(message["content"])
            results[asked[message["tool_call_id"]]] = json.loads(text) if text[:1] == "{" else text
    return results


def _describe(order_id: str, results: dict[str, Any]) -> str:
    order = results[order_id]
    if isinstance(order, str):
        return f"I could not look up {order_id}: {order}"
    subject = f"Your {order['item']} ({order_id})"
    if isinstance(parcel := results.get(order["parcel"]), dict):
        return f"{subject} is at {parcel['location']}, and arrives in {parcel['days_left']} days."
    return f"{subject} is {order['status']}."
