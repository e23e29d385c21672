"""Writes decisions and alarms to the audit log. A grant waits for the lock's answer, which is recorded beside it."""

import logging
from dataclasses import replace

from mgface_edge import events
from mgface_edge.audit.entries import Entry
from mgface_edge.audit.recorder import Recorder
from mgface_edge.integrations.mqtt_events import facts_of

log = logging.getLogger(__name__)


class AuditLog:
    def __init__(self, door: str, recorder: Recorder) -> None:
        self._door, self._recorder = door, recorder
        self._unanswered: dict[str, Entry] = {}
        self._active_alarms: set[str] = set()

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.Decision():
                entry = Entry("decision", event.reason, event.time, self._door, event.person_id, None, facts_of(event))
                if event.awaits_answer:
                    self._unanswered[event.id] = entry
                else:
                    self._recorder.record(entry)
                if event.unlock not in (None, "sent"):
                    log.warning("%s was granted, but the door stays locked: %s", event.person_id, event.unlock)
            case events.LockAnswered() if event.id in self._unanswered:
                entry = self._unanswered.pop(event.id)
                self._recorder.record(replace(entry, details={**entry.details, "lock": event.outcome}))
            case events.Alarm() if event.active != (event.name in self._active_alarms):
                self._active_alarms ^= {event.name}
                if event.active:
                    log.warning("Alarm: %s", event.name)
                self._recorder.record(Entry("alarm", event.name, door=self._door, details={"active": event.active}))
            case events.BellRang():
                self._recorder.record(Entry("lock", "bell_rang", door=self._door))
            case events.ExitRequested():
                self._recorder.record(Entry("lock", "exit_requested", door=self._door))

    def close(self) -> None:
        for entry in self._unanswered.values():
            self._recorder.record(entry)
