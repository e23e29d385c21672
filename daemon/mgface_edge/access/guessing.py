"""Slows down whoever guesses badges, PINs or passes, without locking members out. Times are monotonic."""

from collections import deque

MISSES_FOR_ALARM = 5
WINDOW_SECONDS = 300.0
BADGE_GAP_SECONDS = 1.0  # under half an unlock's usual lifetime, so that a member's badge is only delayed
PIN_ALONE_GAP_SECONDS = 30.0
WRONG_PINS_A_PERSON = 5


class GuessLimiter:
    def __init__(self) -> None:
        self._misses: deque[float] = deque(maxlen=MISSES_FOR_ALARM)
        self._missed_at: dict[str, float] = {}
        self._wrong_pins: dict[str, list[float]] = {}

    def note_miss(self, kind: str, at: float, person_id: str | None = None) -> None:
        """`person_id` is set for a wrong PIN that came with that person's badge, face or pass."""
        self._misses.append(at)
        if person_id:
            self._wrong_pins[person_id] = [*self._wrong_pins.get(person_id, []), at][-WRONG_PINS_A_PERSON:]
        else:
            self._missed_at[kind] = at

    def note_right_pin(self, person_id: str) -> None:
        self._wrong_pins.pop(person_id, None)

    def alarm(self, at: float) -> bool:
        return len(self._misses) == MISSES_FOR_ALARM and at - self._misses[0] < WINDOW_SECONDS

    def must_wait(self, kind: str, at: float) -> bool:
        gap = {"badge": BADGE_GAP_SECONDS, "pin": PIN_ALONE_GAP_SECONDS}[kind]
        return self.alarm(at) and at - self._missed_at.get(kind, float("-inf")) < gap

    def pin_is_blocked(self, person_id: str, at: float) -> bool:
        wrong = self._wrong_pins.get(person_id, [])
        return len(wrong) == WRONG_PINS_A_PERSON and at - wrong[0] < WINDOW_SECONDS
