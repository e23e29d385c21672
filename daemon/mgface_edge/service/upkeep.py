"""What the main loop does between frames. The watchdog is fed from here, so a loop that hangs is restarted."""

import logging
import time
from collections.abc import Iterable, Iterator

from mgface_edge.access.decision import Decision
from mgface_edge.access.spoofs import Spoofs
from mgface_edge.camera.feed import Feed
from mgface_edge.domain import Frame
from mgface_edge.door.door import Door
from mgface_edge.gallery.live import LiveGallery
from mgface_edge.service.health import Vitals
from mgface_edge.service.signals import Signals
from mgface_edge.service.site import Site
from mgface_edge.service.systemd import notify

log = logging.getLogger(__name__)

_ROUND_SECONDS = 0.5
_REPORT_SECONDS = 30.0


class Upkeep:
    def __init__(
        self, site: Site, feed: Feed, gallery: LiveGallery, spoofs: Spoofs, door: Door, signals: Signals
    ) -> None:
        self._site, self._feed, self._gallery, self._spoofs = site, feed, gallery, spoofs
        self._door, self._signals = door, signals
        self._vitals = Vitals(site.home, time.monotonic())
        self._round_at = self._reported_at = float("-inf")
        self._reported: list[str] = []

    def between(self, frames: Iterable[Frame | None]) -> Iterator[Frame | None]:
        """Passes the frames on, until a signal says to stop."""
        for frame in frames:
            if self._signals.stop:
                return
            yield frame
            if frame:
                self._vitals.count_frame(frame)
            if time.monotonic() - self._round_at >= _ROUND_SECONDS:
                self._make_round()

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
        faults = self.faults()
        if "clock_wrong" in faults and "clock_wrong" not in self._reported:
            log.warning(
                "The clock is in doubt, so people with dates or a schedule are refused. "
                "Let it synchronise, or set it and run `mgface-edge door confirm-clock`."
            )
        if faults != self._reported or now - self._reported_at >= _REPORT_SECONDS:
            self._reported, self._reported_at = faults, now
            self._door.report_health(self._vitals.report(self._own_faults(), now) | self.state())
