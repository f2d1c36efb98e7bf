import asyncio
import inspect
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from stepwell.client import AsyncClient, Client


class Blocking:
    """An AsyncClient that is called as a Client is, so that each test covers both."""

    def __init__(self, client, runner):
        self.client, self.runner = client, runner

    def __getattr__(self, name):
        def call(*args, **kwargs):
            result = getattr(self.client, name)(*args, **kwargs)
            return self.iterate(result) if inspect.isasyncgen(result) else self.runner.run(result)

        return call

    def iterate(self, events):
        async def following():
            return await anext(events, None)

        while (event := self.runner.run(following())) is not None:
            yield event


@pytest.fixture(params=["Client", "AsyncClient"])
def connect(request):
    clients = []

    def connect(*args, **options):
        if request.param == "Client":
            clients.append(Client(*args, **options))
        else:
            clients.append(Blocking(AsyncClient(*args, **options), runner))
        return clients[-1]

    with asyncio.Runner() as runner:
        yield connect
        for client in clients:
            client.close()


@pytest.fixture
def wire():
    """A server that plays `answers` in turn: (status, body), or None to hang up."""
    answers, requests = [], []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
            if (answer := answers.pop(0)) is None:
                return
            status, content = answer
            is_stream = isinstance(content, bytes)
            self.send_response(status)
            self.send_header("Content-Type", "text/event-stream" if is_stream else "text/plain")
            self.end_headers()
            self.wfile.write(content if is_stream else json.dumps(content).encode())

        do_GET = do_POST = do_DELETE = answer

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        yield SimpleNamespace(url=url, answers=answers, requests=requests)
        server.shutdown()
