"""What happens at the door, and the bus that takes it to each subscriber. `*_at` times are on the monotonic clock."""

import queue
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Literal

from mgface_edge.credentials import CredentialKind
from mgface_edge.reasons import Reason
from mgface_edge.tasks import running

if TYPE_CHECKING:
    from mgface_edge.domain import Image, Route

MAX_WAITING_EVENTS = 10_000

UnlockOutcome = Literal[
    "sent", "too_late", "broker_offline", "relay_failed", "panel_offline", "no_lock", "lockdown", "observe_only"
]
OPENED = ("pulsed", "panel_granted", "delivered")
"""The answers of a lock or a panel that are no failure."""


class Mode(StrEnum):
    NORMAL = "normal"
    LOCKDOWN = "lockdown"
    HOLD_OPEN = "hold_open"


class Event:
    """The base of every event."""


@dataclass(frozen=True)
class Decision(Event):
    """How one approach, badge, PIN or pass ended."""

    id: str
    time: datetime
    """Aware, UTC."""
    reason: Reason
    person_id: str | None
    name: str | None
    credentials: tuple[CredentialKind, ...]
    latency_ms: int
    unlock: UnlockOutcome | None = None
    """None for a refusal."""
    awaits_answer: bool = False
    """A `LockAnswered` with this id follows."""
    approach_id: str | None = None
    masked: bool | None = None
    route: "Route | None" = None
    score: float | None = None
    pass_mark: float | None = None
    crop: "Callable[[], Image] | None" = field(default=None, repr=False, compare=False)
    unknown_badge: str | None = field(default=None, repr=False)
    """For the console to offer. It must not be published or logged."""

    @property
    def granted(self) -> bool:
        """The rules let them in. `unlock` says whether the lock was told."""
        return self.reason is Reason.GRANTED


@dataclass(frozen=True)
class AdminUnlock(Event):
    id: str
    unlock: UnlockOutcome


@dataclass(frozen=True)
class LockAnswered(Event):
    """What the lock or the panel did with an unlock: one of OPENED, `no_answer`, or why it refused."""

    id: str
    outcome: str


@dataclass(frozen=True)
class Prompt(Event):
    """Asks the person at the door for more. `code` is also the key of the screen's text."""

    code: str
    seconds: float
    approach_id: str | None = None


@dataclass(frozen=True)
class ModeChanged(Event):
    mode: Mode


@dataclass(frozen=True)
class Alarm(Event):
    """Sources may repeat a state. Subscribers hear the first state and each change."""

    name: str
    active: bool
    relayed: bool = False
    """It was heard on the broker, from the lock's own board."""


@dataclass(frozen=True)
class ContactChanged(Event):
    is_open: bool


@dataclass(frozen=True)
class BellRang(Event):
    relayed: bool = False


@dataclass(frozen=True)
class ExitRequested(Event):
    """The request-to-exit button has released the lock."""


@dataclass(frozen=True)
class HealthReported(Event):
    health: Mapping[str, Any]


class EventBus:
    """Each subscriber has a thread and a queue of its own, so a slow or broken one delays nobody."""

    def __init__(self) -> None:
        self._queues: tuple[queue.SimpleQueue[Event | None], ...] = ()
        self._alarms: dict[str, Alarm] = {}

    def publish(self, event: Event) -> None:
        """Never blocks. Safe from any thread."""
        if isinstance(event, Alarm):
            if self._alarms.get(event.name) == event:
                return
            self._alarms[event.name] = event
        for waiting in self._queues:
            if waiting.qsize() >= MAX_WAITING_EVENTS:
                with suppress(queue.Empty):
                    waiting.get_nowait()
            waiting.put(event)

    def active_alarms(self) -> list[str]:
        return [name for name, alarm in list(self._alarms.items()) if alarm.active]

    @contextmanager
    def subscribed(self, name: str, subscriber: Callable[[Event], object]) -> Iterator[None]:
        """It first hears each alarm's state, and on leaving it is given the events that still wait."""
        waiting: queue.SimpleQueue[Event | None] = queue.SimpleQueue()

        def deliver(_: object) -> None:
            while (event := waiting.get()) is not None:
                subscriber(event)
                del event  # it may hold a face

        for alarm in list(self._alarms.values()):
            waiting.put(alarm)
        self._queues += (waiting,)
        with running(name, deliver, wake=lambda: waiting.put(None), retry_seconds=0):
            try:
                yield
            finally:
                self._queues = tuple(other for other in self._queues if other is not waiting)
