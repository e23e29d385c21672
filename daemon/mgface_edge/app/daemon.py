"""The daemon: opens each part in turn, then watches the door."""

import base64
import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import cv2

from mgface_edge import control
from mgface_edge.app.console import open_console
from mgface_edge.app.door import open_door
from mgface_edge.app.health import CHECK_SECONDS, HealthMonitor
from mgface_edge.app.maintenance import maintained
from mgface_edge.app.monitoring import monitor
from mgface_edge.app.signals import Signals
from mgface_edge.app.site import Site
from mgface_edge.app.systemd import is_supervised, notify
from mgface_edge.camera.feed import Feed, open_feed
from mgface_edge.config import Config
from mgface_edge.face.analyzer import FaceAnalyzer
from mgface_edge.face.authenticator import FaceAuthenticator
from mgface_edge.face.backbone import choose_backbone
from mgface_edge.face.bundle import Bundle
from mgface_edge.faults import Fault
from mgface_edge.hardware.pins import watch_button
from mgface_edge.hardware.relay import claim_relay
from mgface_edge.home import make_home
from mgface_edge.memory import limit_heap_growth
from mgface_edge.people.live import LiveGallery
from mgface_edge.readers.qr import scan_passes
from mgface_edge.tasks import every
from mgface_edge.throttle import Throttle
from mgface_edge.web.console.kiosk import LocalKiosk
from mgface_edge.web.kiosk_state import KioskState
from mgface_edge.web.listener import Listener

if TYPE_CHECKING:
    from starlette.types import ASGIApp

log = logging.getLogger(__name__)


def serve(home: Path, load_config: Callable[[], Config], signals: Signals) -> None:
    """Returns at the end of a video file, or on SIGTERM."""
    limit_heap_growth()
    site = Site(home, load_config)
    config = site.config
    with ExitStack() as stack:
        stack.enter_context(control.sole_daemon(make_home(home)))
        relay = stack.enter_context(claim_relay(config))  # first: it switches off a relay that a crash left on
        bundle = Bundle.open(home)
        backbone = choose_backbone(bundle, config.accelerator)
        if backbone.trouble:
            log.warning("%s", backbone.trouble)
            site.watch_faults(lambda: [Fault.ACCELERATOR_FAILED])
        analyzer = FaceAnalyzer(bundle, config.intent, config.liveness, backbone.model, home)
        camera = stack.enter_context(open_feed(config.camera, patient=is_supervised()))
        stack.enter_context(site.sync)
        site.sync.wait_caught_up(lambda: signals.stop)
        gallery = stack.enter_context(closing(LiveGallery(home, bundle, config.matching)))
        gallery.match(analyzer.warm_up(config.camera.height, config.camera.width))
        site.watch_faults(camera.faults)
        site.watch_faults(gallery.faults)

        face = FaceAuthenticator(analyzer, gallery, config.matching.stranger_rate)
        site.watch_faults(lambda: [Fault.CAMERA_MOVED] if analyzer.doorway_state == "changed" else [])
        site.requests.update(doorway=lambda: {"doorway": analyzer.doorway_state}, confirm_view=analyzer.confirm_view)
        door = stack.enter_context(open_door(site, gallery, relay))
        controller = door.controller
        passes = stack.enter_context(scan_passes(controller.handle))
        if config.intent.button_pin is not None:
            stack.enter_context(watch_button(config.intent.button_pin, config.gpio.chip, controller.press_button))

        health = HealthMonitor(site, {"model_id": bundle.model_id, "backbone": backbone.name})
        kiosk = KioskState(waits_for_panel=not config.drives_a_lock)
        stack.enter_context(site.events.subscribed("health", health.note_event))
        stack.enter_context(site.events.subscribed("screen", kiosk.note_event))
        site.requests.update(health=health.health, frame=partial(_picture, camera))
        stack.enter_context(control.serve(home, site.requests))
        stack.enter_context(every(CHECK_SECONDS, health.check, "health check"))
        stack.enter_context(every(CHECK_SECONDS, lambda: site.maintain(signals), "reload"))
        stack.enter_context(maintained(site))
        stack.enter_context(monitor(site))
        local = LocalKiosk(kiosk, gallery.match, bundle.model_id)
        stack.enter_context(open_console(site, local))
        if config.screen.enabled:
            site.watch_faults(stack.enter_context(_screen(site, kiosk)).faults)

        # A video plays once, so it waits until someone can hear.
        while config.camera.is_file and not (relay or config.panel or signals.stop or door.mqtt.wait_connected(0.5)):
            notify("EXTEND_TIMEOUT_USEC=5000000")
        _say_ready(site, len(gallery), controller.mode)
        notify("READY=1")  # this starts the watchdog
        watchdog = Throttle(1, CHECK_SECONDS)
        for frame in camera:
            if signals.stop:
                break
            began = time.monotonic()
            for event in face.process(frame, controller.face_request):
                controller.handle(event)
            passes.offer(frame)
            kiosk.note_frame(frame, nearest := face.nearest)
            if frame and nearest and nearest.box is not None:
                camera.expose_for(frame.image, nearest.box)
            health.note_frame(frame, time.monotonic() - began)
            if watchdog.allows():  # from this loop, so that one that hangs is restarted
                notify("WATCHDOG=1")
        for event in face.close():
            controller.handle(event)
        notify("STOPPING=1")


def _picture(camera: Feed, jpeg_width: int | None = None) -> dict[str, str]:
    """The next picture: a PNG, or a JPEG that is shrunk to `jpeg_width` unless that is 0."""
    image, kind = camera.next_picture(), "png" if jpeg_width is None else "jpeg"
    if jpeg_width and (scale := jpeg_width / image.shape[1]) < 1:
        image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    options = [] if kind == "png" else [cv2.IMWRITE_JPEG_QUALITY, 70 if jpeg_width else 92]
    return {kind: base64.b64encode(cv2.imencode(f".{kind}", image, options)[1].tobytes()).decode()}


def _screen(site: Site, kiosk: KioskState) -> Listener:
    def make_app() -> "ASGIApp":
        from mgface_edge.web.screen import screen_app

        return screen_app(kiosk, site.config, site.requests["status"], site.policy)

    return Listener("screen", ("127.0.0.1", site.config.screen.port), make_app, lambda: True)


def _say_ready(site: Site, people: int, mode: str) -> None:
    if not people:
        log.warning("Nobody is enrolled, so everyone is refused. Add people with `mgface-edge enroll`.")
    if not site.config.liveness.enabled:
        log.warning("Liveness is off: a photo of a member opens the door.")
    if site.policy().rules.observe_only:
        log.warning("Observing only: no face opens the door.")
    site.warn_of_idle_rules()
    log.info("Ready: door %s, %d enrolled, mode %s.", site.config.door.name, people, mode)
