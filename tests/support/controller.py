"""The real access controller, with made-up people, a made-up clock and a lock that only takes notes."""

import tempfile
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from mgface_edge.access.controller import AccessController
from mgface_edge.access.policy import AccessPolicy
from mgface_edge.access.settings import RulesSettings
from mgface_edge.access.used_passes import UsedPasses
from mgface_edge.clock import Moment
from mgface_edge.events import Decision, Prompt
from mgface_edge.hardware.settings import DoorSettings

NOON = datetime(2030, 6, 5, 12, tzinfo=UTC)


class People(dict):
    """A PIN or a pass's code stands where its hash would."""

    def add(self, *people):
        self.update({person.id: person for person in people})
        return self

    def change(self, person_id, **details):
        self.add(replace(self[person_id], **details))

    def person(self, person_id):
        return self.get(person_id)

    def person_by_badge(self, badge):
        return next((person for person in self.values() if badge in person.badges), None)

    def person_by_pass(self, code):
        return next(((person, one) for person in self.values() for one in person.passes if one.digest == code), None)

    def people_with_pin(self, pin):
        return [person for person in self.values() if self.pin_matches(person, pin)]

    def pin_matches(self, person, pin):
        return person.pin_hash == pin


class FakeLock:
    def __init__(self):
        self.outcome, self.pulses, self.answers, self.on_answer = "sent", [], False, None

    @property
    def ready(self):
        return self.outcome != "broker_offline"

    def check_can_hold_open(self):
        pass

    def expect_answer(self, unlock_id, on_answer):
        self.on_answer = on_answer
        return self.answers

    def open(self, cause, earned_at, unlock_id, seconds=None):
        if self.outcome == "sent":
            self.pulses.append((cause, earned_at, seconds))
        return self.outcome


class Rig:
    """It is its own lockdown, so that nothing is written."""

    def __init__(self, people=(), rules=None, start="face", panel=None, has_lock=True, home=None):
        self.people, self.rules = People().add(*people), RulesSettings(**{"time_zone": "UTC"} | (rules or {}))
        self.now, self.locked_down, self.events, self.lock = 1000.0, False, [], FakeLock()
        self.controller = AccessController(
            times=DoorSettings(),
            face_starts_with=start,
            people=self.people,
            policy=lambda: AccessPolicy("front", self.rules, lockdown=self.locked_down),
            moment=lambda: Moment(NOON, NOON, True),
            lockdown=self,
            used_passes=UsedPasses(home or Path(tempfile.gettempdir(), "no such folder")),
            lock=self.lock if has_lock else None,
            panel=panel,
            publish=self.events.append,
            now=lambda: self.now,
        )

    def set(self, on):
        self.locked_down = on

    def wait(self, seconds):
        for _ in range(round(seconds * 10)):
            self.now += 0.1
            self.controller.tick()
        return self

    def of_kind(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def decisions(self):
        return self.of_kind(Decision)

    @property
    def prompts(self):
        return [prompt.code for prompt in self.of_kind(Prompt)]
