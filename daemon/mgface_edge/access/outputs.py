"""What the controller needs of a lock and of the building's panel, and how it waits for their answers."""

import time
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Protocol

from mgface_edge.events import UnlockOutcome

OnAnswer = Callable[[str], object]


class Lock(Protocol):
    @property
    def ready(self) -> bool:
        """Whether an unlock is worth trying."""

    def check_can_hold_open(self) -> None: ...

    def expect_answer(self, unlock_id: str, on_answer: OnAnswer) -> bool:
        """False for a lock that never answers."""

    def open(self, cause: str, earned_at: float, unlock_id: str, seconds: float | None = None) -> UnlockOutcome: ...


class Panel(Protocol):
    @property
    def online(self) -> bool: ...
    def can_send(self, card: str) -> bool: ...
    def send(self, card: str, deadline: float, on_answer: OnAnswer) -> bool: ...


class Answer(Future[str]):
    """The first one given counts. Giving it takes no lock, so the network's thread never waits for the controller."""

    def __init__(self, due_at: float) -> None:
        super().__init__()
        self.due_at = due_at

    def wait(self) -> str:
        try:
            return self.result(self.due_at - time.monotonic())
        except TimeoutError:
            return "no_answer"

    def give(self, outcome: str) -> None:
        with suppress(InvalidStateError):
            self.set_result(outcome)
