"""The figures of the `health` message."""

import shutil
from pathlib import Path
from typing import Any

from mgface_edge.access.decision import Decision
from mgface_edge.domain import Frame

_LOW_DISK_MB = 100
_HOT_CELSIUS = 80  # a Pi throttles from here
_THERMOMETER = Path("/sys/class/thermal/thermal_zone0/temp")


class Vitals:
    """Times are on the monotonic clock."""

    def __init__(self, home: Path, now: float) -> None:
        self._home = home
        self._since = self._captured_at = now
        self._frames = self._decisions = 0
        self._latency_ms: int | None = None

    def count_frame(self, frame: Frame) -> None:
        self._frames += 1
        self._captured_at = frame.captured_at

    def count_decision(self, decision: Decision, now: float) -> None:
        self._decisions += 1
        if decision.granted:
            self._latency_ms = round(1000 * (now - decision.first_seen_at))

    def report(self, faults: list[str], now: float) -> dict[str, Any]:
        """The rates are those since the last report."""
        seconds = max(now - self._since, 1e-3)
        disk_free_mb = shutil.disk_usage(self._home).free // 1_000_000
        celsius = _temperature()
        board = {"disk_low": disk_free_mb < _LOW_DISK_MB, "too_hot": (celsius or 0) >= _HOT_CELSIUS}
        report = {
            "frame_age_ms": round(1000 * (now - self._captured_at)),
            "frames_per_second": round(self._frames / seconds, 1),
            "decisions_per_minute": round(60 * self._decisions / seconds, 1),
            "latency_ms": self._latency_ms,
            "temperature_c": celsius,
            "disk_free_mb": disk_free_mb,
            "faults": faults + [fault for fault, found in board.items() if found],
        }
        self._since, self._frames, self._decisions = now, 0, 0
        return report


def _temperature() -> float | None:
    try:
        return round(int(_THERMOMETER.read_text()) / 1000, 1)
    except (OSError, ValueError):
        return None
