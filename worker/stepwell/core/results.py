"""How a tool call ends."""

from dataclasses import dataclass
from typing import Any, Literal

from stepwell.core import jsontext

Outcome = Literal[
    "ok",
    "error",  # The tool raised, or said ok=False.
    "timeout",
    "lost",  # Its worker died, so nobody knows what it did.
    "invalid",  # An unknown tool, or arguments that do not fit.
    "denied",
    "skipped",  # The job ended first.
    "caller",  # A tool that the API's caller runs itself.
]


class ToolError(Exception):
    """Raise it in a tool to tell the model what went wrong. It is never retried."""


@dataclass(slots=True)
class ToolResult:
    """A tool's answer. The model reads `content`; `data` is for the UI only.

    The job ends when every result of an iteration says `stop`.
    """

    content: Any
    ok: bool = True
    data: Any = None
    stop: bool = False


@dataclass(frozen=True, slots=True)
class Settlement:
    """A result as it is stored: text within the cap, and how it came about."""

    outcome: Outcome
    content: str
    data: Any = None
    stop: bool = False
    # `content` before it was made text, where that differs: for code, and for a job's output.
    value: Any = None

    @property
    def ok(self) -> bool:
        return self.outcome in ("ok", "caller")

    def result(self) -> ToolResult:
        content = self.content if self.value is None else self.value
        return ToolResult(content, self.ok, self.data, self.stop)


def settle(result: ToolResult, cap: int, failure: Outcome = "error") -> Settlement:
    """Raises ValueError if the result cannot be written as JSON."""
    if isinstance(result.content, str):
        text, value = jsontext.mend_text(result.content), None
    else:
        text = jsontext.dumps(result.content)
        value = jsontext.loads(text)
        if isinstance(value, str):  # A date, a path or bytes: spare the model the quotes.
            text, value = value, None
    if len(text) > cap:
        text = f"{text[:cap]}\n[truncated: {len(text) - cap} of {len(text)} characters cut]"
        value = None
    data = None if result.data is None else jsontext.loads(jsontext.dumps(result.data))
    return Settlement("ok" if result.ok else failure, text, data, result.stop, value)
