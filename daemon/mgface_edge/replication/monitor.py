"""What is going on at this door, as the site's list of doors shows it. It is held only in memory."""

import math
import threading
import time
from collections.abc import Mapping
from typing import Any

from cachetools import TTLCache

from mgface_edge.events import BellRang, ContactChanged, Decision, Event
from mgface_edge.replication.messages import DoorActivity

BELL_SHOWN_SECONDS = 120
BADGE_SHOWN_SECONDS = 900
_BADGES_SHOWN = 10


class DoorMonitor:
    """A subscriber to the door's events. Safe from any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._is_open: bool | None = None
        self._rang_at = -math.inf
        self._badges: TTLCache[str, float] = TTLCache(_BADGES_SHOWN, BADGE_SHOWN_SECONDS)

    def hear(self, event: Event) -> None:
        with self._lock:
            match event:
                case ContactChanged(is_open):
                    self._is_open = is_open
                case BellRang():
                    self._rang_at = time.monotonic()
                case Decision(unknown_badge=str(badge)):
                    self._badges[badge] = time.monotonic()

    def activity(self, status: Mapping[str, Any]) -> DoorActivity:
        """`status` is the daemon's."""
        with self._lock:
            now = time.monotonic()
            return DoorActivity.model_construct(
                mode=status.get("mode"),
                held_seconds=status.get("held_seconds", 0),
                alarms=tuple(status.get("alarms", ())),
                is_open=self._is_open,
                bell_seconds_ago=now - self._rang_at if now - self._rang_at < BELL_SHOWN_SECONDS else None,
                unknown_badges={badge: now - shown_at for badge, shown_at in self._badges.items()},
            )


def is_news(activity: DoorActivity, reported: DoorActivity | None, seconds_ago: float) -> bool:
    times = (activity.bell_seconds_ago, *activity.unknown_badges.values())
    return (
        reported is None
        or (activity.mode, activity.alarms, activity.is_open) != (reported.mode, reported.alarms, reported.is_open)
        or activity.held_seconds > reported.held_seconds
        or any(ago is not None and ago < seconds_ago for ago in times)
    )


def aged(activity: DoorActivity, seconds: float) -> DoorActivity:
    """As it is that long after it was reported."""
    bell = math.inf if activity.bell_seconds_ago is None else activity.bell_seconds_ago + seconds
    badges = {badge: ago + seconds for badge, ago in activity.unknown_badges.items()}
    return activity.replace(
        held_seconds=max(0, activity.held_seconds - seconds),
        bell_seconds_ago=bell if bell < BELL_SHOWN_SECONDS else None,
        unknown_badges={badge: ago for badge, ago in badges.items() if ago < BADGE_SHOWN_SECONDS},
    )
