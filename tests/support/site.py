"""The doors of a site: the daemon's real sync, store and log in this process, without a camera."""

from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import cv2
import numpy as np

from mgface_edge.access.lockdown import Lockdown, is_locked_down
from mgface_edge.access.policy import AccessPolicy
from mgface_edge.admin import doors, invitations
from mgface_edge.admin.context import Actor, Admin
from mgface_edge.clock import Moment
from mgface_edge.config import Config, check_config
from mgface_edge.control import NotRunning, ask, fetch_picture
from mgface_edge.face.tracker import GONE_SECONDS
from mgface_edge.mqtt.settings import MqttSettings
from mgface_edge.people.store import Store
from mgface_edge.replication import joining
from mgface_edge.replication.replicator import Replicator
from mgface_edge.replication.settings import site_defaults
from support.waiting import wait_for

_FAKE_CAMERA_FPS = 15


class Node:
    """One home. `sections` is its config file."""

    def __init__(self, home: Path, **sections):
        home.mkdir(exist_ok=True)
        self.home, self.sections = home, sections
        self._running, self._requests = ExitStack(), {}

    def load_config(self) -> Config:
        self.config = check_config({"the site": site_defaults(self.home), "the test": self.sections})
        return self.config

    def start(self):
        self.load_config()
        self.sync = Replicator(self.home, lambda: self.config, self.load_config, Lockdown(self.home), self.ask)
        self._running.enter_context(self.sync)
        self._requests = self.sync.requests
        return self

    def ask(self, request, **arguments):
        if request not in self._requests:
            raise NotRunning(self.home)
        return self._requests[request](**arguments)

    @property
    def admin(self) -> Admin:
        return Admin(self.home, Actor("tester"), self.load_config, self.ask)

    def stop(self):
        self._running.close()
        self._requests = {}

    close = stop

    def admits(self, person) -> str:
        """What this door would say to them, once recognised."""
        now = datetime.now(UTC)
        with Store(self.home).reading() as gallery:
            known = gallery.person(person.id)
        return self.answer(known, Moment(now, now, True)) if known else "unknown"

    def policy(self) -> AccessPolicy:
        config = self.config
        return AccessPolicy(config.door.name, config.rules, self.sync.owner_policy(), is_locked_down(self.home))

    def answer(self, person, moment, masked=False) -> str:
        policy = self.policy()
        return (
            *policy.check(person, moment, masked).refusals,
            "observe_only" if policy.rules.observe_only else "granted",
        )[0]

    def wait_answer(self, person, reason):
        wait_for(lambda: self.admits(person) == reason, f"{reason} at {self.home.name}")


class Site:
    def __init__(self, folder: Path, broker):
        self.folder, self.broker = folder, broker
        self.owner = Node(folder / "home")
        self.nodes = [self.owner]

    def invite(self, name, url=None):
        return invitations.invite(self.owner.admin, name, url or self.broker.url, 1, "front")

    def add(self, name, token=None, **sections) -> Node:
        token = token or self.invite(name)
        self.nodes.append(node := Node(self.folder / name, **sections))
        joining.join(node.home, token, MqttSettings(broker=token.broker, **sections.get("mqtt", {})))
        return node.start()

    def wait_settled(self):
        """Until the owner has heard that every door is up to date."""
        wait_for(lambda: not doors.unconfirmed(self.owner.admin), "every door to catch up")

    def listed(self):
        return [door for door in doors.list_doors(self.owner.admin) if not door.is_local]

    def close(self):
        for node in self.nodes:
            node.stop()


def wait_gone(home: Path):
    """Until its camera has shown nobody for well over the time after which a face has left, however slow the daemon."""
    while np.ptp(cv2.imdecode(np.frombuffer(fetch_picture(home), np.uint8), 1)[1:]):
        pass
    for _ in range(round(1.5 * GONE_SECONDS * _FAKE_CAMERA_FPS)):
        ask(home, "frame", jpeg_width=16)


class Tap:
    """Another client of the broker, which keeps every message as bytes."""

    def __init__(self, broker):
        self.listener = broker.listen("nothing")
        self._heard = []
        self.listener.client.on_message = lambda _client, _data, m: self._heard.append((m.topic, m.payload))
        self.listener.client.subscribe("mgface-roster/#")
        self.listener.settle()

    def heard(self, kind=""):
        self.listener.settle()
        return [(topic, payload) for topic, payload in self._heard if payload and f"/{kind}" in topic]

    def replay(self, messages, retain=False):
        for topic, payload in messages:
            self.listener.publish(topic, payload, retain)
