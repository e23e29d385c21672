"""Repeated spoofs raise an alarm and make the people shown wait."""

from collections import deque

_SPOOFS_FOR_ALARM = 3
_WINDOW_SECONDS = 300.0
_FIRST_WAIT_SECONDS = 15.0
_LONGEST_WAIT_SECONDS = 120.0


class Spoofs:
    """Slows down only the people whose faces were shown, so that one print can't lock the whole site out."""

    def __init__(self) -> None:
        self._latest: deque[tuple[float, str | None]] = deque(maxlen=100)

    def note(self, person_id: str | None, at: float) -> None:
        """A stranger's picture counts towards the alarm too."""
        self._latest.append((at, person_id))

    def alarm(self, at: float) -> bool:
        return sum(at - then < _WINDOW_SECONDS for then, _ in self._latest) >= _SPOOFS_FOR_ALARM

    def must_wait(self, person_id: str, at: float) -> bool:
        recent = [(then, shown) for then, shown in self._latest if at - then < _WINDOW_SECONDS]
        theirs = [then for then, shown in recent if shown == person_id]
        if not theirs or len(recent) < _SPOOFS_FOR_ALARM:
            return False
        wait = _FIRST_WAIT_SECONDS * 2 ** (len(recent) - _SPOOFS_FOR_ALARM)
        return at - theirs[-1] < min(wait, _LONGEST_WAIT_SECONDS)
