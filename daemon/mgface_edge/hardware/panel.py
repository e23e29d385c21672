"""The door as a reader of the building's access panel."""

import logging
import queue
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from mgface_edge.faults import Fault
from mgface_edge.hardware.cards import card_format
from mgface_edge.hardware.panel_settings import PanelSettings
from mgface_edge.tasks import running

log = logging.getLogger(__name__)

PanelAnswer = Literal["delivered", "panel_granted", "panel_denied", "not_delivered"]
ANSWER_SECONDS = 1.0
"""How long after a card's deadline the panel's answer is awaited."""
CONNECT_SECONDS = 5.0
"""A device that is still connecting this soon after the start has no fault."""


class DeviceHealth:
    """Whether a reader or the panel works. Each change is logged once."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.problem: str | None = "It has not answered yet."
        """The cause and its remedy."""
        self._logged: str | None = None
        self._grace_until = time.monotonic() + CONNECT_SECONDS

    @property
    def faulty(self) -> bool:
        return self.problem is not None and time.monotonic() >= self._grace_until

    def note(self, problem: str | None) -> None:
        self.problem = problem
        if problem is None:
            self._grace_until = 0
            if self._logged:
                log.info("%s works again.", self.name)
            self._logged = None
        elif self.faulty and problem != self._logged:
            log.warning("%s is offline. %s", self.name, problem)
            self._logged = problem


def wait_working(devices: Collection[DeviceHealth], seconds: float = 2.0) -> None:
    """So that a daemon which says that it is ready takes a badge. A missing device delays it only this long."""
    give_up_at = time.monotonic() + seconds
    while any(device.problem for device in devices) and time.monotonic() < give_up_at:
        time.sleep(0.02)


@dataclass(frozen=True)
class OutgoingCard:
    bits: str = field(repr=False)
    deadline: float
    on_answer: Callable[[PanelAnswer], object]


class PanelOutput(ABC):
    """Sends one card at a time from a thread of its own. The public methods are safe from any thread."""

    def __init__(self, settings: PanelSettings) -> None:
        self.health = DeviceHealth("The panel")
        self.settings = settings
        self._format = card_format(settings.card_format, settings.raw_bits)
        self._waiting: queue.SimpleQueue[OutgoingCard] = queue.SimpleQueue()

    @property
    def online(self) -> bool:
        return self.health.problem is None

    def faults(self) -> list[Fault]:
        return [Fault.PANEL_OFFLINE] if self.health.faulty else []

    def can_send(self, card: str) -> bool:
        return self._format.encode(card) is not None

    def send(self, card: str, deadline: float, on_answer: Callable[[PanelAnswer], object]) -> bool:
        """Never blocks. After True, `on_answer` is called once. No card goes out after its monotonic `deadline`."""
        bits = self._format.encode(card)
        if bits is None or not self.online:
            return False
        self._waiting.put(OutgoingCard(bits, deadline, on_answer))
        return True

    @abstractmethod
    def run(self, stopped: threading.Event) -> None:
        """Keeps the line up, and calls `_send_next` often."""

    @abstractmethod
    def _deliver(self, card: OutgoingCard) -> PanelAnswer: ...

    def _send_next(self, timeout: float = 0) -> None:
        try:
            card = self._waiting.get(timeout=timeout)
        except queue.Empty:
            return
        answer: PanelAnswer = "not_delivered"
        try:
            if self.online and time.monotonic() < card.deadline:
                answer = self._deliver(card)
        finally:
            card.on_answer(answer)

    def _awaits_answer(self, card: OutgoingCard, sent_at: float) -> bool:
        """A panel that shows no answer must not make the next card late."""
        now = time.monotonic()
        return now < card.deadline + ANSWER_SECONDS and (self._waiting.empty() or now < sent_at + ANSWER_SECONDS / 2)

    def drop_waiting(self) -> None:
        while not self._waiting.empty():
            self._waiting.get().on_answer("not_delivered")


@contextmanager
def open_panel(settings: PanelSettings | None, chip: str | None) -> Iterator[PanelOutput | None]:
    if settings is None:
        yield None
        return
    panel: PanelOutput
    if settings.protocol == "osdp":
        from mgface_edge.hardware.panel_osdp import OsdpPanel

        panel = OsdpPanel(settings)
    else:
        from mgface_edge.hardware.panel_wiegand import WiegandPanel

        panel = WiegandPanel(settings, chip)
    try:
        with running("panel", panel.run):
            wait_working([panel.health])
            yield panel
    finally:
        panel.health.problem = "It has been stopped."
        panel.drop_waiting()
