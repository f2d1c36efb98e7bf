"""What the engine needs of a tool, whatever kind it is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from stepwell.agents.context import ToolContext
from stepwell.core.messages import ToolSpec
from stepwell.core.results import ToolResult

Approval = bool | Callable[[ToolContext[Any], dict[str, Any]], Any]


class InvalidArguments(ValueError):
    """Says, in words for the model, how a call's arguments do not fit the tool."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ToolOptions:
    timeout: float = 30
    retries: int = 0
    approval: Approval = False
    isolated: bool = False
    sequential: bool = False
    queue: str | None = None  # None: the agent's queue, or else "tools".


class Tool(ABC):
    spec: ToolSpec
    options: ToolOptions

    @property
    def name(self) -> str:
        return self.spec.name

    @abstractmethod
    def parse(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """A call's JSON arguments as the values that the tool takes. Raises InvalidArguments."""


class DirectTool(Tool):
    """A tool that does its work within one step."""

    @abstractmethod
    def bind(self, ctx: ToolContext[Any], values: dict[str, Any]) -> Callable[[], Any]:
        """The call, ready to make: a sync or async callable of no arguments."""


@dataclass(frozen=True, slots=True)
class InnerCall:
    """Run one of a delegating tool's `inner` tools as a step, then come back with `memo`."""

    tool: str
    arguments: dict[str, Any]
    memo: str


@dataclass(frozen=True, slots=True)
class ChildJob:
    """Run a job of another agent, then come back."""

    agent: str
    input: str


class DelegatingTool(Tool):
    """A tool that waits on child work, and holds no worker meanwhile."""

    inner: Mapping[str, Tool] = {}

    @abstractmethod
    async def advance(
        self,
        ctx: ToolContext[Any],
        values: dict[str, Any],
        memo: str | None,
        answer: ToolResult | None,
    ) -> ToolResult | InnerCall | ChildJob:
        """Go on to the end or to the next child work. `answer` is None only the first time.

        It runs again if its worker dies, so it must have no effects of its own.
        """


class Toolset(ABC):
    """Tools that a worker learns of only when it runs, such as an MCP server's."""

    queue: str | None = None

    @abstractmethod
    async def load(self) -> Sequence[Tool]:
        """The tools. Called for every step that needs them, so it should cache."""

    @abstractmethod
    async def close(self) -> None:
        """Called once, when the worker stops."""
