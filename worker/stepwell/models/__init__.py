"""Calling models: wire formats, reply assembly, error classes and what to try next."""

from stepwell.models.adapter import Adapter
from stepwell.models.assembly import ReplyBuilder
from stepwell.models.errors import ModelError

__all__ = ["Adapter", "ModelError", "ReplyBuilder"]
