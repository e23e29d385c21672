"""The daemon of a roster's owner that is no door itself: an office PC, say."""

import logging
import time
from collections.abc import Callable
from pathlib import Path

from mgface_edge import control
from mgface_edge.config import Config
from mgface_edge.gallery.store import POLL_SECONDS
from mgface_edge.logbook.recorder import Recorder
from mgface_edge.service.chores import expired_people_purged
from mgface_edge.service.signals import Signals
from mgface_edge.service.site import Site
from mgface_edge.sync.registry import Registry


def serve_roster(home: Path, load_config: Callable[[], Config], signals: Signals) -> None:
    """Returns on SIGTERM."""
    Registry.require(home)
    site = Site(home, load_config)
    with control.sole_daemon(home), site.sync, Recorder(home, site.config.log), expired_people_purged(site):
        logging.getLogger(__name__).info("Serving the roster through %s.", site.config.mqtt.broker)
        while not signals.stop:
            time.sleep(POLL_SECONDS)
            site.clock.remember()
            if signals.reload:
                signals.reload = False
                site.reload()
