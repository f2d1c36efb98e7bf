"""Tracing as the rest of Stepwell sees it. While it is off, every method does nothing."""

import importlib.util
import os
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import structlog

from stepwell.core.messages import Message, Reply, ToolCall
from stepwell.core.results import Settlement
from stepwell.settings import Settings

log = structlog.get_logger()

Trace = dict[str, str]  # What a job stores, so that any process can add spans below it.

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
_NOTHING = nullcontext()


class Tracer:
    enabled = False

    def new_job(self) -> Trace | None:
        """For a job that the current span starts."""
        return None

    def note(self, note: dict[str, Any]) -> None:
        """A job's own span is sent by whichever process ends the job."""

    def step(self, stored: Trace | None) -> AbstractContextManager[object]:
        """Within it, spans belong to the step's job."""
        return _NOTHING

    def model_call(
        self, model: str, provider: str | None, instructions: str, messages: list[Message]
    ) -> AbstractContextManager[object]:
        return _NOTHING

    def replied(self, reply: Reply) -> None:
        """Within `model_call`."""

    def tool_call(self, call: ToolCall) -> AbstractContextManager[object]:
        return _NOTHING

    def settled(self, result: Settlement | None) -> None:
        """Within `tool_call`. None: the call goes on in a later step."""

    def close(self) -> None:
        """Send the spans that are left."""


def start_tracing(settings: Settings) -> Tracer:
    """On only if an OTLP endpoint is set."""
    disabled = os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true"
    if disabled or not any(map(os.environ.get, _ENDPOINTS)):
        return Tracer()
    if importlib.util.find_spec("opentelemetry.exporter") is None:
        log.warning("tracing.unavailable", detail="Install it: pip install 'stepwell[otel]'.")
        return Tracer()
    from stepwell.telemetry.otel import OtelTracer

    return OtelTracer(with_content=settings.trace_content)
