"""`people` commands for badges, PINs and QR passes."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from mgface_edge.cli import options as opt
from mgface_edge.cli.changes import called, local_admin, new_file, parsed_details
from mgface_edge.people.person import printable

app = typer.Typer()
Badge = Annotated[str, typer.Argument(help="FACILITY:NUMBER, or the plain number that a reader gives.")]


@app.command()
def add_badge(who: opt.Who, badge: Badge) -> None:
    """Give a person another badge.

    Example: mgface-edge people add-badge "Grace Hopper" 12:3456
    """
    from mgface_edge.admin import credentials

    print(f"Gave that badge to {called(credentials.add_badge(local_admin(), who, badge))}.")


@app.command()
def revoke_badge(who: opt.Who, badge: Badge) -> None:
    """Revoke a lost badge. The person's other credentials still work.

    Example: mgface-edge people revoke-badge "Grace Hopper" 12:3456
    """
    from mgface_edge.admin import credentials

    print(f"Revoked that badge of {called(credentials.revoke_badge(local_admin(), who, badge))}.")


@app.command()
def set_pin(
    who: opt.Who,
    clear: Annotated[bool, typer.Option("--clear", help="Remove their PIN.")] = False,
) -> None:
    """Ask for a PIN of 4 to 12 digits, or read it from standard input.

    Example: mgface-edge people set-pin "Grace Hopper"
    """
    from mgface_edge.admin import credentials
    from mgface_edge.admin.people import get_person

    admin = local_admin()
    person = get_person(admin, who)
    credentials.set_pin(admin, person.id, None if clear else _ask_pin())
    print(f"{'Removed' if clear else 'Set'} the PIN of {called(person)}.")


@app.command("pass")
def pass_(
    who: opt.Who,
    file: Annotated[Path, typer.Argument(metavar="FILE.png", help="The picture to write.")],
    doors: Annotated[list[str] | None, typer.Option("--door", help="Only at this door. Repeat it for several.")] = None,
    valid_from: opt.ValidFrom = None,
    valid_until: opt.ValidUntil = None,
    one_use: Annotated[bool, typer.Option("--one-use", help="It opens one door once.")] = False,
    config: opt.ConfigFile = None,
) -> None:
    """Write a QR pass, to show to the door's camera. It opens only where and when the rules let its holder in.

    Example: mgface-edge people pass "Grace Hopper" pass.png --door front --valid-until "2030-06-30 17:30"
    """
    from mgface_edge.admin.credentials import make_pass

    admin = local_admin(config)
    period = parsed_details(admin, opt.given(valid_from=valid_from, valid_until=valid_until))
    with new_file(file) as png:
        issued = make_pass(admin, who, doors=doors or None, one_use=one_use, **period)
        png.write(issued.png)
    print(printable(f"Wrote pass {issued.qr_pass.id} of {called(issued.person)} to {file}. Treat it like a key."))


@app.command()
def withdraw_pass(
    who: opt.Who,
    pass_id: Annotated[str, typer.Argument(metavar="PASS", help="Its id, from `people show`.")],
) -> None:
    """Withdraw one QR pass.

    Example: mgface-edge people withdraw-pass "Grace Hopper" 3f9c0a17
    """
    from mgface_edge.admin import credentials

    print(f"Withdrew that pass of {called(credentials.withdraw_pass(local_admin(), who, pass_id))}.")


def _ask_pin() -> str:
    if sys.stdin.isatty():
        return typer.prompt("PIN", hide_input=True, confirmation_prompt=True, err=True)
    return sys.stdin.buffer.readline(100).decode("utf-8-sig", "replace").strip()
