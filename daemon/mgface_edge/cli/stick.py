"""`stick`: enrolment with nobody at the keyboard."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer

from mgface_edge.admin.context import Admin
from mgface_edge.cli import options as opt
from mgface_edge.errors import UserError
from mgface_edge.home import find_home
from mgface_edge.people.person import printable

app = typer.Typer(help="Sign USB sticks, so that a door enrols from them by itself.", no_args_is_help=True)

Stick = Annotated[Path | None, typer.Argument(help="Where the stick is mounted. Default: the one that is plugged in.")]
Key = Annotated[str, typer.Argument(help="What `stick key` prints on the admin's computer.")]


@app.command()
def sign(
    path: Stick = None,
    days: Annotated[int, typer.Option(min=1, max=90, help="How long doors will take it.")] = 7,
    roster: opt.RosterFile = None,
    no_roster: opt.NoRoster = False,
    date_order: opt.DateOrder = None,
    columns: opt.Map = None,
    ignore: opt.Ignore = None,
    status: opt.Status = None,
    encoding: opt.Encoding = None,
) -> None:
    """On the admin's computer: sign the photos and the roster on a stick.

    Example: mgface-edge stick sign /media/usb
    """
    from mgface_edge.admin.enrolment import sign_stick
    from mgface_edge.people.enrolment.signing import own_public_key

    home, mapping = find_home(), opt.column_mapping(columns, ignore, status, encoding, date_order)
    manifest, plan = sign_stick(Admin.local(home), path or opt.choose_stick(), days, mapping, roster, not no_roster)
    for line in (*plan.notes, *(f"Will be skipped: {skip}" for skip in plan.skipped)):
        print(printable(line))
    print(f"Signed {len(manifest.files)} files. Each door takes the stick once, until {manifest.expires[:10]}.")
    print(f"If a door is not yet paired, run there: mgface-edge stick pair {own_public_key(home)}")


@app.command()
def key() -> None:
    """On the admin's computer: print the public key that doors are paired with.

    Example: mgface-edge stick key
    """
    from mgface_edge.people.enrolment.signing import own_public_key

    print(own_public_key(find_home()))


@app.command()
def pair(key: Key) -> None:
    """On the door: take sticks that this admin signs.

    Example: mgface-edge stick pair KEY
    """
    from mgface_edge.admin.enrolment import pair_stick_key

    pair_stick_key(Admin.local(find_home()), key, paired=True)
    print("Paired. This door now enrols from sticks signed with that key.")


@app.command()
def unpair(key: Key) -> None:
    """On the door: stop taking this admin's sticks.

    Example: mgface-edge stick unpair KEY
    """
    from mgface_edge.admin.enrolment import pair_stick_key

    pair_stick_key(Admin.local(find_home()), key, paired=False)
    print("Unpaired.")


@app.command()
def paired() -> None:
    """On the door: list the paired keys.

    Example: mgface-edge stick paired
    """
    from mgface_edge.people.store import Store

    with Store(find_home()).reading() as gallery:
        print("\n".join(gallery.sticks.signers()) or "No key is paired.")


@app.command()
def enroll(path: Stick = None, config: opt.ConfigFile = None, as_json: opt.AsJson = False) -> None:
    """On the door: enrol from a signed stick, and write the report onto it. The stick's unit runs this.

    Example: mgface-edge stick enroll /media/usb
    """
    from mgface_edge.admin.enrolment import enrol_stick
    from mgface_edge.clock import SiteClock
    from mgface_edge.people.enrolment.signing import StickRefused
    from mgface_edge.people.enrolment.stick import REFUSAL_FILE

    home = find_home()
    # Under the unit, what is printed goes to the journal, which no erasure reaches. So it gets no names.
    try:
        report = enrol_stick(Admin.local(home, config), path or opt.choose_stick(), SiteClock(home).read())
    except StickRefused as error:
        if "JOURNAL_STREAM" in os.environ and error.code in ("altered", "unreadable"):
            raise UserError(f"A signed file is {error.code}", f"{REFUSAL_FILE} on the stick names it.") from None
        raise
    print(json.dumps(report.to_json()) if as_json else report.summary())
    if report.failed:
        raise typer.Exit(1)
