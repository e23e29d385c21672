"""The daemon of a roster's owner that is no door itself: an office PC, say."""

import logging
import time
from collections.abc import Callable
from pathlib import Path

from mgface_edge import control
from mgface_edge.app.maintenance import expired_people_purged
from mgface_edge.app.signals import Signals
from mgface_edge.app.site import Site
from mgface_edge.audit.recorder import Recorder
from mgface_edge.config import Config
from mgface_edge.people.store import POLL_SECONDS
from mgface_edge.replication.registry import Registry


def serve_roster(home: Path, load_config: Callable[[], Config], signals: Signals) -> None:
    """Returns on SIGTERM."""
    Registry.require(home)
    site = Site(home, load_config)
    with control.sole_daemon(home), site.sync, Recorder(home, site.config.log), expired_people_purged(site):
        logging.getLogger(__name__).info("Serving the roster through %s.", site.config.mqtt.broker)
        while not signals.stop:
            time.sleep(POLL_SECONDS)
            site.maintain(signals)
