"""Keeps each notice until its receiver has taken it, through outages and restarts."""

import json
import logging
import threading
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from mgface_edge.errors import UserError
from mgface_edge.files import write_private
from mgface_edge.integrations.alerts.receivers import AlertReceiver
from mgface_edge.integrations.alerts.tracker import AlertNotice, AlertTracker, Condition

log = logging.getLogger(__name__)

MAX_WAITING = 200
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 5.0, 600.0


class AlertOutbox:
    """Each receiver has a thread and a queue of its own, so a dead one delays no other."""

    def __init__(self, home: Path, receivers: Sequence[AlertReceiver], delay_seconds: float) -> None:
        self.problems: dict[str, str] = {}
        """By receiver, why its last delivery failed."""
        self._file, self._changed = home / "alerts.json", threading.Condition()
        self._waiting: dict[str, list[AlertNotice]] = {receiver.name: [] for receiver in receivers}
        active = {}
        with suppress(OSError, ValueError, KeyError, TypeError):  # then what is still wrong is raised anew
            saved = json.loads(self._file.read_bytes())
            active = {Condition(door, kind, code): since for door, kind, code, since in saved["active"]}
            for name, waiting in self._waiting.items():
                waiting += [AlertNotice(**fields) for fields in saved["waiting"].get(name, ())]
        self._tracker = AlertTracker(delay_seconds, active)

    def conditions(self) -> list[Condition]:
        with self._changed:
            return list(self._tracker.active)

    def active(self) -> list[dict[str, str]]:
        with self._changed:
            alerts = self._tracker.active.items()
            return [{"door": one.door, "code": one.code, "text": one.text, "since": since} for one, since in alerts]

    def update(self, present: Collection[Condition]) -> None:
        with self._changed:
            if notices := list(self._tracker.update(present, time.monotonic())):
                for waiting in self._waiting.values():
                    waiting[:] = (waiting + notices)[-MAX_WAITING:]
                self._changed.notify_all()
                self._save()

    def deliver(self, receiver: AlertReceiver, stopped: threading.Event) -> None:
        waiting, retry_seconds = self._waiting[receiver.name], FIRST_RETRY_SECONDS
        while not stopped.is_set():
            with self._changed:
                self._changed.wait_for(lambda: waiting or stopped.is_set())
                batch = waiting[: receiver.batch_size]
            if not batch:
                return
            try:
                receiver.send(batch)
            except UserError as error:
                if self.problems.get(receiver.name) != str(error):
                    log.warning("%s did not get an alert, which is tried again. %s", receiver.name, error)
                self.problems[receiver.name] = str(error)
                with self._changed:
                    if not stopped.is_set():
                        self._changed.wait(retry_seconds)  # a new notice is tried at once
                retry_seconds = min(2 * retry_seconds, LAST_RETRY_SECONDS)
            else:
                self.problems.pop(receiver.name, None)
                retry_seconds = FIRST_RETRY_SECONDS
                with self._changed:
                    waiting[:] = [notice for notice in waiting if notice not in batch]
                    self._save()

    def wake(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def _save(self) -> None:
        active = [[*condition, since] for condition, since in self._tracker.active.items()]
        waiting = {name: list(map(asdict, notices)) for name, notices in self._waiting.items()}
        with suppress(UserError):  # a full disk is itself an alert, which must still go out
            if waiting:
                write_private(self._file, json.dumps({"active": active, "waiting": waiting}).encode())
