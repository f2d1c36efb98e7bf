"""Answers every model call from a script, whichever model the app names."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from stepwell.agents.hooks import ModelRequest
from stepwell.core import jsontext
from stepwell.core.messages import Delta, Reply
from stepwell.models import Adapter, Call, ModelCaller, ModelError, ReplyBuilder
from stepwell.models.trimming import message_tokens, tokens_beside_messages
from stepwell.runtime.model_call import AGENT_LABEL, call_model
from stepwell.runtime.step import Step
from stepwell.testing.script import Script, as_reply

_NO_WAIT = 1e-6  # Zero would mean the usual backoff.


class ScriptedCaller(ModelCaller):
    def __init__(self) -> None:
        super().__init__()
        self.failures: list[Exception] = []  # For the test, since a hook may swallow an error.
        self._scripts: dict[tuple[str, str], Script] = {}

    def script(self, agent: str, label: str) -> Script:
        return self._scripts.setdefault((agent, label), Script(agent, label))

    async def call(
        self, call: Call, api_key: str | None, on_delta: Callable[[Delta], None]
    ) -> Reply:
        step, label = _asker()
        try:
            reply = await self._reply(step, label, _copied(call.request))
        except ModelError as error:
            if label != AGENT_LABEL:  # A side call waits in place, where no clock can be moved.
                error.retry_after = _NO_WAIT
            raise
        model = copy.copy(call.model)
        model.adapter, model.tool_calling = _Playback(reply), "native"
        call = replace(call, request=replace(call.request, model=model))
        return await ModelCaller().call(call, "scripted", on_delta)

    async def _reply(self, step: Step, label: str, request: ModelRequest) -> Reply:
        try:
            turn = self.script(step.agent.name, label).next_turn(request)
            if callable(turn):
                turn = await step.services.code.run(
                    partial(turn, request), timeout=request.model.timeout
                )
            if isinstance(turn, Exception):
                raise turn
            return as_reply(turn)
        except ModelError as error:
            raise ModelError(str(error), code=error.code, retry_after=error.retry_after) from None
        except Exception as error:
            self.failures.append(error)
            raise ModelError(str(error), code="script_error") from None


class _Playback(Adapter):
    """Goes through the real assembly, so deltas, call ids and cost are as in production."""

    def __init__(self, reply: Reply) -> None:
        self._reply = reply

    async def call(self, request: ModelRequest, api_key: str | None, reply: ReplyBuilder) -> None:
        scripted, used = self._reply, self._reply.usage
        reply.reasoning(scripted.reasoning)
        reply.text(scripted.text)
        for index, call in enumerate(scripted.tool_calls):
            reply.tool_call(call.name, jsontext.dumps(call.arguments), id=call.id, index=index)
        sent = tokens_beside_messages(request) + sum(map(message_tokens, request.messages))
        reply.usage(sent, message_tokens(scripted.message()))
        reply.usage(used.input_tokens, used.output_tokens, used.cached_tokens)
        reply.finish(scripted.finish_reason)


def _copied(request: ModelRequest) -> ModelRequest:
    messages = [{k: v for k, v in message.items() if k != "extra"} for message in request.messages]
    return replace(request, messages=copy.deepcopy(messages))


def _asker() -> tuple[Step, str]:
    """The step and the label of this call. A real model needs neither, so they are not passed."""
    frame: Any = inspect.currentframe()
    while frame.f_code is not inspect.unwrap(call_model).__code__:
        frame = frame.f_back
    return frame.f_locals["step"], frame.f_locals["label"]
