"""Each client method, written once and without I/O.

A plan is a generator that yields requests and is sent their successful responses. `Client` and
`AsyncClient` differ only in how they carry a request out.
"""

import json
import mimetypes
import os
import time
import uuid
from collections.abc import Generator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar
from urllib.parse import quote

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from stepwell.client.errors import ApiError
from stepwell.core.errors import InvalidRequest
from stepwell.core.messages import Message
from stepwell.core.records import (
    AgentInfo,
    Conversation,
    File,
    Job,
    Page,
    PendingApproval,
    Status,
    ToolCallRecord,
)

if TYPE_CHECKING:
    import httpx2

T = TypeVar("T")
R = TypeVar("R", bound=BaseModel)
Content: TypeAlias = str | list[dict[str, Any]]

_LONGEST_POLL = 25  # Seconds. Longer saves requests, but proxies close a quiet one at 30 or 60.


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: dict[str, Any] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes | None = None
    file: tuple[str, bytes, str] | None = None
    wait: float = 0  # How long the API may stay silent on purpose.
    repeatable: bool = True  # Whether it may be sent again when its outcome is unknown.


Plan: TypeAlias = Generator[Request, "httpx2.Response", T]


def submit(
    agent: str, input: Content | None = None, *, idempotency_key: str | None = None, **fields: Any
) -> Plan[Job]:
    """Start a job. `fields` are a submission's: `conversation_id`, `user`, `files`, limits..."""
    if isinstance(files := fields.get("files"), list | tuple):
        fields["files"] = [file.id if isinstance(file, File) else file for file in files]
    body = _json(agent=agent, input=input, **fields)
    key = quote(idempotency_key or uuid.uuid4().hex, safe=_VISIBLE_ASCII)
    headers = _JSON | {"Idempotency-Key": key}
    return _parse(Job, (yield Request("POST", "/v1/jobs", headers=headers, body=body)))


def run(agent: str, input: Content | None = None, **fields: Any) -> Plan[Job]:
    """Submit a job and return it once it is final, whatever its status."""
    job = yield from submit(agent, input, **fields)
    while not job.is_final:
        job = yield from get(job.id, wait=_LONGEST_POLL, until="final")
    return job


def get(job: Job | str, *, wait: float = 0, until: Literal["final"] | None = None) -> Plan[Job]:
    """The job, after up to `wait` seconds for it to be final or, without `until`, `waiting`."""
    deadline = time.monotonic() + wait
    while True:
        poll = round(min(wait, _LONGEST_POLL), 3)
        query = {"wait": poll, "until": until} if poll else {}
        job = _parse(Job, (yield Request("GET", _path("jobs", job), query, wait=poll)))
        wait = deadline - time.monotonic()
        if wait <= 0 or job.is_final or (job.status == "waiting" and until is None):
            return job


def list_jobs(
    *,
    status: Status | None = None,
    agent: str | None = None,
    conversation_id: str | None = None,
    user: str | None = None,
    parent_id: str | None = None,
    limit: int | None = None,
    cursor: str | None = None,
) -> Plan[Page[Job]]:
    """One page of jobs, newest first. Pass its `next_cursor` as `cursor` for the next."""
    query = {
        "status": status,
        "agent": agent,
        "conversation_id": conversation_id,
        "user": user,
        "parent_id": parent_id,
        "limit": limit,
        "cursor": cursor,
    }
    return _parse(Page[Job], (yield Request("GET", "/v1/jobs", query)))


def messages(job: Job | str) -> Plan[list[Message]]:
    """The job's whole transcript, in OpenAI message form."""
    return _every_page(Page[Message], _path("jobs", job, "messages"))


def tool_calls(job: Job | str) -> Plan[list[ToolCallRecord]]:
    """A record of each of the job's tool calls."""
    return _every_page(Page[ToolCallRecord], _path("jobs", job, "tool_calls"))


def cancel(job: Job | str) -> Plan[Job]:
    """Stop the job."""
    return _parse(Job, (yield Request("POST", _path("jobs", job, "cancel"))))


def send(
    job: Job | str, content: Content, *, deliver: Literal["steer", "follow_up"] = "steer"
) -> Plan[Job]:
    """Add a message: before the next model call, or as a `follow_up` when the job would end."""
    path, body = _path("jobs", job, "messages"), _json(content=content, deliver=deliver)
    return _parse(Job, (yield Request("POST", path, headers=_JSON, body=body, repeatable=False)))


