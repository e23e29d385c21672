"""What admin actions ask of a running door: over the control socket from another process, else by a plain call."""

import time
from collections.abc import Sized
from typing import Any

from mgface_edge.access.controller import AccessController
from mgface_edge.admin.door import seconds_until
from mgface_edge.app.site import Site
from mgface_edge.control import Handler
from mgface_edge.errors import UserError
from mgface_edge.events import Mode


def door_requests(site: Site, controller: AccessController, people: Sized) -> dict[str, Handler]:
    def status() -> dict[str, Any]:
        return {
            "running": True,
            "door": site.config.door.name,
            "mode": controller.mode,
            "held_seconds": controller.held_seconds,
            "people": len(people),
            "clock": "trusted" if site.clock.read().trusted else "wrong",
            "faults": site.faults(),
            "alarms": site.events.active_alarms(),
        }

    def unlock(asked_at: float | None = None) -> dict[str, Any]:
        outcome, answer = controller.unlock(asked_at or time.monotonic())
        return {"unlock": outcome} | ({"lock": answer.wait()} if answer else {})

    def mode(mode: str) -> dict[str, Any]:
        controller.set_lockdown(mode == Mode.LOCKDOWN)
        return status()

    def hold_open(until: str | None, minutes: float) -> dict[str, Any]:
        zone = site.policy().rules.zone
        controller.hold_open(seconds_until(until, site.clock.read(), zone) if until else minutes * 60)
        return status()

    def button() -> dict[str, Any]:
        if site.config.intent.start != "button":
            raise UserError("This door does not wait for a button", 'To make it, set intent.start = "button".')
        controller.press_button()
        return {}

    def confirm_clock() -> dict[str, Any]:
        site.clock.confirm()
        return {}

    def policy() -> dict[str, Any]:
        owner = site.policy().owner
        rules = site.config.rules.model_dump(mode="json")
        return {"door": site.config.door.name, "rules": rules, "stale": bool(owner and owner.stale)}

    return {handler.__name__: handler for handler in (status, unlock, mode, hold_open, button, confirm_clock, policy)}
