"""The checks. A running daemon holds the camera, the accelerator and the relay, so it is asked about those."""

import grp
import os
import pwd
import timeit
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

from mgface_edge import control
from mgface_edge.access.lockdown import is_locked_down
from mgface_edge.app.board import end_of_certificates, read_board
from mgface_edge.camera.feed import Repeat, open_feed
from mgface_edge.camera.framing import likely_aspect_ratio
from mgface_edge.camera.light import light_of
from mgface_edge.clock import SiteClock
from mgface_edge.config import Config
from mgface_edge.doctor.broker import read_lock_status
from mgface_edge.doctor.finding import Finding
from mgface_edge.domain import Image
from mgface_edge.errors import UserError
from mgface_edge.face.analyzer import FaceAnalyzer
from mgface_edge.face.backbone import choose_backbone
from mgface_edge.face.bundle import Bundle
from mgface_edge.face.runtime import RUNTIME
from mgface_edge.face.settings import AcceleratorSettings
from mgface_edge.faults import advice_for
from mgface_edge.hardware.open_broker import open_broker_warning
from mgface_edge.hardware.pins import OutputPin
from mgface_edge.home import SERVICE_HOME, foreign_files, make_home
from mgface_edge.people.enrolment.photos import decode_photo
from mgface_edge.people.store import Store
from mgface_edge.replication.membership import Membership
from mgface_edge.replication.rules import rules_in_force

SLOW_FRAME_MS = 250  # a grant takes several frames, and should come within a second
_FRAMES_TO_SETTLE = 16  # for the exposure; each is at most a quarter of a second
_LIGHT = {
    "dark": "The doorway is dark. Put a lamp beside the camera, shining on the face.",
    "glare": "The picture is burnt out or back-lit. Turn the camera from the light, or set camera.exposure_stops.",
}
# The faults that each check answers for.
_FAULTS = {
    "camera": ("camera_silent", "camera_frozen"),
    "accelerator": ("accelerator_failed",),
    "people": ("gallery_unreadable", "roster_missing", "roster_stale", "owner_silent", "door_removed", "sync_failed"),
    "broker": ("broker_offline",),
    "certificates": ("certificate_expiring",),
    "lock": ("lock_offline", "lock_refused", "relay_failed"),
    "clock": ("clock_wrong",),
    "disk": ("disk_low", "log_broken", "log_full"),
    "temperature": ("too_hot",),
    "power": ("under_voltage",),
    "permissions": ("home_unwritable",),
}


class Warn(Exception):
    """The door works, but less well than it could. Its argument is the cause and the remedy."""


