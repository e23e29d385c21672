"""What the daemon answers on its control socket."""

import base64
import time
from typing import Any

import cv2

from mgface_edge.access.doorkeeper import Doorkeeper
from mgface_edge.admin.door import seconds_until
from mgface_edge.app.door import Door
from mgface_edge.app.site import Site
from mgface_edge.app.upkeep import Upkeep
from mgface_edge.camera.feed import Feed
from mgface_edge.control import Handler
from mgface_edge.errors import UserError


def handlers(site: Site, feed: Feed, doorkeeper: Doorkeeper, door: Door, upkeep: Upkeep) -> dict[str, Handler]:
    def status() -> dict[str, Any]:
        return {"running": True, **upkeep.state(), "held_seconds": site.switch.held_seconds, "faults": upkeep.faults()}

    def health() -> dict[str, Any]:
        return upkeep.health | upkeep.state() | {"faults": upkeep.faults()}

    def test_unlock() -> dict[str, Any]:
        return {"outcome": door.open_for_admin()}

    def mode(mode: str) -> dict[str, Any]:
        site.switch.set(mode)
        return status()

    def hold_open(until: str | None, minutes: float) -> dict[str, Any]:
        rules = site.sync.rules()
        if rules.observe_only:
            raise UserError("This door is only observing", "Set rules.observe_only = false first.")
        site.switch.hold_open(seconds_until(until, site.clock.read(), rules.zone) if until else minutes * 60)
        return status()

    def button() -> dict[str, Any]:
        if site.config.intent.start != "button":
            raise UserError("This door does not wait for a button", 'To make it, set intent.start = "button".')
        doorkeeper.press_button(time.monotonic())
        return {}

    def confirm_clock() -> dict[str, Any]:
        site.clock.confirm()
        return {}

    def frame() -> dict[str, Any]:
        return {"png": base64.b64encode(cv2.imencode(".png", feed.next_picture())[1].tobytes()).decode()}

    answered = (status, health, test_unlock, mode, hold_open, button, confirm_clock, frame)
    return {handler.__name__: handler for handler in answered}
