"""What the daemon does off the main loop."""

import logging
from contextlib import AbstractContextManager

from mgface_edge.admin.people import purge_expired, scrub
from mgface_edge.app.site import Site
from mgface_edge.errors import UserError
from mgface_edge.tasks import every

log = logging.getLogger(__name__)

_PURGE_SECONDS = 3600.0  # the first is an hour after start too, by when a clock that can synchronise has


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
