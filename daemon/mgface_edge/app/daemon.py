"""The daemon: opens each part in turn, then watches the door."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from mgface_edge import control
from mgface_edge.access.decision import Decision
from mgface_edge.access.doorkeeper import Doorkeeper
from mgface_edge.access.judge import Judge
from mgface_edge.app.door import Door
from mgface_edge.app.maintenance import button_watched, expired_people_purged
from mgface_edge.app.pages import open_pages
from mgface_edge.app.requests import handlers
from mgface_edge.app.signals import Signals
from mgface_edge.app.site import Site
from mgface_edge.app.systemd import is_supervised, notify
from mgface_edge.app.upkeep import Upkeep
from mgface_edge.camera.feed import Repeat, open_feed
from mgface_edge.config import Config
from mgface_edge.domain import Frame
from mgface_edge.face.analyzer import FaceAnalyzer
from mgface_edge.face.association import TrackAssociator
from mgface_edge.face.backbone import choose_backbone
from mgface_edge.face.bundle import Bundle
from mgface_edge.face.tracker import Tracker
from mgface_edge.people.live import LiveGallery

log = logging.getLogger(__name__)


def watch(frames: Iterable[Frame | None], tracker: Tracker, doorkeeper: Doorkeeper) -> Iterator[Decision]:
    for frame in frames:
        if frame is None:
            yield from doorkeeper.wait(time.monotonic())
        elif isinstance(frame, Repeat):
            yield from doorkeeper.attend(tracker.hold(frame.captured_at))
        else:
            yield from doorkeeper.attend(tracker.follow(frame))
    yield from doorkeeper.close()


def serve(home: Path, load_config: Callable[[], Config], signals: Signals) -> None:
    """Returns at the end of a video file, or on SIGTERM."""
    site = Site(home, load_config)
    config = site.config
    bundle = Bundle.open(home)
    with ExitStack() as stack:
        stack.enter_context(control.sole_daemon(home))
        backbone = choose_backbone(bundle, config.accelerator)
        examiner = FaceAnalyzer(bundle, config.intent, config.liveness, backbone.model)
        feed = stack.enter_context(open_feed(config.camera, patient=is_supervised()))
        stack.enter_context(site.sync)
        site.sync.wait_caught_up(lambda: signals.stop)
        gallery = stack.enter_context(closing(LiveGallery(home, bundle, config.matching)))
        gallery.match(examiner.warm_up(config.camera.height, config.camera.width))

        liveness = examiner.liveness if config.liveness.enabled else None
        judge = Judge(gallery, config.matching.stranger_rate, site.permit, liveness, time.monotonic)
        needs_button = config.intent.start == "button"
        doorway = TrackAssociator(examiner.look_at)
        doorkeeper = Doorkeeper(doorway, judge, site.now, needs_button)

        door = Door(
            config, config.log, home, on_mode=site.switch.set, observe_only=lambda: site.sync.rules().observe_only
        )
        site.switch.connect(door)
        stack.enter_context(door)
        upkeep = Upkeep(site, feed, gallery, judge.spoofs, door, signals)
        site.sync.door_faults = upkeep.faults
        upkeep.note_models(bundle.model_id, backbone)
        stack.enter_context(control.serve(home, handlers(site, feed, doorkeeper, door, upkeep)))
        stack.enter_context(button_watched(config.intent.button_pin, home, doorkeeper))
        stack.enter_context(expired_people_purged(site))

        notify("READY=1")
        doorstep = stack.enter_context(open_pages(site, bundle, gallery, doorway, door, upkeep))
        if config.camera.is_file and config.lock.preset != "gpio":
            upkeep.wait_for_broker()
        _say_ready(site, len(gallery))
        for decision in watch(doorstep.between(upkeep.between(feed)), Tracker(examiner.detector), doorkeeper):
            doorstep.note(decision, opened=door.announce(decision))
            upkeep.count(decision)
        notify("STOPPING=1")


def _say_ready(site: Site, people: int) -> None:
    config = site.config
    if not people:
        log.warning("Nobody is enrolled, so everyone is refused. Add people with `mgface-edge enroll`.")
    if not config.liveness.enabled:
        log.warning("Liveness is off: a photo of a member opens the door.")
    if site.sync.rules().observe_only:
        log.warning("Observing only: no face opens the door.")
    log.info("Ready: door %s, %d enrolled, mode %s.", config.door.name, people, site.switch.mode)
