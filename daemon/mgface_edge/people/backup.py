"""Making a backup. Inside the encryption is a ZIP: the gallery as JSON, and the home's other files."""

import json
import logging
import shutil
import sqlite3
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mgface_edge.errors import UsageError, UserError
from mgface_edge.people.database import GALLERY_FILE, KEY_FILE
from mgface_edge.people.passphrase_file import BackupKey, encrypting, is_backup
from mgface_edge.people.reader import GalleryPosition
from mgface_edge.people.revocation_store import COPY_FOLDER
from mgface_edge.people.store import Store
from mgface_edge.people.wal import is_frozen

CONFIG_FILE = "config.toml"
UNLOCK_KEY_FILE = "unlock.key"
LOG_FILE = "log.db"
NIGHTLY_STATUS_FILE = "nightly-status.json"
BEFORE_RESTORE, FROM_BACKUP = "before-restore", "from-backup"
PEOPLE_AT_ONCE = 100
# An old record of the time would make the new board doubt its clock, and the doorway belongs to this camera.
_NOT_AS_FILES = (
    GALLERY_FILE,
    KEY_FILE,
    COPY_FOLDER,
    "clock",
    "doorway.npz",
    NIGHTLY_STATUS_FILE,
    BEFORE_RESTORE,
    FROM_BACKUP,
)
_TRANSIENT = (".lock", ".new", ".tmp", "-journal", "-wal", "-shm")


@dataclass
class BackedUp:
    people: int = 0
    damaged: dict[str, str | None] = field(default_factory=dict)
    """The ids and names of those who are missing from it, or lack a photo in it."""
    kept: Path | None = None
    """Where the backup that it replaced now is, since that may hold their last good copy."""


def back_up(home: Path, file: Path, key: BackupKey | str, config_file: Path | None = None) -> BackedUp:
    """`key` may be the passphrase. Safe while the daemon runs: the gallery is never held while `file` is written."""
    key = BackupKey.from_passphrase(key) if isinstance(key, str) else key
    check_outside_home(home, file)
    if not (home / GALLERY_FILE).exists():
        raise UserError(f"There is no gallery in {home}", "Run this as the daemon's user, or set MGFACE_HOME.")
    if file.exists() and not is_backup(file):
        raise UserError(f"{file} exists and is not a backup", "Give another file name.")
    if file.exists() and not has_had_people(home) and not Store(home).is_copy:
        raise UserError(f"The gallery is empty, so {file} was not replaced", "Restore it, or give another file name.")
    with (
        encrypting(file, key) as stream,
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        done = _pack_gallery(archive, Store(home))
        files = {str(path.relative_to(home)): path for path in _other_files(home)}
        for name, path in (files | ({CONFIG_FILE: config_file} if config_file else {})).items():
            if name == LOG_FILE and not is_frozen(path):
                _pack_log(archive, path)
            else:
                _pack(archive, name, path)
        if done.damaged and file.exists() and not (kept := file.with_name(f"{file.name}.before-damage")).exists():
            done.kept = file.replace(kept)
    return done


def check_outside_home(home: Path, path: Path) -> None:
    if path.resolve().is_relative_to(home.resolve()):
        raise UsageError("A backup inside the home would be lost with it", "Write it to a stick or another disk.")


def has_had_people(home: Path) -> bool:
    with Store(home).reading() as gallery:
        return bool(len(gallery) or gallery.erasures.ids())


def files_outside(home: Path, config: Mapping[str, Any]) -> list[str]:
    """Those that a dumped config names and a backup does not hold."""
    named = [value for section in config.values() if isinstance(section, dict) for value in section.values()]
    return [str(path) for path in named if isinstance(path, Path) and not path.resolve().is_relative_to(home.resolve())]


def _pack_gallery(archive: zipfile.ZipFile, store: Store) -> BackedUp:
    """A few people at a time, in the order of their changes. Someone who changes meanwhile gets a second line."""
    done, position = BackedUp(), GalleryPosition()
    packed: set[str] = set()
    with archive.open("people.jsonl", "w", force_zip64=True) as lines:
        while True:
            with store.reading() as gallery:
                if position.revision and not gallery.follows(position):
                    raise UserError("The gallery was replaced during the backup", "Run the backup again.")
                if not (changes := gallery.changes(position.revision, gallery.revision, PEOPLE_AT_ONCE)):
                    rest = {
                        "erasures.json": gallery.erasures.to_json(),
                        "sticks.json": gallery.sticks.to_json(),
                        "revocations.json": [entry.to_json() for _, entry, _ in gallery.revocations.after(0)],
                    }
                    done.people = len(packed - gallery.erasures.ids())
                    break
                people = {one.id: one for _, person_id in changes if (one := gallery.intact_person(person_id))}
                records = [gallery.record(person) for person in people.values()]
                position = GalleryPosition(gallery.gallery_id, changes[-1][0], gallery.stamp(changes[-1][0]))
            done.damaged |= gallery.damaged | {
                one: people[one].name for one, _ in gallery.damaged_photos if one in people
            }
            packed.update(people)
            lines.writelines(json.dumps(record.to_json()).encode() + b"\n" for record in records)
    for name, content in rest.items():
        archive.writestr(name, json.dumps(content))
    return done


def _other_files(home: Path) -> Iterator[Path]:
    for path in sorted(home.rglob("*")):
        parts = path.relative_to(home).parts
        skipped = parts[0].startswith(_NOT_AS_FILES) or any(part.startswith(".") for part in parts)
        if path.is_file() and not skipped and not path.name.endswith(_TRANSIENT):
            yield path


def _pack(archive: zipfile.ZipFile, name: str, path: Path) -> None:
    try:
        source = path.open("rb")
    except FileNotFoundError:  # it was removed meanwhile
        return
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}", "Run this as the user who owns it.") from error
    with source, archive.open(f"home/{name}", "w", force_zip64=True) as packed:
        shutil.copyfileobj(source, packed)


def _pack_log(archive: zipfile.ZipFile, log: Path) -> None:
    """Through SQLite, since the daemon may be writing. A broken log must not cost the backup of a failing card."""
    with ExitStack() as stack:
        try:
            scratch = stack.enter_context(tempfile.NamedTemporaryFile())
            with closing(sqlite3.connect(log)) as source, closing(sqlite3.connect(scratch.name)) as copy:
                source.backup(copy)
        except (sqlite3.Error, OSError) as error:
            logging.getLogger(__name__).warning("The log cannot be read (%s), so the backup is without it.", error)
        else:
            _pack(archive, log.name, Path(scratch.name))
