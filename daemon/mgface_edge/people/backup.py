"""Backup and restore. Inside the encryption is a ZIP: the gallery as JSON, and the home's other files."""

import json
import logging
import os
import shutil
import sqlite3
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mgface_edge import control
from mgface_edge.admin.people import scrub
from mgface_edge.audit.entries import log_path, record_admin
from mgface_edge.errors import UsageError, UserError
from mgface_edge.face.bundle import FOLDER as MODELS_FOLDER
from mgface_edge.files import give_to_folder_owner, private_file
from mgface_edge.home import make_home
from mgface_edge.people.database import GALLERY_FILE, KEY_FILE
from mgface_edge.people.passphrase_file import is_backup, locking, unlock
from mgface_edge.people.person import text_key
from mgface_edge.people.records import PersonRecord
from mgface_edge.people.store import JOINED_FILE, Store, Writer

MIN_PASSPHRASE_CHARS = 8
CONFIG_FILE = "config.toml"
UNLOCK_KEY_FILE = "unlock.key"
BEFORE_RESTORE, FROM_BACKUP = "before-restore", "from-backup"
# An old record of the time would make the new board doubt its clock.
_NOT_AS_FILES = (GALLERY_FILE, KEY_FILE, "clock", BEFORE_RESTORE, FROM_BACKUP)
_TRANSIENT = (".lock", ".new", ".tmp", "-journal", "-wal", "-shm")


@dataclass
class Restored:
    people: int = 0
    already_here: int = 0
    still_erased: int = 0
    newly_erased: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    files_replaced: list[str] = field(default_factory=list)
    """The device's own are now in BEFORE_RESTORE."""
    files_not_restored: list[str] = field(default_factory=list)
    """The backup's are in FROM_BACKUP, but for its models and its log."""


def back_up(home: Path, file: Path, passphrase: str, config_file: Path | None = None, actor: str | None = None) -> int:
    """Safe while the daemon runs. Returns the number of people."""
    if len(passphrase) < MIN_PASSPHRASE_CHARS:
        raise UsageError(
            f"The passphrase has fewer than {MIN_PASSPHRASE_CHARS} characters", "Use a few unrelated words."
        )
    if file.resolve().is_relative_to(home.resolve()):
        raise UsageError("A backup inside the home would be lost with it", "Write it to a stick or another disk.")
    if not (home / GALLERY_FILE).exists():
        raise UserError(f"There is no gallery in {home}", "Run this as the daemon's user, or set MGFACE_HOME.")
    if file.exists() and not is_backup(file):
        raise UserError(f"{file} exists and is not a backup", "Give another file name.")
    with (
        locking(file, passphrase) as stream,
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        with Store(home).reading() as gallery:
            people = gallery.people()
            archive.writestr("erasures.json", json.dumps(gallery.erasures.to_json()))
            archive.writestr("sticks.json", json.dumps(gallery.sticks.to_json()))
            with archive.open("people.jsonl", "w", force_zip64=True) as lines:
                for person in people:
                    lines.write(json.dumps(gallery.dossier(person).to_json()).encode() + b"\n")
        files = {str(path.relative_to(home)): path for path in _other_files(home)}
        for name, path in (files | ({CONFIG_FILE: config_file} if config_file else {})).items():
            if path == log_path(home):
                _pack_log(archive, path)
            else:
                _pack(archive, name, path)
    record_admin(home, "backup_made", actor=actor, people=len(people))
    return len(people)


def restore(home: Path, file: Path, passphrase: str, actor: str | None = None) -> Restored:
    """A new card becomes the backup's door. On a door in use, whatever has changed since the backup stands."""
    restored = Restored()
    try:
        # The unencrypted copy has no name, so a kill leaves nothing behind.
        with tempfile.TemporaryFile(dir=make_home(home)) as plain, ExitStack() as claims:
            unlock(file, passphrase, plain)
            with zipfile.ZipFile(plain) as archive:
                # The rules first: cut short the other way round, the people would be let in without them.
                _restore_files(home, archive, restored, claims)
                if not Store(home).is_copy:  # a joined door's people come from its owner
                    with Store(home).writing() as gallery:
                        _restore_gallery(gallery, archive, restored)
    except OSError as error:
        raise UserError(
            f"Cannot restore from {file}: {error.strerror}", f"Check the path, and that {home} has free space."
        ) from error
    if restored.newly_erased:
        record_admin(home, "person_erased", restored.newly_erased, actor)
    record_admin(home, "backup_restored", actor=actor, people=restored.people)
    scrub(home)
    return restored


def files_outside(home: Path, config: Mapping[str, Any]) -> list[str]:
    """Those that a dumped config names and a backup does not hold."""
    named = [value for section in config.values() if isinstance(section, dict) for value in section.values()]
    return [str(path) for path in named if isinstance(path, Path) and not path.resolve().is_relative_to(home.resolve())]


def _other_files(home: Path) -> Iterator[Path]:
    for path in sorted(home.rglob("*")):
        parts = path.relative_to(home).parts
        skipped = parts[0].startswith(_NOT_AS_FILES) or any(part.startswith(".") for part in parts)
        if path.is_file() and not skipped and not path.name.endswith(_TRANSIENT):
            yield path


def _pack(archive: zipfile.ZipFile, name: str, path: Path) -> None:
    try:
        source = path.open("rb")
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}", "Run this as the user who owns it.") from error
    with source, archive.open(f"home/{name}", "w", force_zip64=True) as packed:
        shutil.copyfileobj(source, packed)


