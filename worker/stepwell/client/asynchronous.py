"""The client for asyncio code."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine
from functools import cached_property
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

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


def _method(
    make_plan: Callable[P, Plan[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        plan = make_plan(*args, **kwargs)
        try:
            request = next(plan)
            while True:
                request = plan.send(await self._send(request))
        except StopIteration as stop:
            result: T = stop.value
            return result

    return described_as(make_plan, method)


class AsyncClient(BaseClient):
    """`Client`, with methods to await. Use one within a single event loop."""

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

    async def events(self, job: Job | str, *, after: int = 0) -> AsyncGenerator[Event, None]:
        """The job's events after number `after`, up to `JobFinished`. Reconnects by itself."""
        import httpx2

        reader = EventReader(job, after)
        retries = self._retries(reader.request)
        while True:
            try:
                async with self._http.stream(**self._arguments(reader.request)) as response:
                    if response.is_success:
                        reader.begin(response)
                        retries.reset()
                        async for chunk in response.aiter_bytes():
                            for event in reader.feed(chunk):
                                yield event
                        pause = RECONNECT_PAUSE
                    else:
                        await response.aread()
                        pause = retries.after_response(response)
            except httpx2.RequestError as error:
                pause = 0 if reader.finished else retries.after_break(error)
            if reader.finished:
                return
            await asyncio.sleep(pause)

    async def close(self) -> None:
        """Close the connections. A later call opens new ones."""
        if http := vars(self).pop("_http", None):
            await http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.close()

    @cached_property
    def _http(self) -> "httpx2.AsyncClient":
        import httpx2

        return httpx2.AsyncClient(**self._pool_options())

    async def _send(self, request: Request) -> "httpx2.Response":
        import httpx2

        retries = self._retries(request)
        while True:
            try:
                response = await self._http.request(**self._arguments(request))
            except httpx2.RequestError as error:
                await asyncio.sleep(retries.after_break(error))
            else:
                if response.is_success:
                    return response
                await asyncio.sleep(retries.after_response(response))
