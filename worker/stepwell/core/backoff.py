"""How long to wait before another attempt."""

import random


def backoff(attempt: int, first: float = 0.5, longest: float = 30) -> float:
    """Seconds after failed attempt number `attempt`. It doubles each time, with jitter."""
    return round(min(first * 2.0 ** min(attempt - 1, 30), longest) * random.uniform(0.75, 1.25), 3)
