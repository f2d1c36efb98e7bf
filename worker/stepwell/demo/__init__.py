"""The app that `stepwell demo` runs. Load it as `stepwell.demo:app`."""

from stepwell.demo.support import app

__all__ = ["app"]
