"""The main loop's figures for the `health` message."""

from typing import Any

from mgface_edge.access.decision import Decision
from mgface_edge.camera.light import light_of
from mgface_edge.domain import Frame


class Vitals:
    """Times are on the monotonic clock."""

    def __init__(self, now: float) -> None:
        self._since = now
        self._frames = self._decisions = 0
        self._slowest_seconds = 0.0
        self._frame: Frame | None = None
        self._started_at = now
        self._latency_ms: int | None = None

    def count_frame(self, frame: Frame, work_seconds: float) -> None:
        self._frames += 1
        self._frame = frame
        self._slowest_seconds = max(self._slowest_seconds, work_seconds)

    def count_decision(self, decision: Decision, now: float) -> None:
        self._decisions += 1
        if decision.granted:
            self._latency_ms = round(1000 * (now - decision.first_seen_at))

    def report(self, now: float) -> dict[str, Any]:
        """The rates are those since the last report."""
        seconds = max(now - self._since, 1e-3)
        report = {
            "frame_age_ms": round(1000 * (now - (self._frame.captured_at if self._frame else self._started_at))),
            "frames_per_second": round(self._frames / seconds, 1),
            "slowest_frame_ms": round(1000 * self._slowest_seconds),
            "decisions_per_minute": round(60 * self._decisions / seconds, 1),
            "latency_ms": self._latency_ms,
            "light": light_of(self._frame.image) if self._frame and self._frames else None,
        }
        self._since, self._frames, self._decisions, self._slowest_seconds = now, 0, 0, 0
        return report
