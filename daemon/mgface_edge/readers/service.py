"""Starts the configured readers, and shows each decision on their lights and beepers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from mgface_edge.credentials import BadgeRead, PinEntered
from mgface_edge.events import OPENED, AdminUnlock, Alarm, Decision, Event, LockAnswered, Prompt
from mgface_edge.faults import Fault
from mgface_edge.hardware.panel import wait_working
from mgface_edge.readers.reader import BadgeReader, Feedback, Handler, ReaderDriver
from mgface_edge.readers.settings import ReaderSettings
from mgface_edge.tasks import running


class Readers:
    def __init__(self, settings: Sequence[ReaderSettings], chip: str | None, handle: Handler) -> None:
        self._handle = handle
        self.all = [BadgeReader(number, one, self._pass_on) for number, one in enumerate(settings, 1)]
        self.drivers = list(_drivers(self.all, chip))

    def faults(self) -> list[Fault]:
        return sorted({fault for reader in self.all for fault in reader.faults()})

    def on_event(self, event: Event) -> None:
        if feedback := _feedback_for(event):
            for driver in self.drivers:
                driver.show(feedback)

    def _pass_on(self, read: BadgeRead | PinEntered | Alarm) -> None:
        if isinstance(read, Alarm):
            read = Alarm(read.name, any(reader.tampered for reader in self.all))
        self._handle(read)


@contextmanager
def open_readers(settings: Sequence[ReaderSettings], chip: str | None, handle: Handler) -> Iterator[Readers]:
    """`handle` is called from the readers' threads."""
    readers = Readers(settings, chip, handle)
    with ExitStack() as stack:
        for number, driver in enumerate(readers.drivers, 1):
            stack.enter_context(running(f"reader-{number}", driver.run))
        wait_working([reader.health for reader in readers.all])
        yield readers


def _drivers(readers: Sequence[BadgeReader], chip: str | None) -> Iterator[ReaderDriver]:
    buses = defaultdict(list)
    for reader in readers:
        if reader.settings.protocol == "osdp":
            buses[reader.settings.port].append(reader)
        elif reader.settings.protocol == "wiegand":
            from mgface_edge.readers.wiegand import WiegandReader

            yield WiegandReader(reader, chip)
        else:
            from mgface_edge.readers.usb import UsbReader

            yield UsbReader(reader)
    for members in buses.values():
        from mgface_edge.readers.osdp_bus import OsdpBus

        yield OsdpBus(members)


def _feedback_for(event: Event) -> Feedback | None:
    match event:
        case Decision(awaits_answer=True):
            return None
        case Decision(unlock="sent") | AdminUnlock(unlock="sent"):
            return Feedback.GRANTED
        case Decision() if event.credentials != ("face",):  # no beeps at passers-by
            return Feedback.REFUSED
        case LockAnswered():
            return Feedback.GRANTED if event.outcome in OPENED else Feedback.REFUSED
        case Prompt(code="show_badge" | "enter_pin" | "look_here" | "show_pass"):
            return Feedback.MORE_NEEDED
    return None
