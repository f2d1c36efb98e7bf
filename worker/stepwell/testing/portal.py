"""An event loop on a thread of its own, so that sync and async tests call it alike."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any, TypeVar

T = TypeVar("T")


class Portal:
    """The loop lives inside `lifetime`."""

    def __init__(self, lifetime: AbstractAsyncContextManager[None]) -> None:
        self._stopping = asyncio.Event()
        started: Future[asyncio.AbstractEventLoop] = Future()
        self._thread = threading.Thread(
            target=asyncio.run,
            args=[self._live(lifetime, started)],
            name="stepwell-harness",
            daemon=True,
        )
        self._thread.start()
        self._loop = started.result()

    def call(self, work: Coroutine[Any, Any, T]) -> T:
        if self._stopping.is_set():
            work.close()
            raise RuntimeError("This Harness is closed. Use it inside its `with` block.")
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def stop(self) -> None:
        """Never blocks, since the garbage collector may call it on any thread."""
        with suppress(RuntimeError):  # It has stopped already.
            self._loop.call_soon_threadsafe(self._stopping.set)

    def close(self) -> None:
        self.stop()
        self._thread.join()

    async def _live(
        self,
        lifetime: AbstractAsyncContextManager[None],
        started: Future[asyncio.AbstractEventLoop],
    ) -> None:
        try:
            async with lifetime:
                started.set_result(asyncio.get_running_loop())
                await self._stopping.wait()
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)
