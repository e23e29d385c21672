"""`backup` and `restore`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from mgface_edge.cli import options as opt
from mgface_edge.errors import UsageError
from mgface_edge.home import find_home

app = typer.Typer()

PassphraseFile = Annotated[
    Path | None, typer.Option(help="A file whose first line is the passphrase. Default: ask, or read standard input.")
]


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="The file to write.")],
    passphrase_file: PassphraseFile = None,
    config: opt.ConfigFile = None,
) -> None:
    """Write the people, config, keys, models and log to one encrypted file. The daemon may keep running.

    Example: mgface-edge backup /media/usb/front-door.backup
    """
    from mgface_edge.config import load_config, usual_file
    from mgface_edge.people.backup import back_up, files_outside

    home, outside = find_home(), files_outside(find_home(), load_config(config).model_dump())
    people = back_up(home, file, _passphrase(passphrase_file, twice=True), config or usual_file())
    print(f"Backed up the door, with {people} enrolled. Without the passphrase nobody can restore it.")
    if outside:
        print(f"The config names files outside the home, which you must copy yourself: {', '.join(outside)}")


@app.command()
def restore(file: Annotated[Path, typer.Argument(help="A backup.")], passphrase_file: PassphraseFile = None) -> None:
    """Bring back a door from a backup. What this device has changed or erased since then stands.

    Example: mgface-edge restore /media/usb/front-door.backup
    """
    from mgface_edge.people import backup
    from mgface_edge.people.store import Store

    home = find_home()
    done = backup.restore(home, file, _passphrase(passphrase_file, twice=False))
    if Store(home).is_copy:
        print("This door has joined a roster, so its people come from the owner.")
    else:
        print(f"People: {done.people} restored, {done.already_here} already here, {done.still_erased} left erased.")
    if done.newly_erased:
        print(f"Erased here too, as the backup records: {', '.join(done.newly_erased)}.")
    if done.files:
        print(f"Also restored: {', '.join(done.files)}.")
    if done.files_replaced:
        print(f"Replaced: {', '.join(done.files_replaced)}. This card's own are in {home / backup.BEFORE_RESTORE}.")
    if done.files_not_restored:
        print(
            f"Left as on this device, though the backup differs: {', '.join(done.files_not_restored)}. "
            f"Apart from the models and the log, the backup's are in {home / backup.FROM_BACKUP}."
        )
    if done.files or done.files_replaced:
        print("Now start the daemon, or restart it.")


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
