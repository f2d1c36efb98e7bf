"""Text mode, inbound: from what a model wrote to the reply that a native call would give."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from stepwell.agents.hooks import ModelRequest
from stepwell.core import jsontext
from stepwell.core.messages import Delta, Reply, ToolSpec
from stepwell.models.arguments import BadArguments, end_of_object, parse_arguments
from stepwell.models.assembly import new_call_id, read_call
from stepwell.models.errors import UnparsableReply
from stepwell.models.react_prompt import offered_tools

# What models call each field, without case, spaces or underscores.
_FIELDS = {
    **dict.fromkeys(("thought", "thoughts"), "thought"),
    **dict.fromkeys(("action", "tool", "toolname"), "action"),
    **dict.fromkeys(("arguments", "args", "actioninput", "toolinput", "actionargs"), "arguments"),
    **dict.fromkeys(("input", "parameters", "actionarguments"), "arguments"),
    **dict.fromkeys(("finalanswer", "answer"), "answer"),
    "observation": "observation",
}
_LABEL = re.compile(r"^[ \t>#*-]*+([a-z][a-z _]{2,20}+)\d*+[ *]*+:\**[ \t]*", re.I | re.M)
_INLINE_ANSWER = re.compile(r"(?<=[.!?] )(?=final[ _]answer:)", re.I)
_OBJECT = re.compile(r"""\{\s*["']?[\w ]+["']?\s*:""")
_CODE = re.compile(
    r"^[ \t]*(`{3,})(?:python3?|py)[ \t]*\r?\n(.*?)(^[ \t]*\1\s*$|\1\s*\Z|\Z)", re.I | re.M | re.S
)
_NO_ACTION = {"", "none", "null", "na", "finalanswer", "answer", "finish"}
_UNFINISHED = "The reply was cut off. Write it again, shorter."


@dataclass(frozen=True, slots=True)
class _Move:
    """An action with its arguments as text, or an answer."""

    thought: str = ""
    action: str | None = None
    arguments: str = ""
    answer: str = ""


def read_text_reply(raw: Reply, request: ModelRequest) -> Reply:
    if raw.tool_calls:  # The server found a call in the text by itself.
        return raw
    tools = offered_tools(request)
    if not tools:
        return _unwrapped(raw, request)
    move = _read_move(raw, tools, is_typed=request.output_schema is not None)
    reply = replace(raw, reasoning="\n".join(filter(None, [raw.reasoning, move.thought])), extra={})
    if move.action is None:
        if not move.answer.strip():
            raise UnparsableReply("It has neither an action nor a final answer.", raw.text)
        if request.tool_choice not in (None, "auto"):
            raise UnparsableReply("You must use a tool before you answer.", raw.text)
        return replace(reply, text=move.answer)
    call = read_call(new_call_id(), move.action, _as_object(move, tools), raw.finish_reason)
    if call.problem and raw.finish_reason != "length":
        raise UnparsableReply(call.problem, raw.text)
    reason = "length" if call.problem else "tool_calls"
    return replace(reply, text="", tool_calls=[call], finish_reason=reason)


def deltas_of(reply: Reply) -> Iterator[Delta]:
    if reply.reasoning:
        yield Delta("reasoning", reply.reasoning)
    if reply.text:
        yield Delta("text", reply.text)
    for index, call in enumerate(reply.tool_calls):
        yield Delta("tool_call", jsontext.dumps(call.arguments), index, call.name)


def _unwrapped(raw: Reply, request: ModelRequest) -> Reply:
    """With no tools, no format was asked for. A model may use it all the same."""
    if not re.search(r"(?i)final[ _]answer\W{0,3}:", raw.text):
        return raw
    if "final_answer" in (request.output_schema or {}).get("properties", ()):
        return raw
    try:
        return replace(raw, text=_read_move(raw, [], is_typed=False).answer or raw.text)
    except UnparsableReply:
        return raw


def _read_move(raw: Reply, tools: list[ToolSpec], is_typed: bool) -> _Move:
    """Go by the form that starts first, since each may quote the others."""
    text = raw.text
    if not text.lstrip().startswith(("{", "`")):
        text = _INLINE_ANSWER.sub("\n", text, count=1)
    labels = [label for label in _LABEL.finditer(text) if _plain(label[1]) in _FIELDS]
    moves = (label.start() for label in labels if _FIELDS[_plain(label[1])] in ("action", "answer"))
    labelled_at = next(moves, len(text))
    coder = next((tool for tool in tools if tool.code_argument), None)
    code = _CODE.search(text) if coder else None
    position = 0
    while found := _OBJECT.search(
        text, position, min(labelled_at, code.start() if code else len(text))
    ):
        try:
            position = end_of_object(text, found.start())
            fields = parse_arguments(text[found.start() : position])
        except BadArguments as why:
            if labelled_at < len(text) or code:
                break
            raise UnparsableReply(f"Its JSON is not valid: {why}.", text) from None
        if move := _from_object(fields, tools, is_typed):
            return move
    labelled = _from_labels(text, labels, is_typed, tools)
    if coder and code:
        is_its_argument = labelled.action == coder.name and not labelled.arguments.startswith("{")
        if (
            code.start() < labelled_at
            or is_its_argument
            or not (labelled.action or labelled.answer)
        ):
            if not code[3]:
                raise UnparsableReply(_UNFINISHED, text)
            arguments = jsontext.dumps({coder.code_argument: textwrap.dedent(code[2]).rstrip()})
            thought = _LABEL.sub("", text[: min(code.start(), labelled_at)]).strip()
            return _Move(thought, coder.name, arguments)
    return labelled


def _from_object(raw: dict[str, Any], tools: list[ToolSpec], is_typed: bool) -> _Move | None:
    fields = _under_our_names(raw)
    names = [tool.name for tool in tools]
    action = fields.get("action")
    if isinstance(action, dict):
        fields |= _under_our_names(action)
        action = action.get("tool") or action.get("name")
    elif action is None and fields.get("name") in names:  # The form of a native call.
        action = fields["name"]
    is_move = action in names or any(_plain(name) == "finalanswer" for name in raw)
    if is_typed and not (is_move or "thought" in fields or "arguments" in fields):
        return _Move(answer=jsontext.dumps(raw))
    if not fields.keys() & {"action", "answer"} and action is None:
        return None
    if "arguments" not in fields and action in names:  # They stand beside the action.
        beside = {n: v for n, v in raw.items() if _plain(n) not in _FIELDS and v != action}
        fields["arguments"] = beside
    texts = {name: _as_text(value) for name, value in fields.items()}
    return _move(texts | {"action": _as_text(action)}, names)


def _under_our_names(raw: dict[str, Any]) -> dict[str, Any]:
    return {_FIELDS.get(_plain(name)) or name: value for name, value in raw.items()}


def _from_labels(
    text: str, labels: list[re.Match[str]], is_typed: bool, tools: list[ToolSpec]
) -> _Move:
    names = [tool.name for tool in tools]
    fields: dict[str, str] = {}
    for label, following in zip(labels, [*labels[1:], None], strict=False):
        field = _FIELDS[_plain(label[1])]
        if field == "observation" or (field == "action" and field in fields):
            break  # From here on, the model imagines what happens next.
        rest = text[label.end() :].strip()
        if field == "answer":  # It runs to the end, whatever it contains.
            fields[field] = rest
            break
        if field != "arguments" or not rest.startswith(("{", "`")):
            rest = text[label.end() : following.start() if following else None].strip()
        fields.setdefault(field, rest)
    action = fields.get("action", "")
    if _OBJECT.match(action.removeprefix("```json").lstrip("` \r\n")):
        try:
            move = _from_object(parse_arguments(_first_object(action)), tools, is_typed)
        except BadArguments as why:
            raise UnparsableReply(f"Its JSON is not valid: {why}.", text) from None
        return replace(move or _Move(), thought=fields.get("thought", ""))
    inline = re.match(r"(?s)[\s`*\"'\[]*([\w.-]*\w)[`*\"'\]]*\s*(?:\((.*)\)|(\{.*))?", action)
    if inline and _plain(action.partition("\n")[0]) not in _NO_ACTION:
        fields["action"] = inline[1]
        fields.setdefault("arguments", inline[2] or inline[3] or "")
    return _move(fields, names)


def _move(fields: dict[str, str], names: list[str]) -> _Move:
    thought, arguments = fields.get("thought", ""), fields.get("arguments", "")
    action = fields.get("action", "").strip()
    same = [name for name in names if name == action] or [
        name for name in names if _plain(name) == _plain(action)
    ]
    if same or _plain(action) not in _NO_ACTION:
        return _Move(thought, same[0] if same else action, arguments)
    if "answer" in fields or _plain(action) not in ("finalanswer", "answer", "finish"):
        return _Move(thought, answer=fields.get("answer", ""))
    try:  # The answer is the argument of a made-up tool.
        (answer,) = parse_arguments(arguments).values()
    except ValueError:
        answer = arguments
    return _Move(thought, answer=_as_text(answer))


def _as_object(move: _Move, tools: list[ToolSpec]) -> str:
    """The arguments alone. A bare value does for a tool that takes just one."""
    text = move.arguments.strip()
    tool = next((tool for tool in tools if tool.name == move.action), None)
    names = list(tool.parameters.get("properties", ())) if tool else []
    if text.startswith(("{", "`")):
        return _first_object(text)
    if _plain(text) in ("", "none", "null", "na"):
        return ""
    if len(names) != 1 or re.match(rf"{re.escape(names[0])}\s*[=:]", text) or "{" in text:
        return text
    return jsontext.dumps({names[0]: text.strip("\"'")})


def _first_object(text: str) -> str:
    try:
        start = text.index("{")
        return text[start : end_of_object(text, start)]
    except ValueError:
        return text


def _as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else jsontext.dumps(value)


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
