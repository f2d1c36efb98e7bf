"""A scripted Chat Completions endpoint, in the test's own process.

    prompt = model.script(calls(("add", {"a": 1, "b": 2})), says("3"))
    job = client.run("agent", prompt)
    model.requests(prompt)  # the bodies that it got

A request follows the script whose prompt is the last to appear in its messages. Each request takes
the script's next turn; after the last, the answer is the text `done`. A turn may also be a function
of the request's body that returns a turn. Requests with no script go to `model.default`.
"""

import json
import re
import secrets
import select
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}


@dataclass
class Turn:
    """In `sse`, a dict is a data line, a string a raw line, and a Gate a pause."""

    sse: list = field(default_factory=list)
    json: object = None
    status: int = 200
    headers: dict = field(default_factory=dict)


class Gate:
    """Holds a reply until `open()`. `reached` and `hung_up` say what the caller did."""

    def __init__(self):
        self.reached, self.hung_up, self._open = (threading.Event() for _ in range(3))

    def open(self):
        self._open.set()

    def hold(self, connection):
        self.reached.set()
        while not self._open.wait(0.02):
            if select.select([connection], [], [], 0)[0]:
                self.hung_up.set()
                raise ConnectionResetError


def chunk(delta, finish_reason=None):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def _ending(reason, usage):
    return [
        chunk({}, reason),
        *([{"choices": [], "usage": usage}] if usage else []),
        "data: [DONE]",
    ]


def says(*pieces, usage=USAGE):
    """A text reply. A Gate among the pieces holds it there."""
    sse = [piece if isinstance(piece, Gate) else chunk({"content": piece}) for piece in pieces]
    return Turn([*sse, *_ending("stop", usage)])


def calls(*wanted, text=None, usage=USAGE):
    """A reply with tool calls, each a name or (name, arguments). A Gate holds it."""
    sse, index = [chunk({"content": text})] if text else [], 0
    for call in wanted:
        if isinstance(call, Gate):
            sse.append(call)
            continue
        name, arguments = (call, {}) if isinstance(call, str) else call
        function = {"name": name, "arguments": json.dumps(arguments)}
        entry = {"index": index, "id": f"c{secrets.token_hex(4)}", "function": function}
        sse.append(chunk({"tool_calls": [entry]}))
        index += 1
    return Turn([*sse, *_ending("tool_calls", usage)])


def fails(status, message="it failed", code=None, headers=None):
    return Turn([], {"error": {"message": message, "code": code}}, status, headers or {})


class Request(dict):
    """A request's body, with `.headers`, `.path` and the monotonic `.time` of its arrival."""


class ScriptedModel:
    def __init__(self):
        self.default = lambda body: says("done")
        self.unscripted = []
        self._turns, self._requests = {}, {}
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def script(self, *turns):
        """Returns the prompt that selects these turns."""
        prompt = f"prompt-{secrets.token_hex(6)}"
        self._turns[prompt], self._requests[prompt] = list(turns), []
        return prompt

    def requests(self, prompt):
        return list(self._requests[prompt])

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def _next_turn(self, request):
        contents = [message.get("content") for message in request.get("messages", ())]
        prompts = re.findall(r"prompt-[0-9a-f]{12}", json.dumps(contents))
        prompt = next((found for found in reversed(prompts) if found in self._turns), None)
        with self._lock:
            if prompt is None:
                self.unscripted.append(request)
                turn = self.default
            else:
                self._requests[prompt].append(request)
                turn = self._turns[prompt].pop(0) if self._turns[prompt] else says("done")
        return turn(request) if callable(turn) else turn


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024
    block_on_close = False

    def handle_error(self, request, client_address):
        """Tests kill callers on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = Request(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        request.headers, request.path, request.time = self.headers, self.path, time.monotonic()
        turn = self.server.model._next_turn(request)
        self.send_response(turn.status)
        for name, value in turn.headers.items():
            self.send_header(name, value)
        kind = "text/event-stream" if turn.json is None else "application/json"
        self.send_header("Content-Type", kind)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        if turn.json is not None:
            self._write(json.dumps(turn.json))
        for item in turn.sse:
            if isinstance(item, Gate):
                item.hold(self.connection)
            else:
                self._write(
                    (item if isinstance(item, str) else f"data: {json.dumps(item)}") + "\n\n"
                )
        self._write("")

    def _write(self, text):
        data = text.encode()
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))

    def log_message(self, *args):
        pass
