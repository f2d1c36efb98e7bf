"""The demo's scripted model, as a Chat Completions server.

python -m stepwell.demo.model --port 9000
OPENAI_BASE_URL=http://127.0.0.1:9000/v1 STEPWELL_MODEL=openai:scripted stepwell dev ...
"""

import argparse
import contextlib
import json
import re
import signal
import time
import uuid
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from stepwell.core.messages import Message
from stepwell.demo.script import next_reply

_SECONDS_PER_WORD = 0.02
_CHARACTERS_PER_TOKEN = 4  # A script has no tokens, so its usage is this estimate.


class Server(ThreadingHTTPServer):
    request_queue_size = 1024


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        if self.path == "/healthz":
            self._send_json(200, {"status": "ok"})
        else:
            self._refuse(404, "Only POST /v1/chat/completions and GET /healthz are served.")

    def do_POST(self) -> None:
        try:
            request = json.loads(self.rfile.read(max(0, int(self.headers["Content-Length"]))))
            message = next_reply(request["messages"]).message()
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            return self._refuse(400, f"This is not a request of the demo's agent: {error!r}")
        head = {"id": uuid.uuid4().hex, "created": int(time.time()), "model": "scripted"}
        usage = _usage(request["messages"], message)
        end = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        if not request.get("stream"):
            body = {"object": "chat.completion", "choices": [end | {"message": message}]}
            return self._send_json(200, head | body | {"usage": usage})

        self._begin(200, "text/event-stream")
        head["object"] = "chat.completion.chunk"
        with contextlib.suppress(ConnectionError):  # The job was cancelled.
            for delta in _deltas(message):
                self._send_event(json.dumps(head | {"choices": [{"index": 0, "delta": delta}]}))
                time.sleep(_SECONDS_PER_WORD)
            self._send_event(json.dumps(head | {"choices": [end | {"delta": {}}], "usage": usage}))
            self._send_event("[DONE]")
        return None

    def log_message(self, format: str, *args: Any) -> None:
        """Health probes would fill the log."""

    def _begin(self, status: int, media_type: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", media_type)
        self.end_headers()

    def _send_event(self, data: str) -> None:
        self.wfile.write(f"data: {data}\n\n".encode())

    def _send_json(self, status: int, body: dict[str, Any]) -> None:
        self._begin(status, "application/json")
        self.wfile.write(json.dumps(body).encode())

    def _refuse(self, status: int, message: str) -> None:
        self._send_json(status, {"error": {"message": message}})


def _deltas(message: Message) -> Iterator[dict[str, Any]]:
    yield {"role": "assistant"}
    for word in re.findall(r"\s*\S+", message["content"] or ""):
        yield {"content": word}
    for index, call in enumerate(message.get("tool_calls", [])):
        yield {"tool_calls": [call | {"index": index}]}


def _usage(prompt: list[Message], reply: Message) -> dict[str, int]:
    read, written = (len(json.dumps(part)) // _CHARACTERS_PER_TOKEN for part in (prompt, reply))
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def main() -> None:
    parser = argparse.ArgumentParser(description="Serve the demo's scripted model.")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=9000)
    options = parser.parse_args()
    # A container's first process ignores SIGTERM unless it has a handler.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        server = Server((options.host, options.port), Handler)
    except (OSError, OverflowError) as error:
        parser.exit(1, f"Cannot listen on {options.host}:{options.port}: {error}\n")
    with server, contextlib.suppress(KeyboardInterrupt):
        print(f"Scripted model at http://{options.host}:{server.server_port}/v1", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
