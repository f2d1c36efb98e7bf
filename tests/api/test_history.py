import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepwell.core.errors import InvalidRequest
from stepwell.core.history import checked_history

HELLO = {"role": "user", "content": "Hello"}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}


def asks(*ids, arguments="{}"):
    function = {"name": "look", "arguments": arguments}
    calls = [{"id": id, "type": "function", "function": function} for id in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def answers(id):
    return {"role": "tool", "tool_call_id": id, "content": "found"}


def test_messages_as_the_openai_sdk_dumps_them_lose_only_what_is_empty():
    unused = dict.fromkeys(["refusal", "audio", "function_call", "tool_calls", "name"])
    saved = [
        {"role": "developer", "content": [{"type": "text", "text": "Be brief."}]},
        {"role": "user", "name": "ada", "content": [{"type": "text", "text": "This?"}, IMAGE]},
        unused | asks("a", "b") | {"annotations": []},
        answers("b") | {"name": "look", "content": [{"type": "text", "text": "found"}]},
        answers("a") | {"content": None},
        unused | {"role": "assistant", "content": ""},
        unused | {"role": "assistant", "content": None, "refusal": "No."},
        {"role": "assistant", "content": "Done.", "tool_calls": []},
    ]
    assert checked_history(saved) == [
        {"role": "developer", "content": "Be brief."},
        saved[1],
        asks("a", "b"),
        answers("b"),
        answers("a") | {"content": ""},
        {"role": "assistant", "content": "No."},
        {"role": "assistant", "content": "Done."},
    ]


def test_a_provider_may_use_one_call_id_again_in_a_later_message():
    saved = [HELLO, asks("a"), answers("a"), asks("a"), answers("a")]
    assert checked_history(saved) == saved


@pytest.mark.parametrize(
    ("saved", "stored"),
    [
        ('{"a": 1}', '{"a": 1}'),
        ({"a": 1}, '{"a":1}'),
        ("", "{}"),
        (None, "{}"),
        ("{cut", '{"invalid_arguments":"{cut"}'),
    ],
)
def test_arguments_become_a_json_object(saved, stored):
    history = checked_history([asks("a", arguments=saved), answers("a")])
    assert history[0] == asks("a", arguments=stored)


@pytest.mark.parametrize(
    ("rest", "place"),
    [
        ([{"role": "robot", "content": "x"}], "history[1]"),
        ([{"role": "user"}], "history[1]"),
        ([{"role": "user", "content": 5}], "history[1].content"),
        ([{"role": "user", "content": [IMAGE, {"type": "attachment"}]}], "history[1].content[1]"),
        ([{"role": "assistant", "content": [IMAGE]}], "history[1]"),
        ([{"role": "assistant", "content": "x", "extra": {"a": 1}}], "history[1].extra"),
        ([{"role": "assistant", "function_call": {"name": "f"}}], "history[1].function_call"),
        ([{"role": "assistant", "tool_calls": [{"id": "a"}]}], "history[1].tool_calls[0]"),
        ([answers("a")], "history[1]"),
        ([asks("a")], "history[1]"),
        ([asks("a", "a"), answers("a"), answers("a")], "history[1]"),
        ([asks("a", "b"), answers("a"), HELLO, answers("b")], "history[1]"),
        ([asks("a"), answers("a"), answers("a")], "history[3]"),
    ],
)
def test_an_invalid_message_is_named_by_its_index(rest, place):
    with pytest.raises(InvalidRequest, match=re.escape(f"`{place}`")):
        checked_history([HELLO, *rest])


PIECES = [HELLO, asks("a"), asks("a", "b"), answers("a"), answers("b"), {"role": "assistant"}]


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=5))
def test_whatever_is_accepted_has_each_result_straight_after_its_call(saved):
    try:
        rest = checked_history(saved)
    except InvalidRequest:
        return
    while rest:
        message = rest.pop(0)
        assert message["role"] != "tool"
        ids = {call["id"] for call in message.get("tool_calls", [])}
        assert {rest.pop(0)["tool_call_id"] for _ in ids} == ids
