"""A Redis in memory, whose clock stands still."""

import time
from typing import Any

import fakeredis
from fakeredis.aioredis import FakeAsyncRedisConnection
from redis.asyncio import ConnectionPool


class MemoryRedis:
    def __init__(self, prefix: str) -> None:
        server = fakeredis.FakeServer(version=(7,))
        self._redis: Any = fakeredis.FakeRedis(server=server, decode_responses=True)
        self._prefix = prefix
        self.pool = ConnectionPool(
            connection_class=_StillConnection, server=server, protocol=2, now=int(time.time())
        )

    def end_waits(self) -> bool:
        """Make backoffs and rate limits due at the next sweep. False if there are none.

        Moving the clock to them would also bring approvals and deadlines nearer.
        """
        timers = f"{self._prefix}:timers"
        waits = [t for t in self._redis.zrange(timers, 0, -1) if t.startswith(("step|", "gate|"))]
        for timer in waits:
            self._redis.zadd(timers, {timer: 0})
            if timer.startswith("gate|"):
                gate = f"{self._prefix}:gate:{timer.removeprefix('gate|')}"
                self._redis.hdel(gate, "cool_until", "tokens")
                self._redis.delete(f"{gate}:log", f"{gate}:cost")
        return bool(waits)


class _StillConnection(FakeAsyncRedisConnection):
    """So that a slow machine or a breakpoint expires nothing."""

    def __init__(self, *, now: int, **options: Any) -> None:
        super().__init__(**options)
        self._now = now

    async def _connect(self) -> None:
        await super()._connect()
        socket: Any = self._sock
        socket.time = lambda: [b"%d" % self._now, b"0"]
