"""What the owner signs so that a door can later prove it was said: a door's own word changes nothing."""

import hmac
import json
from collections.abc import Iterable
from functools import lru_cache, reduce
from typing import Self

from mgface_edge.people.records import PersonRecord
from mgface_edge.people.revocations import Revocation
from mgface_edge.replication.envelope import SIGNATURE_CHARS, Unreadable, sign_text, verify_text
from mgface_edge.replication.messages import Record, SignedPerson, SignedRevocation, Version


class SiteRevocations(Record):
    """Two histories are merged by union, so only one that knew of a lockdown can have ended it."""

    removed: frozenset[str] = frozenset()
    """The invitations of removed doors."""
    lockdowns: frozenset[str] = frozenset()
    """A random id for each that is in force."""
    ended: frozenset[str] = frozenset()

    def merged(self, *others: "SiteRevocations") -> Self:
        def merge(ours: Self, theirs: SiteRevocations) -> Self:
            ended = ours.ended | theirs.ended
            lockdowns = (ours.lockdowns | theirs.lockdowns) - ended
            return ours.replace(removed=ours.removed | theirs.removed, lockdowns=lockdowns, ended=ended)

        return reduce(merge, others, self)


class Checkpoint(Record):
    """A point in the owner's history. An owner that does not know it has been rolled back."""

    version: Version
    stamp: str | None
    """The gallery's stamp of that revision, which tells two histories of one length apart. None if it is not known."""
    revocations: SiteRevocations = SiteRevocations()

    def signed(self, signing_key: str) -> str:
        return sign_text(signing_key, "checkpoint", self.encode())


@lru_cache(maxsize=64)  # every door sends the same few with each report
def open_checkpoint(owner_key: str, signed: str) -> Checkpoint:
    return Checkpoint.decode(verify_text(owner_key, "checkpoint", signed))


def checkpoints_to_keep(owner_key: str, held: Iterable[str], newest: str) -> tuple[str, ...]:
    """The newest first, and each of the others that adds to it."""
    kept, known = [newest], open_checkpoint(owner_key, newest).revocations
    for signed in held:
        if known != (known := known.merged(open_checkpoint(owner_key, signed).revocations)):
            kept.append(signed)
    return tuple(kept)


def sign_person(signing_key: str, record: PersonRecord) -> str:
    """An HMAC, since only the owner checks it. It leaves out templates, which a door may make anew."""
    photos = [(vars(sample.photo), len(sample.crop)) for sample in record.samples]
    details = json.dumps(["person", record.person.to_json(), record.version, photos], sort_keys=True).encode()
    return hmac.digest(signing_key.encode(), b"".join([details, *(one.crop for one in record.samples)]), "sha256").hex()


def open_person(signing_key: str, signed: SignedPerson) -> PersonRecord:
    try:
        record = PersonRecord.from_json(signed.record)
        is_true = hmac.compare_digest(sign_person(signing_key, record), signed.signature)
    except (AttributeError, LookupError, TypeError, ValueError):
        raise Unreadable from None
    if not is_true or any(sample.templates for sample in record.samples):
        raise Unreadable
    return record


def sign_revocation(signing_key: str, revocation: Revocation) -> SignedRevocation:
    entry = revocation.to_json()
    signed = sign_text(signing_key, "revocation", json.dumps(entry, sort_keys=True).encode())
    return SignedRevocation(entry=entry, signature=signed[:SIGNATURE_CHARS])


def open_revocation(owner_key: str, signed: SignedRevocation) -> Revocation:
    text = signed.signature + json.dumps(signed.entry, sort_keys=True)
    return Revocation.from_json(json.loads(verify_text(owner_key, "revocation", text)))
