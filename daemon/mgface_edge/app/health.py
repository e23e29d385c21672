"""Gathers the `health` message, and publishes it every 30 s and whenever the faults change."""

import logging
import time
from typing import Any

from mgface_edge import tasks
from mgface_edge.app.board import end_of_certificates, read_board
from mgface_edge.app.site import Site
from mgface_edge.camera.light import light_of
from mgface_edge.domain import Frame
from mgface_edge.events import Decision, Event, HealthReported
from mgface_edge.faults import Fault, advice_for

log = logging.getLogger(__name__)

CHECK_SECONDS = 0.5
_REPORT_SECONDS = 30.0


class HealthMonitor:
    """The main loop notes frames, the event bus decisions, and a task calls `check`. Times are monotonic."""

    def __init__(self, site: Site, models: dict[str, str]) -> None:
        self._site, self._models = site, models
        self._certificates_end = end_of_certificates(site.config.mqtt)
        self._board = read_board(site.home, self._certificates_end)
        self._since = self._started_at = time.monotonic()
        self._frames = self._decisions = 0
        self._slowest_seconds = 0.0
        self._frame: Frame | None = None
        self._latency_ms: int | None = None
        self._figures: dict[str, Any] = {}
        self._reported_faults: list[str] = []
        site.watch_faults(lambda: self._board.faults)

    def note_frame(self, frame: Frame | None, work_seconds: float) -> None:
        if frame:
            self._frames, self._frame = self._frames + 1, frame
            self._slowest_seconds = max(self._slowest_seconds, work_seconds)

    def note_event(self, event: Event) -> None:
        if isinstance(event, Decision):
            self._decisions += 1
            if event.granted:
                self._latency_ms = event.latency_ms

    def health(self) -> dict[str, Any]:
        """The rates of the last report, with the state and the faults as they are now."""
        status = self._site.ask("status")
        state = {key: status[key] for key in ("mode", "people", "clock", "faults")}
        doorway = self._site.requests.get("doorway", dict)()
        return self._figures | self._models | state | doorway | {"failed_tasks": tasks.failing()}

    def check(self) -> None:
        now = time.monotonic()
        if due := not self._figures or now - self._since >= _REPORT_SECONDS:
            self._board = read_board(self._site.home, self._certificates_end)
        if (faults := self._site.faults()) == self._reported_faults and not due:
            return
        for fault in set(faults).intersection({Fault.CLOCK_WRONG, *self._board.faults}) - set(self._reported_faults):
            log.warning("%s", advice_for(fault))  # the other parts log their own faults
        self._reported_faults, self._figures = faults, self._take_figures(now)
        self._site.events.publish(HealthReported(self.health() | {"faults": faults}))

    def _take_figures(self, now: float) -> dict[str, Any]:
        seconds, frame = max(now - self._since, 1e-3), self._frame
        figures = {
            "frame_age_ms": round(1000 * max(0, now - (frame.captured_at if frame else self._started_at))),
            "frames_per_second": round(self._frames / seconds, 1),
            "slowest_frame_ms": round(1000 * self._slowest_seconds),
            "decisions_per_minute": round(60 * self._decisions / seconds, 1),
            "latency_ms": self._latency_ms,
            "light": light_of(frame.image) if frame and self._frames else None,
        }
        self._since, self._frames, self._decisions, self._slowest_seconds = now, 0, 0, 0
        return figures | {
            key: getattr(self._board, key) for key in ("temperature_c", "disk_free_mb", "certificate_days")
        }
