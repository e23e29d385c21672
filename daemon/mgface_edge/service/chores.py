"""What the daemon does off the main loop."""

import logging
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from mgface_edge.access.doorkeeper import Doorkeeper
from mgface_edge.door.pins import claim_input
from mgface_edge.enrolment.people import purge_expired, scrub
from mgface_edge.errors import UserError
from mgface_edge.service.site import Site
from mgface_edge.ticker import every

log = logging.getLogger(__name__)

_PURGE_SECONDS = 3600.0  # the first is an hour after start too, by when a clock that can synchronise has
_BUTTON_POLL_SECONDS = 0.02


def purge(site: Site) -> None:
    moment = site.clock.read()
    try:
        if site.sync.follows:  # the roster's owner purges
            scrub(site.home)
        elif moment.trusted:
            purge_expired(site.home, site.config.enrolment, moment.time.astimezone(site.config.rules.zone).date())
    except UserError as error:
        log.warning("Expired people were not erased. %s", error)


def expired_people_purged(site: Site) -> AbstractContextManager[None]:
    return every(_PURGE_SECONDS, lambda: purge(site))


@contextmanager
def button_watched(pin: int | None, home: Path, doorkeeper: Doorkeeper) -> Iterator[None]:
    """A button that sticks counts as one press."""
    if pin is None:
        yield
        return
    was_down = True

    def poll() -> None:
        nonlocal was_down
        down = button.is_active
        if down and not was_down:
            doorkeeper.press_button(time.monotonic())
        was_down = down

    with claim_input(pin, home) as button, every(_BUTTON_POLL_SECONDS, poll):
        yield
