"""The gallery as a running door sees it: in memory, following the store."""

import logging
import threading
import time
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path

from mgface_edge.domain import FaceFeatures, Match, Template
from mgface_edge.face.bundle import Bundle
from mgface_edge.face.encoder import Encoder
from mgface_edge.people.credentials import pin_matches
from mgface_edge.people.crops import REEMBED_BATCH, load_templates, reembed
from mgface_edge.people.database import LOCK_WAIT_SECONDS, GalleryBusy
from mgface_edge.people.directory import directory_of
from mgface_edge.people.matcher import Matcher
from mgface_edge.people.person import Person, QrPass
from mgface_edge.people.settings import MatchingSettings
from mgface_edge.people.store import POLL_SECONDS, Store
from mgface_edge.people.templates import TemplateMaker

log = logging.getLogger(__name__)

REEMBED_AT_START_SECONDS = 10
"""After a model change, start-up waits this long for new templates. The rest follow in the background."""


@dataclass(frozen=True)
class _Copy:
    matcher: Matcher
    gallery_id: str = ""
    revision: int = 0
    people: dict[str, Person] = field(default_factory=dict)
    templates: dict[str, list[Template]] = field(default_factory=dict)


class LiveGallery:
    """While the store cannot be read it knows nobody, and `fault` says why."""

    def __init__(self, home: Path, bundle: Bundle, settings: MatchingSettings) -> None:
        self.fault: str | None = None
        self._store = Store(home)
        self._bundle = bundle
        self._settings = settings
        self._copy = self._nobody = _Copy(Matcher(bundle, [], settings))
        self._directory = directory_of(home)
        self._lacking: list[tuple[str, str]] = []
        self._closed = threading.Event()

        self._catch_up(LOCK_WAIT_SECONDS)
        deadline = time.monotonic() + REEMBED_AT_START_SECONDS
        if self._lacking:
            log.info("Making templates for the new model from %d stored faces", len(self._lacking))
            while self._lacking and time.monotonic() < deadline:
                self._reembed_some()
            self._catch_up(LOCK_WAIT_SECONDS)
        self._thread = threading.Thread(target=self._follow, name="gallery", daemon=True)
        self._thread.start()

    def match(self, look: FaceFeatures) -> Match:
        return self._copy.matcher.match(look)

    def verify(self, features: FaceFeatures, person_id: str) -> Match:
        return self._copy.matcher.verify(features, person_id)

    def person(self, person_id: str) -> Person | None:
        return self._copy.people.get(person_id)

    def person_by_badge(self, badge: str) -> Person | None:
        return self._directory.person_by_badge(badge)

    def person_by_pass(self, code: str) -> tuple[Person, QrPass] | None:
        return self._directory.person_by_pass(code)

    def people_with_pin(self, pin: str) -> list[Person]:
        return self._directory.people_with_pin(pin)

    def pin_matches(self, person: Person, pin: str) -> bool:
        return pin_matches(person, pin)

    def __len__(self) -> int:
        return len(self._copy.people)

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def _follow(self) -> None:
        while not self._closed.wait(POLL_SECONDS):
            fault = None
            try:
                self._catch_up(POLL_SECONDS)
            except GalleryBusy:
                continue
            except Exception as error:  # A door that cannot hear of an erasure must not go on admitting people.
                self._copy, self._lacking = self._nobody, []
                self._directory.clear()
                fault = str(error)
            try:
                if self._lacking:
                    self._reembed_some()
            except Exception as error:  # Those who have templates are still known.
                fault = str(error)
            if fault and fault != self.fault:
                log.error("%s", fault)
            self.fault = fault

    def _catch_up(self, wait_seconds: float) -> None:
        old, model_id = self._copy, self._bundle.model_id
        with self._store.reading(wait_seconds) as gallery:
            self._directory.catch_up(gallery)
            if gallery.gallery_id != old.gallery_id or gallery.revision < old.revision:
                old, self._lacking = self._nobody, []
            if gallery.revision == old.revision:
                self._copy = old
                return
            changed = {person.id: person for person in gallery.people(old.revision)}
            stale = gallery.erasures.ids(old.revision) | changed.keys()
            fresh = load_templates(gallery, model_id, old.revision)
            self._lacking = [ids for ids in self._lacking if ids[0] not in stale]
            self._lacking += gallery.photos_lacking(model_id, old.revision)

        people = {key: person for key, person in old.people.items() if key not in stale} | changed
        if all(_vectors(old.templates.get(key, [])) == _vectors(fresh.get(key, [])) for key in stale):
            templates, matcher = old.templates, old.matcher
        else:  # A new matcher, since a vector that is only marked as deleted stays in an index.
            templates = {key: own for key, own in old.templates.items() if key not in stale} | fresh
            matcher = Matcher(self._bundle, list(chain.from_iterable(templates.values())), self._settings)
        self._copy = _Copy(matcher, gallery.gallery_id, gallery.revision, people, templates)

    def _reembed_some(self) -> None:
        reembed(self._store, self._maker, self._bundle.model_id, self._lacking[-REEMBED_BATCH:])
        del self._lacking[-REEMBED_BATCH:]

    @cached_property
    def _maker(self) -> TemplateMaker:
        return TemplateMaker(self._bundle, Encoder(self._bundle))


def _vectors(templates: list[Template]) -> list[bytes]:
    return [template.vector.tobytes() for template in templates]
