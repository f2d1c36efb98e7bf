"""The metrics port: `/metrics`, and `/healthz` for a liveness probe."""

import socket
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from stepwell.core.errors import InvalidSettings
from stepwell.telemetry.metrics import Metrics


def serve_metrics(
    metrics: Metrics, host: str, port: int, is_alive: Callable[[], bool] = lambda: True
) -> None:
    """Serves from a daemon thread until the process ends."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            match self.path.partition("?")[0]:
                case "/metrics":
                    status, body = 200, generate_latest(metrics.registry)
                case "/healthz":
                    status, body = (200, b"ok\n") if is_alive() else (503, b"not consuming\n")
                case _:
                    status, body = 404, b"Try /metrics or /healthz.\n"
            self.send_response(status)
            self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        raise InvalidSettings(
            f"Cannot serve metrics on {host}:{port}: {error.strerror}. Choose another port."
        ) from None
    threading.Thread(target=server.serve_forever, name="stepwell-metrics", daemon=True).start()
