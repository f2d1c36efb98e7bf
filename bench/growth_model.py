"""The model of the growth benchmarks. A request's model name says how it behaves.

paced   300 tokens at 30 a second, each of them the time at which it was sent
slow    one word, after half a second
long    one tool call, every time
"""

import argparse
import asyncio
import json
import re
import secrets
import time
from contextlib import suppress
from typing import Any

import uvloop

TOKENS, TOKENS_PER_SECOND = 300, 30
SLOW_SECONDS = 0.5

_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"


def _frame(data: str) -> bytes:
    event = f"data: {data}\n\n".encode()
    return b"%x\r\n%b\r\n" % (len(event), event)


def _chunk(delta: dict[str, Any], finish_reason: str | None = None) -> bytes:
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    base = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 0, "model": "mock"}
    return _frame(json.dumps(base | {"choices": [choice]}))


async def _answer(name: bytes, writer: asyncio.StreamWriter) -> None:
    writer.write(_HEAD)
    if name == b"paced":
        start = time.monotonic()
        for number in range(TOKENS):
            await asyncio.sleep(start + number / TOKENS_PER_SECOND - time.monotonic())
            writer.write(_chunk({"content": f"{time.time():.4f} "}))
    elif name == b"slow":
        await asyncio.sleep(SLOW_SECONDS)
        writer.write(_chunk({"content": "done"}))
    else:
        call = {"id": f"c{secrets.token_hex(4)}", "function": {"name": "fetch", "arguments": "{}"}}
        writer.write(_chunk({"tool_calls": [call]}))
    writer.write(_chunk({}, "stop") + _frame("[DONE]") + b"0\r\n\r\n")


async def _serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.findall(rb"(?i)content-length: (\d+)", head)[0]))
            await _answer(re.findall(rb'"model":"(\w+)"', body[:200])[0], writer)
    writer.close()


async def _main(port: int) -> None:
    server = await asyncio.start_server(_serve, "127.0.0.1", port, backlog=4096)
    await server.serve_forever()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--port", type=int, required=True)
    uvloop.run(_main(parser.parse_args().port))
