"""The daemon's slow jobs: erasing people who expired long ago, and the nightly backup."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mgface_edge.admin.context import Actor
from mgface_edge.admin.people import erase_expired, scrub
from mgface_edge.app.site import Site
from mgface_edge.errors import UserError
from mgface_edge.faults import Fault
from mgface_edge.people.directory import directory_of
from mgface_edge.people.store import POLL_SECONDS, Store
from mgface_edge.tasks import every, running

log = logging.getLogger(__name__)

PURGE_SECONDS = 3600.0  # the first is an hour after start too, by when a clock that can synchronise has
DIRECTORY_SECONDS = 5.0
BACKUP_CHECK_SECONDS = 10.0
BACKUP_RETRY_SECONDS = 900.0
BACKUP_STALLED_SECONDS = 3600.0
_DAEMON = Actor("daemon")


def purge(site: Site, ran_seconds: float = PURGE_SECONDS) -> None:
    moment = site.clock.read()
    try:
        if moment.trusted and not site.sync.follows:  # the roster's owner purges
            erase_expired(site.admin(_DAEMON), moment.time, ran_seconds)
        scrub(site.home)
    except UserError as error:
        log.warning("Expired people were not erased. %s", error)


def refresh_directory(site: Site) -> None:
    """With no camera, nothing else loads the console's list ahead of its first page, or drops the erased from it."""
    with suppress(UserError), Store(site.home).reading(POLL_SECONDS) as gallery:
        directory_of(site.home).catch_up(gallery)


class NightlyBackups:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._failed = False
        self._checked_at = time.monotonic()

    def run(self, stopped: threading.Event) -> None:
        from mgface_edge.admin.backup import back_up_if_due

        while not stopped.wait(BACKUP_RETRY_SECONDS if self._failed else BACKUP_CHECK_SECONDS):
            try:
                back_up_if_due(self._site.admin(_DAEMON))
                self._failed = False
            except UserError as error:
                log.error("The nightly backup failed. %s", error)
                self._failed = True
            self._checked_at = time.monotonic()

    def faults(self) -> list[Fault]:
        stalled = time.monotonic() - self._checked_at > BACKUP_STALLED_SECONDS
        return [Fault.BACKUP_FAILED] if self._failed or stalled else []


@contextmanager
def maintained(site: Site) -> Iterator[None]:
    backups = NightlyBackups(site)
    site.watch_faults(backups.faults)
    with (
        every(PURGE_SECONDS, lambda: purge(site), "purge"),
        running("nightly backup", backups.run),
        every(DIRECTORY_SECONDS, lambda: refresh_directory(site), "directory"),
    ):
        yield


expired_people_purged = maintained
