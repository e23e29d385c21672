"""An owner and its doors that move only when they are stepped. The broker, the clock and disk faults are fakes."""

import errno
import os
import sqlite3
import tempfile
import time
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from unittest.mock import patch

from mgface_edge.access.lockdown import Lockdown
from mgface_edge.access.policy import AccessPolicy
from mgface_edge.config import check_config
from mgface_edge.control import NotRunning
from mgface_edge.people import passphrase_file
from mgface_edge.replication import replicator, reporter
from mgface_edge.replication.owner import Owner


class Killed(BaseException):
    """The power went in the middle of a step."""


class World:
    def __init__(self):
        self.seconds = 0.0
        self.retained: dict[str, bytes] = {}
        self.channels: list[FakeChannel] = []
        self.bad_disks: dict[Path, str] = {}
        """By home: `full`, on which an empty file still fits, or `read_only`."""

    def wipe_broker(self):
        self.retained.clear()
        for channel in self.channels:
            if channel.session:
                channel.connect()

    @contextmanager
    def faked(self):
        began, wall = time.monotonic(), time.time()
        mkstemp, connect, open_, unlink = tempfile.mkstemp, sqlite3.connect, os.open, os.unlink
        scrypt = passphrase_file.Scrypt

        def fault_at(path):
            return next((fault for home, fault in self.bad_disks.items() if f"{home}/" in f"{path}/"), None)

        def failing(function, faults, number, applies=lambda *_: True):
            def call(*arguments, **options):
                if self.bad_disks and fault_at(options.get("dir") or arguments[0]) in faults and applies(*arguments):
                    raise OSError(number, os.strerror(number))
                return function(*arguments, **options)

            return call

        def connect_to(path, **options):
            return connect(str(path).replace("mode=rw", "mode=ro") if fault_at(path) else path, **options)

        fakes = {
            (time, "monotonic"): lambda: began + self.seconds,
            (time, "time"): lambda: wall + self.seconds,
            (tempfile, "mkstemp"): failing(mkstemp, ("full", "read_only"), errno.ENOSPC),
            (os, "open"): failing(open_, ("read_only",), errno.EROFS, lambda _, flags, *__: flags & os.O_CREAT),
            (os, "unlink"): failing(unlink, ("read_only",), errno.EROFS),
            (os, "fsync"): lambda _: None,
            (sqlite3, "connect"): connect_to,
            (passphrase_file, "Scrypt"): lambda salt, **costs: scrypt(salt, **costs | {"n": 2}),
            (replicator, "running"): lambda *_: nullcontext(),
            (reporter, "excerpt"): lambda *_: None,
        }
        with ExitStack() as stack:
            for (module, name), fake in fakes.items():
                stack.enter_context(patch.object(module, name, fake))
            yield self


class FakeChannel:
    def __init__(self, world: World):
        self._world, self._watched, self._inbox, self._sessions = world, set(), [], 0
        self.session = None
        self.sends_left = float("inf")
        world.channels.append(self)

    def connect(self):
        self.session = self._sessions = self._sessions + 1
        self._inbox, watched, self._watched = [], self._watched, set()
        self.watch(watched)

    def disconnect(self):
        self.session, self._inbox = None, []

    @property
    def has_mail(self):
        return bool(self._inbox)

    def watch(self, topics):
        retained = self._world.retained if self.session else {}
        self._inbox += [
            (topic, retained[topic]) for topic in topics if topic in retained and topic not in self._watched
        ]
        self._watched = set(topics)

    def take(self, wait_seconds=0):
        inbox, self._inbox = self._inbox, []
        return inbox

    def fetch(self, topic):
        return self._world.retained.get(topic, b"") if self.session else None

    def send(self, topic, payload, *, retain=False):
        self.sends_left -= bool(payload)
        if self.sends_left < 0:
            raise Killed
        if self.session and not payload:
            self._world.retained.pop(topic, None)
        elif self.session:
            self._world.retained |= {topic: payload} if retain else {}
            for channel in self._world.channels:
                if channel.session and topic in channel._watched:
                    channel._inbox.append((topic, payload))

    def flush(self):
        return self.session is not None

    def wake(self):
        pass


class SteppedBoard:
    """One home, and its daemon's replicator while that runs."""

    def __init__(self, world: World, home: Path):
        self.world, self.home, self.name = world, home, home.name
        self.config = check_config({"the test": {"door": {"name": self.name}}})
        self.sync, self.channel, self.is_cut_off = None, None, False
        self.lockdown, self.commands_run = Lockdown(home), []

    def start(self):
        self.kill()
        self.channel = FakeChannel(self.world)
        if not self.is_cut_off:
            self.channel.connect()
        sync = replicator.Replicator(
            self.home, lambda: self.config, lambda: self.config, self.lockdown, self._ask, self._run
        )
        with patch.object(replicator, "Channel", lambda _: nullcontext(self.channel)):
            self.sync = sync.__enter__()
        if not sync.follows:
            sync._owner = Owner(self.home, self.channel, sync._policy, sync._lock_down)

    def kill(self):
        if self.channel:
            self.world.channels.remove(self.channel)
        self.sync, self.channel, self.lockdown = None, None, Lockdown(self.home)

    def cut_off(self, is_cut_off=True):
        if self.channel and is_cut_off != self.is_cut_off:
            self.channel.disconnect() if is_cut_off else self.channel.connect()
        self.is_cut_off = is_cut_off

    @property
    def part(self):
        """Its Owner or its Follower."""
        return self.sync and (self.sync._follower or self.sync._owner)

    def step(self):
        try:
            if self.sync:
                self.sync._attempt(self.part.step)
        except Killed:
            self.kill()

    def policy(self) -> AccessPolicy:
        return AccessPolicy(self.name, self.config.rules, self.sync.owner_policy(), self.lockdown.is_on())

    def _run(self, command):
        self.commands_run.append(command)
        return "done"

    def _ask(self, _):
        raise NotRunning(self.home)