def approve(
    job: Job | str, call_id: str | None = None, *, reason: str | None = None, by: str | None = None
) -> Plan[Job]:
    """Let a waiting call run. `call_id` may be left out if only one waits."""
    return _decide(job, call_id, _json(approve=True, reason=reason, by=by))


def deny(
    job: Job | str, call_id: str | None = None, *, reason: str | None = None, by: str | None = None
) -> Plan[Job]:
    """Refuse a waiting call. The model is told the reason."""
    return _decide(job, call_id, _json(approve=False, reason=reason, by=by))


def delete(job: Job | str) -> Plan[None]:
    """Remove a final job."""
    yield Request("DELETE", _path("jobs", job), repeatable=False)


def conversation(conversation_id: str) -> Plan[Conversation]:
    """The messages, state and jobs of a conversation."""
    return _parse(Conversation, (yield Request("GET", _path("conversations", conversation_id))))


def delete_conversation(conversation_id: str) -> Plan[None]:
    """Remove a conversation."""
    yield Request("DELETE", _path("conversations", conversation_id), repeatable=False)


def upload(
    source: str | os.PathLike[str] | bytes,
    *,
    name: str | None = None,
    media_type: str | None = None,
) -> Plan[File]:
    """Store a file, given as a path or as bytes, for use in a submission's `files`."""
    if isinstance(source, bytes):
        name, content = name or "file", source
    else:
        name, content = name or Path(source).name, Path(source).read_bytes()
    media_type = media_type or mimetypes.guess_type(name)[0] or "application/octet-stream"
    return _parse(File, (yield Request("POST", "/v1/files", file=(name, content, media_type))))


def download(file: File | str) -> Plan[bytes]:
    """The content of an uploaded file or an artifact."""
    return (yield Request("GET", _path("files", file))).content


def agents() -> Plan[list[AgentInfo]]:
    """The app's agents, with their tools and limits."""
    return _every_page(Page[AgentInfo], "/v1/agents")


def events_request(job: Job | str, after: int) -> Request:
    return Request("GET", _path("jobs", job, "events"), {"after": after or None})


_JSON = {"Content-Type": "application/json"}
_VISIBLE_ASCII = "".join(map(chr, range(0x21, 0x7F)))


def _decide(job: Job | str, call_id: str | None, body: bytes) -> Plan[Job]:
    if call_id is None:
        call_id = _only_waiting_call((yield from get(job))).call_id
    path = _path("jobs", job, "approvals", call_id)
    return _parse(Job, (yield Request("POST", path, headers=_JSON, body=body)))


def _only_waiting_call(job: Job) -> PendingApproval:
    if not (calls := job.pending_approvals):
        raise InvalidRequest(f"No call of job {job.id} waits for approval. It is {job.status}.")
    if len(calls) > 1:
        names = ", ".join(f"{call.call_id} ({call.tool})" for call in calls)
        raise InvalidRequest(f"{len(calls)} calls wait for approval. Name one: {names}.")
    return calls[0]


def _every_page(kind: type[Page[T]], path: str) -> Plan[list[T]]:
    items: list[T] = []
    cursor = None
    while True:
        page = _parse(kind, (yield Request("GET", path, {"cursor": cursor})))
        items += page.data
        if not (cursor := page.next_cursor):
            return items


def _path(*parts: str | Job | File) -> str:
    """Escapes each segment, dots too, so that no id can name another route."""
    segments = [part.id if isinstance(part, Job | File) else part for part in parts]
    for segment in segments:
        if not isinstance(segment, str) or not segment:
            raise InvalidRequest(f"An id is a string that is not empty, and {segment!r} is not.")
    escaped = (quote(s, safe="", errors="replace").replace(".", "%2E") for s in segments)
    return "/v1/" + "/".join(escaped)


def _json(**fields: Any) -> bytes:
    given = {name: value for name, value in fields.items() if value is not None}
    try:
        return json.dumps(given, allow_nan=False, default=to_jsonable_python).encode()
    except (TypeError, ValueError) as error:
        raise InvalidRequest(f"The request cannot be written as JSON: {error}") from None


def _parse(kind: type[R], response: "httpx2.Response") -> R:
    try:
        return kind.model_validate(response.json())
    except ValueError as error:
        raise ApiError.unexpected(response) from error
