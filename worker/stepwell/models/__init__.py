"""Calling models: wire formats, reply assembly, error classes and what to try next."""

from stepwell.models.adapter import Adapter
from stepwell.models.assembly import ReplyBuilder
from stepwell.models.attempts import Attempt, Call, Retry, plan_call, plan_retry
from stepwell.models.caller import ModelCaller
from stepwell.models.errors import ModelError

__all__ = ["Adapter", "ModelError", "ReplyBuilder"]
