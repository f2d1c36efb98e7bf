"""Reads a job's server-sent events, across as many connections as it takes."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

from stepwell.client.errors import ApiError
from stepwell.client.routes import Request, events_request
from stepwell.core.events import Event, JobFinished, parse_event
from stepwell.core.records import Job

if TYPE_CHECKING:
    import httpx2

RECONNECT_PAUSE = 0.2  # Seconds, after an API that is shutting down ends a stream early.


class EventReader:
    def __init__(self, job: Job | str, after: int) -> None:
        self._job = job
        self._after = after
        self._line = bytearray()
        self._data: list[bytes] = []
        self.finished = False

    @property
    def request(self) -> Request:
        """The request for whatever follows the last event read."""
        return events_request(self._job, self._after)

    def begin(self, response: "httpx2.Response") -> None:
        """Start on a successful response. What a broken one left half sent comes again."""
        self._line.clear()
        self._data.clear()
        self.finished = response.status_code == 204
        if not self.finished and "event-stream" not in response.headers.get("Content-Type", ""):
            raise ApiError.unexpected(response)

    def feed(self, chunk: bytes) -> Iterator[Event]:
        # Split as bytes: as text, U+2028 and its kin would end lines, and JSON may hold them.
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            line = bytes(self._line + end).removesuffix(b"\r")
            self._line.clear()
            if line.startswith(b"data:"):
                self._data.append(line.removeprefix(b"data:"))
            elif not line and self._data:
                event = parse_event(json.loads(b"\n".join(self._data)))
                self._data.clear()
                self._after = event.seq
                self.finished = isinstance(event, JobFinished)
                yield event
        self._line += rest