class Examination:
    """Each check returns what it saw, or None if it does not apply; or it raises Warn or UserError."""

    CHECKS = (
        *("daemon", "camera", "light", "models", "accelerator", "speed", "people", "broker", "certificates"),
        *("lock", "clock", "disk", "temperature", "power", "permissions"),
    )

    def __init__(self, home: Path, config: Config) -> None:
        self._home, self._config = make_home(home), config
        self._board = read_board(home, end_of_certificates(config.mqtt))
        self._membership = Membership.load(home)
        self._rules = rules_in_force(config.rules, self._membership)
        self._picture: Image | None = None
        self._examiner: FaceAnalyzer | None = None
        self._running = self._broker_works = False
        self._lock_status: str | None = None
        self.health: dict[str, Any] = {}
        """The daemon's, if it runs."""

    def findings(self) -> Iterator[Finding]:
        for check in self.CHECKS:
            try:
                text = getattr(self, f"_{check}")()
                finding = Finding(check, "ok", text) if text else None
            except Warn as warning:
                finding = Finding(check, "warning", str(warning))
            except UserError as error:
                yield Finding(check, "fault", str(error))
                continue
            if faults := [fault for fault in self._faults if fault in _FAULTS.get(check, ())]:
                yield Finding(check, "fault", " ".join(map(advice_for, faults)))
            elif finding:
                yield finding
        for fault in self._faults:
            if not any(fault in own for own in _FAULTS.values()):
                yield Finding("daemon", "fault", advice_for(fault))

    @property
    def _faults(self) -> list[str]:
        clock = [] if SiteClock(self._home).read().trusted else ["clock_wrong"]
        removed = ["door_removed"] if self._membership and self._membership.shut_out else []
        return list(dict.fromkeys([*self.health.get("faults", ()), *self._board.faults, *clock, *removed]))

    def _daemon(self) -> str:
        try:
            self.health = control.ask(self._home, "health")
        except control.NotRunning as error:
            if self._home != SERVICE_HOME:
                raise Warn(error) from None
            remedy = "Run `sudo systemctl start mgface-edge`. If it stops again, `journalctl -u mgface-edge` says why."
            raise UserError("The service is not running", remedy) from None
        self._running = True
        if is_locked_down(self._home):
            raise Warn("The door is in lockdown. `mgface-edge door normal` ends it.")
        if self._rules.observe_only:
            raise Warn("It only observes, so no face opens the door. Set rules.observe_only = false when ready.")
        return "Running"

    def _camera(self) -> str:
        if self._running:
            self._picture = decode_photo(control.fetch_picture(self._home))[0]
        else:
            with open_feed(self._config.camera) as feed:
                frames = [frame for frame in islice(feed, _FRAMES_TO_SETTLE) if frame]
            if not frames:
                raise UserError("The camera opens but gives no picture", "Check its cable, or try another port.")
            self._picture = frames[-1].image
            if len(frames) > 1 and all(isinstance(frame, Repeat) for frame in frames[1:]):
                raise Warn("Every picture was the same. Check that the lens is uncovered and the camera is live.")
        if ratio := likely_aspect_ratio(self._picture, self._config.camera):
            raise Warn(f'The picture looks squeezed to half its width. If so, set camera.aspect_ratio = "{ratio}".')
        return "A picture of {1}x{0}".format(*self._picture.shape)

    def _light(self) -> str | None:
        if self._picture is None:
            return None
        if advice := _LIGHT.get(light_of(self._picture)):
            raise Warn(advice)
        return "Enough, and no glare"

    def _models(self) -> str:
        bundle = Bundle.open(self._home)
        self._backbone = choose_backbone(bundle, AcceleratorSettings() if self._running else self._config.accelerator)
        self._examiner = FaceAnalyzer(bundle, self._config.intent, self._config.liveness, self._backbone.model)
        if self.health.get("model_id", bundle.model_id) != bundle.model_id:
            raise Warn("The daemon still runs the models from before the last `convert`. Restart it.")
        if not self._config.liveness.enabled:
            raise Warn("Liveness is off, so a photo of a member opens the door. Set liveness.enabled = true.")
        return f"Model {bundle.model_id} is whole, and runs on {RUNTIME}"

    def _accelerator(self) -> str | None:
        if not self._examiner or self._config.accelerator.delegate == "none":
            return None
        if self._backbone.trouble:
            raise self._backbone.trouble
        return f"The backbone runs on {self.health.get('backbone', self._backbone.name)}"

    def _speed(self) -> str | None:
        if not (examiner := self._examiner):
            return None
        size = self._config.camera.height, self._config.camera.width
        ms = 1000 * min(timeit.repeat(lambda: examiner.warm_up(*size), repeat=4, number=1))
        text = f"One run of every model takes {ms:.0f} ms"
        if ms > SLOW_FRAME_MS:
            raise Warn(f"{text}, so the door opens late. Stop other programs, cool the board, or use a 64-bit system.")
        return text

    def _people(self) -> str:
        store = Store(self._home)
        if not (count := len(store.people())):
            where = " on the roster's owner" if store.is_copy else ""
            raise Warn(f"Nobody is enrolled, so everyone is refused. Add people with `mgface-edge enroll`{where}.")
        return f"{count} enrolled"

    def _broker(self) -> str:
        self._lock_status, self._broker_works = read_lock_status(self._config), True
        if warning := open_broker_warning(self._config):
            raise Warn(warning)
        return f"{self._config.mqtt.broker} answers"

    def _certificates(self) -> str:
        if self._board.certificate_days is not None:
            return f"Good for {self._board.certificate_days} more days"
        return "The system's CAs are used" if self._config.mqtt.tls else "None, since the broker is not TLS"

    def _lock(self) -> str:
        lock, try_it = self._config.lock, "Try it with --test-unlock"
        if lock.preset == "gpio" and lock.pin is not None:
            if not self._running:
                with closing(OutputPin(lock.pin, self._config.gpio.chip, active_low=lock.active_low)):
                    pass
            return f"The relay's pin {lock.pin} can be used. {try_it}"
        if not self._broker_works:
            raise Warn("It can't be reached without the broker. Mend that first.")
        if lock.preset != "signed":
            return f"Commands go to a {lock.preset} lock, whose answer is not checked. {try_it}"
        if self._lock_status == "offline":
            raise UserError("`mgface-edge lock` is offline", "Check the board that it runs on.")
        if self._lock_status != "online":
            raise Warn(
                "Unlocks are published, but no lock is known to listen. Set up [lock]: see docs/install/locks.md."
            )
        return f"`mgface-edge lock` is online. {try_it}"

    def _clock(self) -> str:
        return f"{datetime.now().astimezone(self._rules.zone):%Y-%m-%d %H:%M %Z}"

    def _disk(self) -> str:
        return f"{self._board.disk_free_mb} MB free"

    def _temperature(self) -> str:
        return "No sensor" if self._board.temperature_c is None else f"{self._board.temperature_c} C"

    def _power(self) -> None:
        """Only a Pi can tell, and only when it is short."""

    def _permissions(self) -> str:
        for copy in self._home.parent.glob(f"{self._home.name}.before-upgrade*"):
            remedy = "No erasure reaches it. Unless install.sh is running now, run it again, which deletes the copy."
            raise UserError(f"An upgrade left a copy of the gallery in {copy}", remedy)
        home = self._home.stat()
        if home.st_mode & 0o077:
            raise UserError(f"Other users can look into {self._home}", f"Run `chmod 700 {self._home}`.")
        if names := [name for _, name in foreign_files(self._home)]:
            if self._home == SERVICE_HOME and os.geteuid() == 0:
                raise Warn(f"{names[0]} was not the service's, and is now handed back. Restart the service.")
            remedy = f"Run `sudo chown -R {home.st_uid}:{home.st_gid} {self._home}`."
            raise UserError(f"{names[0]} in the home belongs to another user", remedy)
        camera = self._config.camera
        with suppress(KeyError):  # a container may have no such user or group
            user = pwd.getpwuid(home.st_uid)
            outside = grp.getgrnam("video").gr_gid not in os.getgrouplist(user.pw_name, user.pw_gid)
            if outside and user.pw_uid and not (camera.is_file or camera.is_stream):
                raise Warn(f"{user.pw_name} is not in the group video. Run `sudo adduser {user.pw_name} video`.")
        return "The home is its owner's alone"
