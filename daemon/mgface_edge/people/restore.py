"""Restoring a backup's people. Whatever this card or the backup has revoked stays revoked."""

import json
import tempfile
import zipfile
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from mgface_edge.errors import UserError
from mgface_edge.home import make_home
from mgface_edge.people.merge import Merge, Merged
from mgface_edge.people.passphrase_file import decrypt
from mgface_edge.people.records import PersonRecord
from mgface_edge.people.restore_files import RestoredFiles, restore_files
from mgface_edge.people.revocation_store import RevocationCopy
from mgface_edge.people.revocations import Revocation
from mgface_edge.people.store import Store, Writer


@dataclass
class Restored:
    made_at: datetime
    """By the clock and time zone of the board that made the backup."""
    files: RestoredFiles
    people: Merged = field(default_factory=Merged)


def restore(home: Path, file: Path, passphrase: str, logged: Iterable[Revocation] = ()) -> Restored:
    """A new card becomes the backup's door. `logged` are revocations that only the card's audit log still knows."""
    try:
        # The unencrypted copy has no name, so a kill leaves nothing behind.
        with tempfile.TemporaryFile(dir=make_home(home)) as plain, ExitStack() as claims:
            decrypt(file, passphrase, plain)
            with zipfile.ZipFile(plain) as archive:
                made_at = datetime(*archive.getinfo("erasures.json").date_time)
                # The rules first: cut short the other way round, the people would be let in without them.
                restored = Restored(made_at, restore_files(home, archive, claims))
                if not Store(home).is_copy:  # a joined door's people come from its owner
                    with Store(home).writing() as gallery:
                        restored.people = _restore_people(gallery, archive, [*RevocationCopy(home).load(), *logged])
    except OSError as error:
        raise UserError(
            f"Cannot restore from {file}: {error.strerror}", f"Check the path, and that {home} has free space."
        ) from error
    return restored


def _restore_people(gallery: Writer, archive: zipfile.ZipFile, ours: list[Revocation]) -> Merged:
    erasures, is_old = json.loads(archive.read("erasures.json")), "revocations.json" not in archive.namelist()
    theirs = [Revocation.implied(person_id, "erased") for person_id in erasures["ids"]]
    if not is_old:
        theirs += map(Revocation.from_json, json.loads(archive.read("revocations.json")))
    gallery.erasures.learn_files(erasures)
    gallery.sticks.learn(json.loads(archive.read("sticks.json")))
    merge, known = Merge(gallery, ours + theirs, is_old=is_old), {entry.id for entry in theirs}
    with archive.open("people.jsonl") as lines:
        for line in lines:
            merge.add(PersonRecord.from_json(json.loads(line)), known)
    return merge.result
