"""Nightly backups: where they go, when one is due, and which older ones it replaces."""

import secrets
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from pydantic import AwareDatetime, BaseModel, Field

from mgface_edge.errors import UserError
from mgface_edge.files import cannot_write, give_to_folder_owner, write_private
from mgface_edge.people.backup import NIGHTLY_STATUS_FILE, BackedUp, back_up, check_outside_home, has_had_people
from mgface_edge.people.passphrase_file import BackupKey
from mgface_edge.people.store import Store

PLAN_FILE = "nightly-backup.json"
NIGHTLY_HOUR = 3


class NightlyStatus(BaseModel):
    newest: str | None = None
    made_at: AwareDatetime | None = None
    last_erasure: str | None = None
    """The gallery's, when the newest was begun."""
    error: str | None = None
    """Why the last attempt failed."""

    @staticmethod
    def load(home: Path) -> "NightlyStatus":
        with suppress(OSError, ValueError):
            return NightlyStatus.model_validate_json((home / NIGHTLY_STATUS_FILE).read_bytes())
        return NightlyStatus()

    def save(self, home: Path) -> None:
        write_private(home / NIGHTLY_STATUS_FILE, self.model_dump_json().encode())

    def is_due(self, home: Path, now: datetime) -> bool:
        """`now` is in the site's time zone."""
        last_night = (now - timedelta(hours=NIGHTLY_HOUR)).replace(hour=NIGHTLY_HOUR, minute=0, second=0, microsecond=0)
        is_recent = self.made_at is not None and last_night <= self.made_at <= now
        return not is_recent or _last_erasure(home) not in (None, self.last_erasure)


class NightlyPlan(BaseModel):
    folder: Path
    keep: int = Field(ge=1)
    key: BackupKey
    series: str = Field(pattern="^[0-9a-f]{6}$")
    """In its files' names, so that doors can share a folder."""
    on_other_disk: bool
    config_file: Path | None
    """If it is not the home's own."""

    @staticmethod
    def create(home: Path, folder: Path, keep: int, key: BackupKey, config_file: Path | None) -> "NightlyPlan":
        check_outside_home(home, folder)
        try:
            if not folder.is_dir():
                folder.mkdir(mode=0o700)
                give_to_folder_owner(folder)
            on_other_disk = folder.stat().st_dev != home.stat().st_dev
        except OSError as error:
            raise cannot_write(folder, error) from error
        series = secrets.token_hex(3)
        with suppress(UserError):
            series = earlier.series if (earlier := NightlyPlan.load(home)) else series
        return NightlyPlan(
            folder=folder.resolve(),
            keep=keep,
            key=key,
            series=series,
            on_other_disk=on_other_disk,
            config_file=config_file and config_file.absolute(),
        )

    @staticmethod
    def load(home: Path) -> "NightlyPlan | None":
        try:
            return NightlyPlan.model_validate_json((home / PLAN_FILE).read_bytes())
        except FileNotFoundError:
            return None
        except (OSError, ValueError) as error:
            raise UserError(
                f"{home / PLAN_FILE} can't be read", "Run `mgface-edge backup FOLDER --nightly` again."
            ) from error

    def save(self, home: Path) -> None:
        write_private(home / PLAN_FILE, self.model_dump_json().encode())

    def run(self, home: Path, now: datetime) -> BackedUp:
        """Make one, and only then delete older ones: all of them, if someone has been erased since the last."""
        if not self.folder.is_dir() or (self.on_other_disk and self.folder.stat().st_dev == home.stat().st_dev):
            raise UserError(f"The disk for backups is not at {self.folder}", "Plug it in and mount it.")
        if not has_had_people(home):
            raise UserError("The gallery is empty, so no backup was made", "Enrol people, or restore a backup.")
        prefix, last_erasure = f"mgface-{self.series}", _last_erasure(home)
        file = self.folder / f"{prefix}-{now:%Y%m%d-%H%M%S}.backup"
        done = back_up(home, file, self.key, self.config_file)
        older = sorted(set(self.folder.glob(f"{prefix}-*.backup")) - {file}, reverse=True)
        if last_erasure in (None, NightlyStatus.load(home).last_erasure):
            older = [] if done.damaged else older[self.keep - 1 :]  # they may hold a damaged person's last good copy
        try:
            for old in older:
                old.unlink()
        except OSError as error:
            raise cannot_write(self.folder, error) from error
        NightlyStatus(newest=file.name, made_at=now, last_erasure=last_erasure).save(home)
        return done


def _last_erasure(home: Path) -> str | None:
    with Store(home).reading() as gallery:
        return gallery.last_erasure
