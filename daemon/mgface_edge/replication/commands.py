"""An admin's commands to one door. No clock must agree, and none is run late or twice.

The owner asks the door to report, and sends the command once, in its answer. The door takes one answer to each of its
challenges, and counts the command's age from when it made that challenge.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

from mgface_edge.errors import UserError
from mgface_edge.people.person import printable
from mgface_edge.replication.messages import CommandResult, DoorCommand

log = logging.getLogger(__name__)

LIFETIME_SECONDS = 3.0
"""A command that has not begun by then never does. An unlock has the door's own, shorter limit too."""
RESULT_SECONDS = 7.0
"""Under the control socket's limit."""


@dataclass
class _Request:
    door: str
    command: DoorCommand
    asked_at: float = field(default_factory=lambda: time.monotonic())
    prompted: bool = False
    sent: bool = False
    result: Future[CommandResult] = field(default_factory=Future)


class CommandQueue:
    """The owner's side. Any thread may `ask`; the others are for the owner's."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._lock = threading.Lock()
        self._requests: dict[str, _Request] = {}

    def ask(self, door: str, command: DoorCommand) -> str | None:
        request = _Request(door, command)
        with self._lock:
            self._requests[request.command.id] = request
        self._wake()
        with suppress(TimeoutError):
            request.result.result(LIFETIME_SECONDS)
        with suppress(TimeoutError):
            request.result.result(RESULT_SECONDS - LIFETIME_SECONDS if request.sent else 0)
        with self._lock:
            del self._requests[request.command.id]
        if not request.result.done():
            effect = "It may have been done: look before you try again" if request.sent else "Nothing was done"
            raise UserError(f"The door {door} did not answer", f"{effect}. Check its power and its network.")
        if (result := request.result.result()).error:
            raise UserError(*map(printable, result.error))
        return result.value

    def doors_to_prompt(self) -> set[str]:
        with self._lock:
            new = [request for request in self._requests.values() if not request.prompted]
            for request in new:
                request.prompted = True
        return {request.door for request in new}

    def take(self, door: str) -> list[DoorCommand]:
        """Each command is given out once."""
        with self._lock:
            due = [request for request in self._requests.values() if request.door == door and not request.sent]
            for request in due:
                request.sent = True
        return [
            request.command.replace(waited_seconds=request.command.waited_seconds + time.monotonic() - request.asked_at)
            for request in due
        ]

    def hear(self, door: str, result: CommandResult) -> None:
        request = self._requests.get(result.id)
        if request and request.door == door and not request.result.done():
            request.result.set_result(result)


class CommandRunner:
    """A door's side. Commands run on threads of their own, so a camera that hangs holds up no revocation."""

    def __init__(self, run: Callable[[DoorCommand], str | None] | None, wake: Callable[[], None]) -> None:
        self._run, self._wake = run, wake
        self._pool = ThreadPoolExecutor(4, "door command")
        self.results: deque[CommandResult] = deque(maxlen=16)

    def submit(self, command: DoorCommand, challenged_at: float) -> None:
        self._pool.submit(self._obey, command, challenged_at)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _obey(self, command: DoorCommand, challenged_at: float) -> None:
        result = CommandResult(id=command.id)
        try:
            if (waited := command.waited_seconds + time.monotonic() - challenged_at) > LIFETIME_SECONDS:
                raise UserError("The command reached the door too late, and was not run", "Try again.")
            if not self._run:
                raise UserError("The door's daemon is not running", "Start it there.")
            result = result.replace(value=self._run(command.replace(waited_seconds=waited)))
        except UserError as error:
            result = result.replace(error=(error.cause[:1000], error.remedy))
        except Exception:  # the pool would swallow it
            log.exception("The owner's command %s failed", command.action)
            result = result.replace(error=("The door failed at this command", "Its journal has the details."))
        self.results.append(result)
        self._wake()
