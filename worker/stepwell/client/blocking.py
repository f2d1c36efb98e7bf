"""The client for code that may block."""

import time
from collections.abc import Callable, Generator
from functools import cached_property
from typing import TYPE_CHECKING, Concatenate, ParamSpec, Self, TypeVar

from stepwell.client import routes
from stepwell.client.base import BaseClient, described_as
from stepwell.client.routes import Plan, Request
from stepwell.client.stream import RECONNECT_PAUSE, EventReader
from stepwell.core.events import Event
from stepwell.core.records import Job

if TYPE_CHECKING:
    import httpx2

P = ParamSpec("P")
T = TypeVar("T")


def _method(make_plan: Callable[P, Plan[T]]) -> Callable[Concatenate["Client", P], T]:
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        plan = make_plan(*args, **kwargs)
        try:
            request = next(plan)
            while True:
                request = plan.send(self._send(request))
        except StopIteration as stop:
            result: T = stop.value
            return result

    return described_as(make_plan, method)


class Client(BaseClient):
    """A method for each route of the REST API. Threads may share one."""

    submit = _method(routes.submit)
    run = _method(routes.run)
    get = _method(routes.get)
    list = _method(routes.list_jobs)
    messages = _method(routes.messages)
    tool_calls = _method(routes.tool_calls)
    cancel = _method(routes.cancel)
    send = _method(routes.send)
    approve = _method(routes.approve)
    deny = _method(routes.deny)
    delete = _method(routes.delete)
    conversation = _method(routes.conversation)
    delete_conversation = _method(routes.delete_conversation)
    upload = _method(routes.upload)
    download = _method(routes.download)
    agents = _method(routes.agents)

    def events(self, job: Job | str, *, after: int = 0) -> Generator[Event, None, None]:
        """The job's events after number `after`, up to `JobFinished`. Reconnects by itself."""
        import httpx2

        reader = EventReader(job, after)
        retries = self._retries(reader.request)
        while True:
            try:
                with self._http.stream(**self._arguments(reader.request)) as response:
                    if response.is_success:
                        reader.begin(response)
                        retries.reset()
                        for chunk in response.iter_bytes():
                            yield from reader.feed(chunk)
                        pause = RECONNECT_PAUSE
                    else:
                        response.read()
                        pause = retries.after_response(response)
            except httpx2.RequestError as error:
                pause = 0 if reader.finished else retries.after_break(error)
            if reader.finished:
                return
            time.sleep(pause)

    def close(self) -> None:
        """Close the connections. A later call opens new ones."""
        if http := vars(self).pop("_http", None):
            http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    @cached_property
    def _http(self) -> "httpx2.Client":
        import httpx2

        return httpx2.Client(**self._pool_options())

    def _send(self, request: Request) -> "httpx2.Response":
        import httpx2

        retries = self._retries(request)
        while True:
            try:
                response = self._http.request(**self._arguments(request))
            except httpx2.RequestError as error:
                time.sleep(retries.after_break(error))
            else:
                if response.is_success:
                    return response
                time.sleep(retries.after_response(response))
