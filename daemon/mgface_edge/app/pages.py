"""Joins the screen and the console to the running daemon."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from mgface_edge.admin import door as admin
from mgface_edge.app.door import Door
from mgface_edge.app.site import Site
from mgface_edge.app.upkeep import Upkeep
from mgface_edge.face.association import TrackAssociator
from mgface_edge.face.bundle import Bundle
from mgface_edge.faults import advice_for
from mgface_edge.people.live import LiveGallery
from mgface_edge.web.admins import admin_names
from mgface_edge.web.controls import Controls, View
from mgface_edge.web.kiosk_state import KioskState
from mgface_edge.web.listener import Listener

if TYPE_CHECKING:
    from starlette.types import ASGIApp


@contextmanager
def open_pages(
    site: Site, bundle: Bundle, gallery: LiveGallery, doorway: TrackAssociator, door: Door, upkeep: Upkeep
) -> Iterator[KioskState]:
    home, config = site.home, site.config
    screen, console = config.screen, config.console
    doorstep = KioskState(doorway, console.keep_refused_seconds)
    view = View(
        doorstep,
        config.door,
        config.intent,
        local_relay=config.lock.preset == "gpio",
        rules=site.sync.rules,
        mode=lambda: site.switch.mode,
        faults=upkeep.faults,
    )
    controls = Controls(
        view,
        home,
        bundle.model_id,
        config.camera,
        config.enrolment,
        health=lambda: {**upkeep.health, **upkeep.state()},
        advice_for=advice_for,
        match=gallery.match,
        permit=site.permit,
        set_mode=lambda mode, actor: admin.set_mode(home, mode, actor),
        unlock=door.open_for_admin,
    )

    def make_screen() -> "ASGIApp":
        from mgface_edge.web.screen import screen_app

        return screen_app(view, screen)

    def make_console() -> "ASGIApp":
        from mgface_edge.web.console.app import console_app

        return console_app(controls, console)

    tls = (console.cert_file, console.key_file) if console.cert_file and console.key_file else None
    listeners = [
        Listener("console", (str(console.address), console.port), make_console, lambda: admin_names(home), tls)
    ]
    if screen.enabled:
        listeners.append(Listener("screen", ("127.0.0.1", screen.port), make_screen, lambda: True))
    with ExitStack() as stack:
        for listener in listeners:
            upkeep.other_faults.append(stack.enter_context(listener).faults)
        yield doorstep
