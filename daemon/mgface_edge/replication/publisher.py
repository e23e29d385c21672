"""Keeps the pages that the broker retains equal to the owner's gallery."""

from contextlib import suppress
from itertools import zip_longest

from mgface_edge.people.store import POLL_SECONDS, Reader, Store
from mgface_edge.replication.channel import Channel
from mgface_edge.replication.checkpoints import Checkpoint
from mgface_edge.replication.delivery import Delivery
from mgface_edge.replication.envelope import Unreadable, seal, sign, verify
from mgface_edge.replication.messages import Contents, Page, Record, page_after, part_names
from mgface_edge.replication.pages import read_page, summarise_pages
from mgface_edge.replication.registry import Registry

PAGES_AT_ONCE = 8


def broadcast(channel: Channel, registry: Registry, message: Record, *leaf: str | int, retain: bool = True) -> int:
    """For every door of the site and nobody else. Returns its size in bytes."""
    topic = registry.topic(*leaf)
    sealed = seal(registry.site_keys[-1], topic, message.encode())
    channel.send(topic, signed := sign(registry.signing_key, topic, sealed), retain=retain)
    return len(signed)


def read_contents(channel: Channel, registry: Registry) -> Contents | None:
    """None if the broker did not answer."""
    topic = registry.topic("contents")
    if (payload := channel.fetch(topic)) is None:
        return None
    with suppress(Unreadable):
        return Contents.decode(verify(registry.owner_key, topic, payload))
    return Contents()


class Publisher:
    """For one connection. It starts from what the broker says it has, and sends only the pages that differ."""

    def __init__(self, store: Store, channel: Channel, retained: Contents, delivery: Delivery) -> None:
        self._store, self._channel, self._delivery = store, channel, delivery
        self._contents = retained
        self._epoch = retained.version.epoch
        self._sent = dict(enumerate(retained.pages))
        self._summarised: tuple[int, str | None] | None = None
        self._wanted: dict[int, int] = {}

    def send_again(self, page: int) -> None:
        self._sent.pop(page, None)

    def send_some(self, registry: Registry, head: Checkpoint) -> bool:
        """Some of the pages up to the head that was last sent. True if none was left to send."""
        if registry.epoch != self._epoch:
            self._epoch, self._sent = registry.epoch, dict.fromkeys(self._sent, 0)
        pages: dict[int, list[Page]] = {}
        if self._summarised != (head.version.revision, head.stamp) or self._due():
            with self._store.reading(POLL_SECONDS) as gallery:
                if not _is_at(gallery, head):
                    return False
                if self._summarised != (gallery.revision, head.stamp):
                    self._summarised, self._wanted = (gallery.revision, head.stamp), summarise_pages(gallery)
                pages = {page: read_page(gallery, registry.epoch, page, registry.signing_key) for page in self._due()}
        if not pages:
            self._delivery.note_sent(taken=True)
            self._send_contents(registry, head)
        elif Registry.require(self._store.home).policy_revision <= registry.policy_revision:
            # Otherwise a door may have been removed meanwhile, and must not read what was enrolled after that.
            session = self._channel.session
            for page, parts in pages.items():
                self._send_page(registry, page, parts)
                self._sent[page] = self._wanted[page]
            self._delivery.note_sent(taken=self._channel.flush() and self._channel.session == session)
        return not pages

    def send_part_after(self, registry: Registry, head: Checkpoint, revision: int) -> None:
        """A door of protocol 1 listens only for a page's first part, so it is sent each later one in that place."""
        with self._store.reading(POLL_SECONDS) as gallery:
            page = page_after(revision)
            parts = read_page(gallery, registry.epoch, page, registry.signing_key) if _is_at(gallery, head) else []
        for part in parts[1:]:
            if part.since <= revision < part.through:
                broadcast(self._channel, registry, part, "page", page, retain=False)

    def _due(self) -> list[int]:
        """The newest first: it holds the suspension that the doors which are up to date are waiting for."""
        due = [page for page, summary in self._wanted.items() if self._sent.get(page) != summary]
        return due[-1:] + due[:-1][:PAGES_AT_ONCE]

    def _send_page(self, registry: Registry, page: int, parts: list[Page]) -> None:
        """Every other part is cleared, since it may hold someone who has been erased."""
        for name, part in zip_longest(part_names(page), parts):
            if part:
                self._delivery.note_size(broadcast(self._channel, registry, part, "page", name))
            else:
                self._channel.send(registry.topic("page", name), b"", retain=True)

    def _send_contents(self, registry: Registry, head: Checkpoint) -> None:
        if self._contents.version == head.version and self._sent.keys() == self._wanted.keys():
            return
        for page in self._sent.keys() - self._wanted.keys():
            self._send_page(registry, page, [])
            del self._sent[page]
        self._contents = Contents(
            version=head.version,
            pages=tuple(self._wanted.values()),
            doors=tuple(registry.holders),
            checkpoint=head.signed(registry.signing_key),
        )
        topic = registry.topic("contents")
        self._channel.send(topic, sign(registry.signing_key, topic, self._contents.encode()), retain=True)


def _is_at(gallery: Reader, head: Checkpoint) -> bool:
    return gallery.revision == head.version.revision and gallery.stamp(gallery.revision) == head.stamp
