"""Backups, by hand and nightly, and restoring one."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from mgface_edge.admin.context import Admin, Role, action
from mgface_edge.admin.people import scrub
from mgface_edge.audit.entries import Query, find
from mgface_edge.errors import UserError
from mgface_edge.people.backup import BackedUp, back_up
from mgface_edge.people.database import GALLERY_FILE
from mgface_edge.people.nightly import PLAN_FILE, NightlyPlan, NightlyStatus
from mgface_edge.people.passphrase_file import BackupKey
from mgface_edge.people.restore import Restored, restore
from mgface_edge.people.revocation_store import COPY_FOLDER
from mgface_edge.people.revocations import Revocation, RevocationKind

_LOGGED: dict[str, RevocationKind | None] = {
    "person_erased": "erased",
    "person_purged": "erased",
    "person_suspended": "suspended",
    "person_resumed": None,
}


@action(Role.ADMIN)
def make_backup(admin: Admin, file: Path, passphrase: str, config_file: Path | None = None) -> BackedUp:
    done = back_up(admin.home, file, passphrase, config_file)
    admin.audit("backup_made", people=done.people)
    return done


@action(Role.ADMIN)
def restore_backup(admin: Admin, file: Path, passphrase: str) -> Restored:
    restored = restore(admin.home, file, passphrase, _revoked_in_log(admin.home))
    if restored.people.newly_erased:
        admin.audit("person_erased", restored.people.newly_erased)
    admin.audit("backup_restored", people=len(restored.people.taken))
    scrub(admin.home)
    return restored


@action(Role.ADMIN)
def start_nightly_backups(
    admin: Admin, folder: Path, passphrase: str, keep: int, config_file: Path | None = None
) -> BackedUp:
    """Makes the first at once, so that a folder that won't do is refused now."""
    plan = NightlyPlan.create(admin.home, folder, keep, BackupKey.from_passphrase(passphrase), config_file)
    done = plan.run(admin.home, _site_time(admin))
    plan.save(admin.home)
    admin.audit("backup_made", people=done.people, nightly="started")
    return done


@action(Role.ADMIN)
def stop_nightly_backups(admin: Admin) -> None:
    (admin.home / PLAN_FILE).unlink(missing_ok=True)
    admin.audit("nightly_backups_stopped")


@action(Role.ADMIN)
def back_up_if_due(admin: Admin) -> None:
    """For the daemon. A failure is raised, and kept for `backup_status`."""
    status, now = NightlyStatus.load(admin.home), _site_time(admin)
    try:
        if (plan := NightlyPlan.load(admin.home)) and (status.error or status.is_due(admin.home, now)):
            admin.audit("backup_made", people=plan.run(admin.home, now).people)
    except UserError as error:
        if status.error != str(error):
            with suppress(UserError):
                status.model_copy(update={"error": str(error)}).save(admin.home)
        raise


@action(Role.VIEWER)
def backup_status(admin: Admin) -> dict[str, Any] | None:
    """`folder`, `keep`, `newest`, `made_at` and `error`. None while nightly backups are off."""
    if not (plan := NightlyPlan.load(admin.home)):
        return None
    status = NightlyStatus.load(admin.home).model_dump(mode="json", exclude={"last_erasure"})
    return {"folder": str(plan.folder), "keep": plan.keep} | status


def _site_time(admin: Admin) -> datetime:
    return datetime.now(UTC).astimezone(admin.config().rules.zone)


def _revoked_in_log(home: Path) -> list[Revocation]:
    """For a gallery that was lost before it had a spare copy of its revocations."""
    if (home / GALLERY_FILE).exists() or (home / COPY_FOLDER).exists():
        return []
    last: dict[str, RevocationKind | None] = {}
    with suppress(UserError):
        for entry in find(home, Query(kinds=("admin",), reasons=tuple(_LOGGED))):
            if entry.person_id and last.get(entry.person_id) != "erased":
                last[entry.person_id] = _LOGGED[entry.reason]
    return [Revocation.new(person_id, kind) for person_id, kind in last.items() if kind]
