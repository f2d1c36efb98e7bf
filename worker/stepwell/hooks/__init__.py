"""The shipped hooks. They use only what your own hooks can."""

from stepwell.hooks.compact import Compact
from stepwell.hooks.observer import Observer
from stepwell.hooks.planner import Planner
from stepwell.hooks.webhook import Webhook

__all__ = ["Compact", "Observer", "Planner", "Webhook"]