def _pack_log(archive: zipfile.ZipFile, log: Path) -> None:
    """Through SQLite, since the daemon may be writing. A broken log must not cost the backup of a failing card."""
    with tempfile.NamedTemporaryFile() as scratch:
        try:
            with closing(sqlite3.connect(log)) as source, closing(sqlite3.connect(scratch.name)) as copy:
                source.backup(copy)
        except sqlite3.Error as error:
            logging.getLogger(__name__).warning("The log cannot be read (%s), so the backup is without it.", error)
        else:
            _pack(archive, log.name, Path(scratch.name))


def _restore_files(home: Path, archive: zipfile.ZipFile, restored: Restored, claims: ExitStack) -> None:
    entries: dict[str, list[zipfile.ZipInfo]] = {}
    for entry in archive.infolist():
        top, *rest = Path(entry.filename).parts
        if top == "home" and rest and ".." not in rest:
            entries.setdefault(rest[0], []).append(entry)

    def is_here(name: str) -> bool:
        paths = {entry: home / Path(entry.filename).relative_to("home") for entry in entries[name]}
        return all(
            path.is_file() and path.stat().st_size == entry.file_size and path.read_bytes() == archive.read(entry)
            for entry, path in paths.items()
        )

    # The backup's own door may have lost its gallery, and still has a newer log, config and mode.
    new_card = not _has_had_people(home) and not (UNLOCK_KEY_FILE in entries and is_here(UNLOCK_KEY_FILE))
    new_card &= JOINED_FILE in entries or not Store(home).is_copy
    if new_card or (CONFIG_FILE in entries and not os.path.lexists(home / CONFIG_FILE)):
        _keep_daemon_out(home, claims)
    bulky = (MODELS_FOLDER, log_path(home).name)
    # The key last, so that a restore cut short still finds a new card.
    for name in sorted(entries, key=lambda name: name == UNLOCK_KEY_FILE):
        if is_here(name):
            continue
        present = os.path.lexists(home / name)
        # On a door in use, any other file that has gone was taken away: a lockdown, say, or an admin's login.
        if not present and (new_card or name in (*bulky, CONFIG_FILE, UNLOCK_KEY_FILE)):
            _unpack(home, archive, entries[name], home / name)
            restored.files.append(name)
        elif new_card and name != MODELS_FOLDER:
            _unpack(home, archive, entries[name], home / name)
            restored.files_replaced.append(name)
        else:
            if name not in bulky:
                _unpack(home, archive, entries[name], home / FROM_BACKUP / name)
            restored.files_not_restored.append(name)


def _keep_daemon_out(home: Path, claims: ExitStack) -> None:
    """One that began without the backup's config would admit its people under no rules, at every door of a site."""
    try:
        claims.enter_context(control.sole_daemon(home))
    except UserError as error:
        remedy = "Stop it (`sudo systemctl stop mgface-edge`), restore, and start it again."
        raise UserError(f"{error.cause}, without the backup's config", remedy) from None


def _has_had_people(home: Path) -> bool:
    with Store(home).reading() as gallery:
        return bool(gallery.erasures.ids() or gallery.people())


def _unpack(home: Path, archive: zipfile.ZipFile, parts: list[zipfile.ZipInfo], target: Path) -> None:
    """A folder comes whole, so two bundles are never mixed. What the door was using is set aside."""
    draft = home / ".restoring"
    shutil.rmtree(draft, ignore_errors=True)
    for entry in parts:
        path = draft / Path(entry.filename).relative_to("home")
        _make_folders(home, path)
        with archive.open(entry) as packed, private_file(path) as unpacked:
            shutil.copyfileobj(packed, unpacked)
    if target.parent == home and os.path.lexists(target):
        _move(home, target, home / BEFORE_RESTORE / target.name)
    _move(home, draft / target.name, target)
    shutil.rmtree(draft, ignore_errors=True)


def _move(home: Path, path: Path, target: Path) -> None:
    _make_folders(home, target)
    shutil.rmtree(target, ignore_errors=True)
    path.replace(target)


def _make_folders(home: Path, path: Path) -> None:
    for folder in reversed(path.parents[: len(path.parts) - len(home.parts) - 1]):
        folder.mkdir(mode=0o700, exist_ok=True)
        give_to_folder_owner(folder)


def _restore_gallery(gallery: Writer, archive: zipfile.ZipFile, restored: Restored) -> None:
    erased_here, was_erased = gallery.erasures.ids(), gallery.erasures.file_test()
    people = {person.id: person for person in gallery.people()}
    erasures = json.loads(archive.read("erasures.json"))
    gallery.erasures.learn_files(erasures)
    for person_id in sorted(set(erasures["ids"]) - erased_here):
        gallery.erase(person_id)
        if people.pop(person_id, None):
            restored.newly_erased.append(person_id)
    gallery.sticks.learn(json.loads(archive.read("sticks.json")))

    # Someone enrolled afresh on this device has another id, but the same staff id or the same photo.
    staff_ids = {text_key(person.staff_id) for person in people.values() if person.staff_id}
    digests = {digest for _, digest in gallery.enrolled_files()}
    with archive.open("people.jsonl") as lines:
        for line in lines:
            dossier = PersonRecord.from_json(json.loads(line))
            person, own = dossier.person, {portrait.photo.digest for portrait in dossier.portraits}
            here = people.get(person.id)
            if person.id in erased_here or (not here and any(map(was_erased, own))):
                restored.still_erased += 1
            elif gallery.version(person.id) >= dossier.version or (
                not here and (own & digests or text_key(person.staff_id or "") in staff_ids)
            ):
                restored.already_here += 1
            else:
                suspended = person.suspended or bool(here and here.suspended)
                gallery.put(replace(dossier, person=replace(person, suspended=suspended)))
                restored.people += 1
