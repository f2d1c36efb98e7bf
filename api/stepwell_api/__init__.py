"""Stepwell's REST service. `stepwell api` runs it."""
