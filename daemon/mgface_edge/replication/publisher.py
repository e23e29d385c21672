"""Keeps the pages that the broker retains equal to the owner's gallery."""

from contextlib import suppress

from mgface_edge.people.store import POLL_SECONDS, Reader, Store
from mgface_edge.replication.channel import Channel
from mgface_edge.replication.delivery import Delivery
from mgface_edge.replication.envelope import Unreadable, seal, sign, verify
from mgface_edge.replication.messages import (
    PAGE_REVISIONS,
    Change,
    Contents,
    Page,
    Record,
    Version,
    page_after,
    topic_of,
)
from mgface_edge.replication.registry import Registry

PAGES_AT_ONCE = 8


def broadcast(channel: Channel, registry: Registry, message: Record, *leaf: str | int) -> int:
    """Retain it, for every door of the site and nobody else. Returns its size in bytes."""
    topic = topic_of(registry.owner_key, *leaf)
    sealed = seal(registry.roster_keys[-1], topic, message.encode())
    channel.send(topic, signed := sign(registry.signing_key, topic, sealed), retain=True)
    return len(signed)


def read_contents(channel: Channel, registry: Registry) -> Contents | None:
    """None if the broker did not answer."""
    topic = topic_of(registry.owner_key, "contents")
    if (payload := channel.fetch(topic)) is None:
        return None
    with suppress(Unreadable):
        return Contents.decode(verify(registry.owner_key, topic, payload))
    return Contents()


class Publisher:
    """For one connection. It starts from what the broker says it has, and sends only the pages that differ."""

    def __init__(self, store: Store, channel: Channel, retained: Contents, delivery: Delivery) -> None:
        self._store, self._channel, self._delivery = store, channel, delivery
        self._noted = retained
        self._era = retained.order.era
        self._sent = dict(enumerate(retained.pages))
        self._revision: int | None = None
        self._wanted: dict[int, int] = {}

    def send_again(self, page: int) -> None:
        self._sent.pop(page, None)

    def send_some(self, registry: Registry) -> bool:
        """True if nothing was left to send."""
        if registry.era != self._era:
            self._era, self._revision, self._sent = registry.era, None, dict.fromkeys(self._sent, 0)
        with self._store.reading(POLL_SECONDS) as gallery:
            if gallery.gallery_id != registry.gallery_id:
                return False
            if gallery.revision != self._revision:
                self._revision, self._wanted = gallery.revision, _summaries(gallery)
            due = [number for number, summary in self._wanted.items() if self._sent.get(number) != summary]
            # The newest first: it holds the suspension that the doors which are up to date are waiting for.
            pages = {number: read_page(gallery, registry.era, number) for number in due[-1:] + due[:-1][:PAGES_AT_ONCE]}
        if pages and Registry.require(self._store.home).roster_keys != registry.roster_keys:
            return False  # a door was removed meanwhile, and must not read what was enrolled after that
        session = self._channel.session
        for number, page in pages.items():
            self._delivery.note_size(broadcast(self._channel, registry, page, "page", number))
            self._sent[number] = self._wanted[number]
        if pages:
            self._delivery.note_sent(taken=self._channel.flush() and self._channel.session == session)
        else:
            self._delivery.note_sent(taken=True)
            self._note_contents(registry, registry.order(gallery.revision))
        return not pages

    def _note_contents(self, registry: Registry, order: Version) -> None:
        if self._noted.order == order and self._sent.keys() == self._wanted.keys():
            return
        for number in self._sent.keys() - self._wanted.keys():
            self._channel.send(topic_of(registry.owner_key, "page", number), b"", retain=True)
            del self._sent[number]
        self._noted = Contents(order=order, pages=tuple(self._wanted.values()))
        topic = topic_of(registry.owner_key, "contents")
        self._channel.send(topic, sign(registry.signing_key, topic, self._noted.encode()), retain=True)


def _summaries(gallery: Reader) -> dict[int, int]:
    """For each page: how many revisions it spans so far, above a bit for each that is still someone's last."""
    starts = range(0, gallery.revision, PAGE_REVISIONS)
    pages = {page_after(since): min(gallery.revision - since, PAGE_REVISIONS) << PAGE_REVISIONS for since in starts}
    for revision, _ in gallery.changes(0, gallery.revision):
        number, place = divmod(revision - 1, PAGE_REVISIONS)
        pages[number] |= 1 << place
    return pages


def read_page(gallery: Reader, era: int, number: int) -> Page:
    since = number * PAGE_REVISIONS
    through = min(since + PAGE_REVISIONS, gallery.revision)
    changes = []
    for revision, person_id in gallery.changes(since, through):
        person = gallery.person(person_id)
        dossier = gallery.dossier(person).to_json() if person else None
        changes.append(Change(revision=revision, person_id=person_id, dossier=dossier))
    return Page(era=era, since=since, through=through, changes=tuple(changes))
