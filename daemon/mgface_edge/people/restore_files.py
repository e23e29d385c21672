"""Restoring a backup's files. A new card takes them all; a door in use keeps its own."""

import json
import os
import shutil
import zipfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from mgface_edge import control
from mgface_edge.errors import UserError
from mgface_edge.face.bundle import FOLDER as MODELS_FOLDER
from mgface_edge.files import give_to_folder_owner, private_file
from mgface_edge.people.backup import (
    BEFORE_RESTORE,
    CONFIG_FILE,
    FROM_BACKUP,
    LOG_FILE,
    UNLOCK_KEY_FILE,
    has_had_people,
)
from mgface_edge.people.revocation_store import COPY_FOLDER
from mgface_edge.people.store import JOINED_FILE, Store

_RULES_FILES = (CONFIG_FILE, "rules.json")
_REGISTRY_FILE = "doors.json"


@dataclass
class RestoredFiles:
    new_card: bool = False
    added: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    """The device's own are now in BEFORE_RESTORE."""
    left: list[str] = field(default_factory=list)
    """The backup's differ, and are in FROM_BACKUP, but for its models and its log."""


def restore_files(home: Path, archive: zipfile.ZipFile, claims: ExitStack) -> RestoredFiles:
    """Where the daemon must not run meanwhile, its lock is added to `claims`."""
    restored = RestoredFiles()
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
    new_card = not has_had_people(home) and not (UNLOCK_KEY_FILE in entries and is_here(UNLOCK_KEY_FILE))
    new_card &= not (home / COPY_FOLDER).exists() and not _is_same_owner(home, archive)
    new_card &= JOINED_FILE in entries or not Store(home).is_copy
    if new_card or any(name in entries and not os.path.lexists(home / name) for name in _RULES_FILES):
        _keep_daemon_out(home, claims)
    restored.new_card = new_card
    bulky = (MODELS_FOLDER, LOG_FILE)
    # The keys last, so that a restore cut short still finds a new card.
    for name in sorted(entries, key=lambda name: name in (_REGISTRY_FILE, UNLOCK_KEY_FILE)):
        if is_here(name):
            continue
        present = os.path.lexists(home / name)
        # On a door in use, any other file that has gone was taken away: a lockdown, say, or an admin's login.
        if not present and (new_card or name in (*bulky, *_RULES_FILES, UNLOCK_KEY_FILE)):
            _unpack(home, archive, entries[name], home / name)
            restored.added.append(name)
        elif new_card and name != MODELS_FOLDER:
            _unpack(home, archive, entries[name], home / name)
            restored.replaced.append(name)
        else:
            if name not in bulky:
                _unpack(home, archive, entries[name], home / FROM_BACKUP / name)
            restored.left.append(name)
    return restored


def _is_same_owner(home: Path, archive: zipfile.ZipFile) -> bool:
    """An owner with no camera has no unlock key to be known by."""
    try:
        ours, theirs = map(json.loads, ((home / _REGISTRY_FILE).read_bytes(), archive.read(f"home/{_REGISTRY_FILE}")))
        return ours["signing_key"] == theirs["signing_key"]
    except (OSError, KeyError, ValueError):
        return False


def _keep_daemon_out(home: Path, claims: ExitStack) -> None:
    """One that began without the backup's config would admit its people under no rules, at every door of a site."""
    try:
        claims.enter_context(control.sole_daemon(home))
    except UserError as error:
        remedy = "Stop it (`sudo systemctl stop mgface-edge`), restore, and start it again."
        raise UserError(f"{error.cause}, without the backup's config", remedy) from None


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
