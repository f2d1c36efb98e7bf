"""The few parameters that mean the same everywhere, under each provider's name for them."""

from collections.abc import Mapping
from typing import Any

_LENGTH_NAMES = ("max_tokens", "max_completion_tokens", "max_output_tokens")


def merged_params(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Later layers win. A reply's length is `max_tokens`, however it was spelt."""
    return {
        "max_tokens" if name in _LENGTH_NAMES else name: value
        for layer in layers
        for name, value in (*layer.items(), *(layer.get("extra_body") or {}).items())
        if name != "extra_body"
    }


def with_params(body: dict[str, Any], params: dict[str, Any], length_name: str) -> dict[str, Any]:
    """`body` under `params`. Objects merge, and None takes a field out."""
    body = dict(body)
    for name, value in params.items():
        name = length_name if name == "max_tokens" else name
        both = isinstance(value, dict) and isinstance(body.get(name), dict)
        body[name] = body[name] | value if both else value
    if not body.get("tools"):  # These are refused without tools, as in a side call.
        body["parallel_tool_calls"] = body["tool_choice"] = None
    return {name: value for name, value in body.items() if value is not None}
