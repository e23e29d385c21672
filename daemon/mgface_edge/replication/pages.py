"""The owner's gallery as pages, each split into parts that any usual broker takes."""

from collections.abc import Container

from mgface_edge.people.database import RecordDamaged
from mgface_edge.people.person import Person
from mgface_edge.people.records import PersonRecord
from mgface_edge.people.store import Reader
from mgface_edge.replication.checkpoints import Checkpoint, sign_person, sign_revocation
from mgface_edge.replication.messages import PAGE_REVISIONS, Page, PageEntry, Version, page_after
from mgface_edge.replication.protocol1 import split_record

MAX_PART_BYTES = 480_000
"""Of people. With its envelope, a part is then under 512 KB."""


def summarise_pages(gallery: Reader) -> dict[int, int]:
    """For each page: how many revisions it spans so far, above a bit for each that is still someone's last."""
    starts = range(0, gallery.revision, PAGE_REVISIONS)
    pages = {page_after(since): min(gallery.revision - since, PAGE_REVISIONS) << PAGE_REVISIONS for since in starts}
    for revision, _ in gallery.changes(0, gallery.revision):
        number, place = divmod(revision - 1, PAGE_REVISIONS)
        pages[number] |= 1 << place
    return pages


def read_page(gallery: Reader, epoch: int, number: int, signing_key: str) -> list[Page]:
    """Its parts, in order. Most pages have one."""

    def part(since: int, through: int, changes: list[PageEntry]) -> Page:
        stamps = tuple(gallery.stamp(revision) or "" for revision in range(since, through + 1))
        checkpoint = Checkpoint(version=Version(epoch, 0, through), stamp=stamps[-1]).signed(signing_key)
        return Page(
            epoch=epoch, since=since, through=through, changes=tuple(changes), stamps=stamps, checkpoint=checkpoint
        )

    since = number * PAGE_REVISIONS
    through = min(since + PAGE_REVISIONS, gallery.revision)
    parts: list[Page] = []
    changes: list[PageEntry] = []
    size, covered = 0, gallery.covered_photos()
    for revision, person_id in gallery.changes(since, through):
        change = _read_change(gallery, revision, person_id, covered, signing_key)
        if (size := size + (own_size := len(change.encode()))) > MAX_PART_BYTES and changes:
            parts.append(part(since, revision - 1, changes))
            since, changes, size = revision - 1, [], own_size
        changes.append(change)
    return [*parts, part(since, through, changes)]


def _read_change(
    gallery: Reader, revision: int, person_id: str, covered: Container[str], signing_key: str
) -> PageEntry:
    try:
        record = gallery.record(person) if (person := gallery.person(person_id)) else None
    except RecordDamaged:  # the change may have been a suspension, so a door must not keep an older record
        record = PersonRecord(Person(person_id, "(damaged record)", suspended=True), 0, ())
    readable, rest = split_record(record, covered) if record else (None, None)
    return PageEntry(
        revision=revision,
        person_id=person_id,
        record=readable,
        rest_of_record=rest,
        revocations=tuple(sign_revocation(signing_key, entry) for entry in gallery.revocations.of(person_id)),
        signature=sign_person(signing_key, record) if record and record.version else None,
    )
