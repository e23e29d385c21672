"""The daemon of a site's owner that is no door itself: an office PC, say."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NoReturn

from mgface_edge import control
from mgface_edge.app.console import open_console
from mgface_edge.app.health import CHECK_SECONDS, HealthMonitor
from mgface_edge.app.maintenance import maintained
from mgface_edge.app.monitoring import monitor
from mgface_edge.app.signals import Signals
from mgface_edge.app.site import Site
from mgface_edge.audit.recorder import Recorder
from mgface_edge.config import Config
from mgface_edge.errors import UserError
from mgface_edge.events import Mode
from mgface_edge.memory import limit_heap_growth
from mgface_edge.people.store import POLL_SECONDS, Store
from mgface_edge.replication.registry import Registry
from mgface_edge.tasks import every

_FIGURES_WITHOUT_A_CAMERA = ("temperature_c", "disk_free_mb", "certificate_days", "failed_tasks")


def serve_site(home: Path, load_config: Callable[[], Config], signals: Signals) -> None:
    """Returns on SIGTERM."""
    limit_heap_growth()
    Registry.require(home)
    site = Site(home, load_config)
    with ExitStack() as stack:
        stack.enter_context(control.sole_daemon(home))
        stack.enter_context(site.sync)
        site.watch_faults(stack.enter_context(Recorder(home, site.config.log)).faults)
        health = HealthMonitor(site, {})
        site.requests.update(_owner_requests(site, health))
        stack.enter_context(every(CHECK_SECONDS, health.check, "health check"))
        stack.enter_context(control.serve(home, site.requests))
        stack.enter_context(monitor(site))
        stack.enter_context(maintained(site))
        stack.enter_context(open_console(site))
        logging.getLogger(__name__).info("Serving the site through %s.", site.config.mqtt.broker)
        while not signals.stop:
            time.sleep(POLL_SECONDS)
            site.maintain(signals)


def _owner_requests(site: Site, figures: HealthMonitor) -> dict[str, control.Handler]:
    def status() -> dict[str, Any]:
        return {
            "running": True,
            "door": None,
            "camera": False,
            "mode": Mode.LOCKDOWN if site.lockdown.is_on() else Mode.NORMAL,
            "held_seconds": 0,
            "people": _count_people(site.home),
            "clock": "trusted" if site.clock.read().trusted else "wrong",
            "faults": site.faults(),
            "alarms": [],
        }

    def health() -> dict[str, Any]:
        return status() | {key: value for key, value in figures.health().items() if key in _FIGURES_WITHOUT_A_CAMERA}

    def mode(mode: str) -> dict[str, Any]:
        site.lockdown.set(mode == Mode.LOCKDOWN)
        return status()

    def confirm_clock() -> dict[str, Any]:
        site.clock.confirm()
        return {}

    def no_door(**_: Any) -> NoReturn:
        raise UserError("This owner has no camera and no lock of its own", "Choose one of the site's doors.")

    refused = dict.fromkeys(("unlock", "hold_open", "button", "frame"), no_door)
    return {"status": status, "health": health, "mode": mode, "confirm_clock": confirm_clock, **refused}


def _count_people(home: Path) -> int | None:
    try:
        with Store(home).reading(POLL_SECONDS) as gallery:
            return len(gallery)
    except UserError:  # the replicator reports a broken gallery
        return None
