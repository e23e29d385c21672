"""The gallery as a running door sees it: in memory, following the store one change at a time."""

import logging
import threading
import time
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

from mgface_edge.domain import FaceFeatures, Match
from mgface_edge.face.bundle import Bundle
from mgface_edge.face.encoder import Encoder
from mgface_edge.faults import Fault
from mgface_edge.people.credentials import pin_matches
from mgface_edge.people.crops import REEMBED_BATCH, load_templates, reembed
from mgface_edge.people.database import LOCK_WAIT_SECONDS, GalleryBusy, GalleryUnwritable, RecordDamaged
from mgface_edge.people.directory import directory_of
from mgface_edge.people.matcher import Matcher
from mgface_edge.people.person import Person, QrPass
from mgface_edge.people.reader import GalleryPosition
from mgface_edge.people.settings import MatchingSettings
from mgface_edge.people.store import POLL_SECONDS, Store
from mgface_edge.people.template_cache import read_index
from mgface_edge.people.templates import TemplateMaker
from mgface_edge.tasks import running

log = logging.getLogger(__name__)

REEMBED_AT_START_SECONDS = 10
"""After a model change, start-up waits this long for new templates. The rest follow in the background."""
RELOAD_FROM_CHANGES = 2000
"""Past this many changes at once, loading everyone is quicker than changing the index."""


class LiveGallery:
    """While the store cannot be read it knows nobody, and `fault` says why. Any thread may use it."""

    def __init__(self, home: Path, bundle: Bundle, settings: MatchingSettings) -> None:
        self.fault: str | None = None
        self._store, self._bundle, self._settings = Store(home), bundle, settings
        self._directory = directory_of(home)
        self._reported: set[str] = set()
        self._forget_faces()

        self._catch_up(LOCK_WAIT_SECONDS)
        if self._lacking:
            log.info("Making templates from %d stored faces", len(self._lacking))
            deadline = time.monotonic() + REEMBED_AT_START_SECONDS
            with suppress(GalleryUnwritable):  # the background task reports it
                while self._lacking and time.monotonic() < deadline:
                    self._reembed_some()
            self._catch_up(LOCK_WAIT_SECONDS)
        self._tasks = ExitStack()
        self._tasks.enter_context(running("gallery", self._follow))

    def match(self, features: FaceFeatures) -> Match:
        return self._matcher.match(features)

    def verify(self, features: FaceFeatures, person_id: str) -> Match:
        return self._matcher.verify(features, person_id)

    def person(self, person_id: str) -> Person | None:
        return self._directory.person(person_id)

    def person_by_badge(self, badge: str) -> Person | None:
        return self._directory.person_by_badge(badge)

    def person_by_pass(self, code: str) -> tuple[Person, QrPass] | None:
        return self._directory.person_by_pass(code)

    def people_with_pin(self, pin: str) -> list[Person]:
        return self._directory.people_with_pin(pin)

    def pin_matches(self, person: Person, pin: str) -> bool:
        return pin_matches(person, pin)

    def faults(self) -> list[Fault]:
        if self.fault:
            return [Fault.GALLERY_UNREADABLE]
        return [Fault.RECORD_DAMAGED] if self._directory.damaged or self._damaged_faces else []

    def __len__(self) -> int:
        return len(self._directory)

    def close(self) -> None:
        self._tasks.close()

    def _forget_faces(self) -> None:
        self._matcher = Matcher(self._bundle, [], self._settings)
        self._position: GalleryPosition = GalleryPosition()
        self._lacking: list[tuple[str, str]] = []
        """Photos whose template is missing or damaged, and is made again from the crop."""
        self._damaged_faces: set[str] = set()

    def _follow(self, stopped: threading.Event) -> None:
        idle = True
        while not stopped.wait(POLL_SECONDS if idle else 0):
            was_idle, idle = idle, True
            try:
                self._catch_up(POLL_SECONDS)
            except GalleryBusy:
                continue
            except Exception as error:  # A door that cannot hear of an erasure must not go on admitting people.
                self._directory.clear()
                self._forget_faces()
                if str(error) != self.fault:
                    log.error("%s", error)
                self.fault = str(error)
                continue
            self.fault = None
            if self._lacking:
                self._reembed_some()
            else:
                idle = self._matcher.index.build_graph(POLL_SECONDS)
                if idle and not was_idle:
                    log.info("The search index is built.")

    def _catch_up(self, wait_seconds: float) -> None:
        model_id, since = self._bundle.model_id, self._position.revision
        with self._store.reading(wait_seconds) as gallery:
            self._directory.catch_up(gallery)
            if gallery.position == self._position or not (since or gallery.revision):
                return
            changed = {person_id for _, person_id in gallery.changes(since, gallery.revision, RELOAD_FROM_CHANGES)}
            if not gallery.follows(self._position) or len(changed) == RELOAD_FROM_CHANGES:
                self._matcher = Matcher(self._bundle, read_index(gallery, model_id), self._settings)
                since, changed, self._lacking, self._damaged_faces = 0, set(), [], set()
            fresh = load_templates(gallery, model_id, since) if changed else {}
            lacking = [*gallery.photos_lacking(model_id, since), *gallery.damaged_photos]
            position = gallery.position
        for person_id in changed:
            self._matcher.index.replace(person_id, fresh.get(person_id, []))
        self._lacking = [ids for ids in self._lacking if ids[0] not in changed] + lacking
        self._damaged_faces = self._damaged_faces - changed | {person_id for person_id, _ in gallery.damaged_photos}
        self._position = position
        for person_id in set(self._directory.damaged) - self._reported:
            log.error("%s", RecordDamaged(person_id, None))  # the journal outlives an erasure, so it gets no name
            self._reported.add(person_id)

    def _reembed_some(self) -> None:
        reembed(self._store, self._maker, self._bundle.model_id, self._lacking[-REEMBED_BATCH:])
        del self._lacking[-REEMBED_BATCH:]

    @cached_property
    def _maker(self) -> TemplateMaker:
        return TemplateMaker(self._bundle, Encoder(self._bundle))
