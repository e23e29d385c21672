"""A limit on how often something may happen."""

import time
from collections import deque


class Throttle:
    def __init__(self, times: int, seconds: float) -> None:
        self._recent: deque[float] = deque(maxlen=times)
        self._seconds = seconds

    def allows(self) -> bool:
        now = time.monotonic()
        if len(self._recent) == self._recent.maxlen and now - self._recent[0] < self._seconds:
            return False
        self._recent.append(now)
        return True
