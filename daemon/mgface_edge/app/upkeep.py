"""What the main loop does between frames. The watchdog is fed from here, so a loop that hangs is restarted."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from mgface_edge.access.decision import Decision
from mgface_edge.app.board import end_of_certificates, read_board
from mgface_edge.app.door import Door
from mgface_edge.app.health import Vitals
from mgface_edge.app.signals import Signals
from mgface_edge.app.site import Site
from mgface_edge.app.systemd import notify
from mgface_edge.camera.feed import Feed
from mgface_edge.domain import Frame
from mgface_edge.face.backbone import Backbone
from mgface_edge.face.spoofs import Spoofs
from mgface_edge.faults import advice_for
from mgface_edge.people.live import LiveGallery

log = logging.getLogger(__name__)

_ROUND_SECONDS = 0.5
_REPORT_SECONDS = 30.0


class Upkeep:
    def __init__(
        self, site: Site, feed: Feed, gallery: LiveGallery, spoofs: Spoofs, door: Door, signals: Signals
    ) -> None:
        self._site, self._feed, self._gallery, self._spoofs = site, feed, gallery, spoofs
        self._door, self._signals = door, signals
        self._vitals = Vitals(time.monotonic())
        self._certificates_end = end_of_certificates(site.config.mqtt)
        self._board = read_board(site.home, self._certificates_end)
        self._models: dict[str, str] = {}
        self._round_at = self._reported_at = float("-inf")
        self._reported: list[str] = []
        self.health: dict[str, Any] = {}
        self.other_faults: list[Callable[[], list[str]]] = []

    def between(self, frames: Iterable[Frame | None]) -> Iterator[Frame | None]:
        """Passes the frames on, until a signal says to stop."""
        for frame in frames:
            if self._signals.stop:
                return
            began = time.monotonic()
            yield frame
            if frame:
                self._vitals.count_frame(frame, time.monotonic() - began)
            if time.monotonic() - self._round_at >= _ROUND_SECONDS:
                self._make_round()

    def note_models(self, model_id: str, backbone: Backbone) -> None:
        self._models = {"model_id": model_id, "backbone": backbone.name}
        if backbone.trouble:
            log.warning("%s", backbone.trouble)
            self.other_faults.append(lambda: ["accelerator_failed"])

    def wait_for_broker(self) -> None:
        """A video plays once, so it waits until someone can hear."""
        while not (self._signals.stop or self._door.wait_connected(_ROUND_SECONDS)):
            self._make_round()

    def count(self, decision: Decision) -> None:
        self._vitals.count_decision(decision, time.monotonic())
        self._sound_alarm()

    def state(self) -> dict[str, object]:
        clock = "trusted" if self._site.clock.read().trusted else "wrong"
        return {"mode": self._site.switch.mode, "people": len(self._gallery), "clock": clock}

    def faults(self) -> list[str]:
        return self._own_faults() + self._door.faults()

    def _own_faults(self) -> list[str]:
        faults = [
            self._feed.fault,
            "gallery_unreadable" if self._gallery.fault else None,
            None if self._site.clock.read().trusted else "clock_wrong",
            *self._board.faults,
            *self._site.sync.faults(),
            *(fault for source in self.other_faults for fault in source()),
        ]
        return [fault for fault in faults if fault]

    def _sound_alarm(self) -> None:
        self._door.set_alarm("spoofing", self._spoofs.alarm(time.monotonic()))

    def _make_round(self) -> None:
        self._round_at = now = time.monotonic()
        notify("WATCHDOG=1")
        if self._signals.reload:
            self._signals.reload = False
            self._site.reload()
        self._site.switch.tell_door()
        self._site.clock.remember()
        self._sound_alarm()
        if due := now - self._reported_at >= _REPORT_SECONDS:
            self._board = read_board(self._site.home, self._certificates_end)
        if (faults := self.faults()) != self._reported or due:
            self._report(faults, now)

    def _report(self, faults: list[str], now: float) -> None:
        for fault in set(faults).intersection({"clock_wrong", *self._board.faults}) - set(self._reported):
            log.warning("%s", advice_for(fault))  # the other parts speak for themselves
        self._reported, self._reported_at = faults, now
        board = {key: getattr(self._board, key) for key in ("temperature_c", "disk_free_mb", "certificate_days")}
        self.health = self._vitals.report(now) | board | self._models | self.state() | {"faults": self._own_faults()}
        self._door.report_health(self.health)
