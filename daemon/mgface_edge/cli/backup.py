"""`backup`, `restore` and `downgrade`."""

import json
import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mgface_edge.cli import options as opt
from mgface_edge.cli.changes import called, local_admin
from mgface_edge.cli.table import cell
from mgface_edge.errors import UsageError
from mgface_edge.home import find_home
from mgface_edge.people.person import printable

if TYPE_CHECKING:
    from mgface_edge.people.restore import Restored

app = typer.Typer()

PassphraseFile = Annotated[
    Path | None, typer.Option(help="A file whose first line is the passphrase. Default: ask, or read standard input.")
]


@app.command()
def backup(
    path: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="The file to write; with --nightly, a folder.")
    ] = None,
    nightly: Annotated[
        bool | None, typer.Option("--nightly/--no-nightly", help="Have the daemon back up every night, or stop that.")
    ] = None,
    keep: Annotated[int, typer.Option(min=1, max=365, help="How many nightly backups to keep.")] = 7,
    status: Annotated[bool, typer.Option("--status", help="Show the newest nightly backup.")] = False,
    passphrase_file: PassphraseFile = None,
    config: opt.ConfigFile = None,
    as_json: opt.AsJson = False,
) -> None:
    """Write the people, config, keys, models and log to one encrypted file. The daemon may keep running.

    Example: mgface-edge backup /media/usb/front-door.backup
    """
    from mgface_edge.admin import backup as actions
    from mgface_edge.config import usual_file
    from mgface_edge.people.backup import files_outside

    admin = local_admin(config)
    if (path is None) != (status or nightly is False):
        raise UsageError("Give a path, or else --status or --no-nightly", "`mgface-edge backup --help` has an example.")
    if path is None:
        if nightly is False:
            actions.stop_nightly_backups(admin)
        state = actions.backup_status(admin)
        lines = [f"{key.replace('_', ' '):8} {cell(value)}" for key, value in (state or {}).items()]
        print(json.dumps(state) if as_json else "\n".join(lines) or "Nightly backups are off.")
        return
    outside, passphrase = (
        files_outside(admin.home, admin.config().model_dump()),
        _passphrase(passphrase_file, twice=True),
    )
    if nightly:
        done = actions.start_nightly_backups(admin, path, passphrase, keep, config or usual_file())
        print(
            printable(f"The daemon will back up to {path} every night and after an erasure, and keep the last {keep}.")
        )
    else:
        done = actions.make_backup(admin, path, passphrase, config or usual_file())
    print(f"Backed up the door, with {done.people} enrolled. Without the passphrase nobody can restore it.")
    for person_id, name in done.damaged.items():
        print(f"Damaged, so not whole in this backup: {name or 'a person'} ({person_id}). An older one can mend that.")
    if done.kept:
        print(printable(f"The backup before this one is kept as {done.kept}."))
    if outside:
        print(f"The config names files outside the home, which you must copy yourself: {', '.join(outside)}")


@app.command()
def restore(file: Annotated[Path, typer.Argument(help="A backup.")], passphrase_file: PassphraseFile = None) -> None:
    """Bring back a door from a backup. Whatever this device has revoked or erased since then stands.

    Example: mgface-edge restore /media/usb/front-door.backup
    """
    from mgface_edge.admin.backup import restore_backup
    from mgface_edge.people.backup import BEFORE_RESTORE, FROM_BACKUP
    from mgface_edge.people.store import Store

    home = find_home()
    done = restore_backup(local_admin(), file, _passphrase(passphrase_file, twice=False))
    if Store(home).is_copy:
        print("This door has joined a roster, so its people come from the owner.")
    else:
        _report_people(home, done)
    if done.files.added:
        print(f"Also restored: {', '.join(done.files.added)}.")
    if done.files.replaced:
        print(f"Replaced: {', '.join(done.files.replaced)}. This card's own are in {home / BEFORE_RESTORE}.")
    if done.files.left:
        print(
            f"Left as on this device, though the backup differs: {', '.join(done.files.left)}. "
            f"Apart from the models and the log, the backup's are in {home / FROM_BACKUP}."
        )
    if done.files.added or done.files.replaced:
        print("Now start the daemon, or restart it.")


@app.command(hidden=True)
def downgrade(snapshot: Annotated[Path, typer.Argument(help="A copy of the home from before the upgrade.")]) -> None:
    """For install.sh, when an upgrade fails: put the gallery, with all its changes, back into the older format.

    Example: mgface-edge downgrade /var/lib/mgface-edge.before-upgrade
    """
    from mgface_edge.people import database

    database.downgrade(find_home(), database.stored_format(snapshot) or 2)


def _report_people(home: Path, done: "Restored") -> None:
    from mgface_edge.people.store import Store
    from mgface_edge.replication.places import REGISTRY_FILE

    people = done.people
    print(
        f"People: {len(people.taken)} restored, {people.already_here} already here, {people.still_erased} left erased."
    )
    if people.newly_erased:
        print(f"Erased here too, as the backup records: {', '.join(people.newly_erased)}.")
    with Store(home).reading() as gallery:
        restricted = sorted(called(person) for person in map(gallery.intact_person, people.restricted) if person)
    if restricted:
        print(f"This card and the backup disagreed, and the stricter holds, for: {', '.join(restricted)}.")
    hours = max(0, round((datetime.now() - done.made_at).total_seconds() / 3600))
    age = f"{hours // 24} days" if hours >= 48 else f"{hours} hours" if hours > 1 else "less than 2 hours"
    print(f"The backup is {age} old: it was made on {done.made_at:%Y-%m-%d at %H:%M}.")
    if (home / REGISTRY_FILE).exists() and done.files.new_card:
        print(
            "The site's other doors hand back the later revocations and people that they hold, as soon as they "
            "connect. Repeat any change that no door heard, and any to the rules, accounts or API tokens."
        )
    elif done.files.new_card:
        print(
            "This card knows of nothing since then. Anyone suspended or erased later, and any badge or pass revoked "
            "later, can get in again: repeat those changes now, and any to the rules, accounts or API tokens. "
            "People added later are missing."
        )


def _passphrase(file: Path | None, twice: bool) -> str:
    if file is None and sys.stdin.isatty():
        return typer.prompt("Passphrase", hide_input=True, confirmation_prompt=twice, err=True)
    try:
        with file.open("rb") if file else sys.stdin.buffer as source:
            passphrase = source.readline(4096).decode("utf-8-sig").rstrip("\r\n")
    except (OSError, UnicodeDecodeError) as error:
        raise UsageError(f"Cannot read the passphrase ({error})", "Give a UTF-8 file with it on one line.") from error
    if not passphrase:
        raise UsageError("No passphrase was given", "Give --passphrase-file, or run this in a terminal.")
    return passphrase
