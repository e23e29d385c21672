"""`doors`: the other doors of a site."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mgface_edge.cli.options import AsJson, ConfigFile
from mgface_edge.cli.table import print_table
from mgface_edge.errors import UsageError, UserError
from mgface_edge.home import SERVICE_HOME, find_home
from mgface_edge.replication.places import is_owner

if TYPE_CHECKING:
    from mgface_edge.admin.context import Admin

app = typer.Typer()
commands = typer.Typer(help="All doors of a site: invite, join, list or remove one.", no_args_is_help=True)
app.add_typer(commands, name="doors")

Door = Annotated[str, typer.Argument(help="The other door's name, such as back or ward-3.")]


@commands.command()
def invite(
    door: Door,
    broker: Annotated[str, typer.Option(help="mqtt://HOST:PORT or mqtts://HOST:PORT, as the new door reaches it.")],
    hours: Annotated[float, typer.Option(help="How long the token lasts, up to 720.")] = 24,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """On the owner: print a token with which one new door can join, once.

    Example: mgface-edge doors invite back --broker mqtt://192.168.1.10:1883
    """
    from mgface_edge.admin import invitations
    from mgface_edge.config import check_config, load_config
    from mgface_edge.people.backup import UNLOCK_KEY_FILE
    from mgface_edge.replication.messages import Policy
    from mgface_edge.replication.settings import OWNER_NAMED

    if not 0 < hours <= 720:
        raise UsageError(f"A token can't last {hours:g} hours", "Give more than 0, up to 720.")
    check_config({"the command line": {"door": {"name": door}, "mqtt": {"broker": broker}}})
    home, before = find_home(), load_config(config)
    own_name = before.door.name
    if door == own_name and not (home / UNLOCK_KEY_FILE).exists():  # it has never run, so no lock knows it by name
        own_name = load_config(config, site=OWNER_NAMED).door.name
    # A later command may not be told of this file.
    policy = Policy(rules=before.rules, max_stale_hours=before.sync.max_stale_hours) if config else None
    token = invitations.invite(_admin(config), door, broker, hours, own_name, policy).to_text()
    print(json.dumps({"token": token}) if as_json else token)
    _say(f"Within {hours:g} hours, run on the new door: mgface-edge doors join TOKEN")
    if own_name != before.door.name:
        _say(f"This door is now called {own_name}, unless you set door.name.")
    if (own_broker := load_config(config).mqtt.broker) != broker:
        _say(f"This door uses {own_broker}. That must be the same broker, or the two will not meet.")
    elif own_broker != before.mqtt.broker:
        _say(f"From its next start, this door sends its own unlocks through {broker} too.")


@commands.command()
def join(
    token: Annotated[str, typer.Argument(help="What `doors invite` printed on the owner.")], config: ConfigFile = None
) -> None:
    """On a new door: take its name, its broker and the people from the owner.

    Example: mgface-edge doors join mgface1.eyJkb29yIjoiYmFjayIs...
    """
    from mgface_edge.config import load_config
    from mgface_edge.replication import joining
    from mgface_edge.replication.token import Token

    given = Token.from_text(token)
    named = {"door": {"name": given.door}, "mqtt": {"broker": given.broker}}
    settings = load_config(config, site=named)
    for key, own, theirs in (
        ("door.name", settings.door.name, given.door),
        ("mqtt.broker", settings.mqtt.broker, given.broker),
    ):
        if own != theirs:
            raise UsageError(
                f"The config sets {key} to {own}, but the token says {theirs}", "Remove it, and join again."
            )
    people = joining.join(find_home(), given, settings.mqtt)
    copied = "The people come once both this door and its owner run" if people is None else f"People copied: {people}"
    start = "sudo systemctl start mgface-edge" if find_home() == SERVICE_HOME else "mgface-edge run"
    print(f"Joined as {given.door}. {copied}. Start this door with `{start}`.")


@commands.command("list")
def list_(config: ConfigFile = None, as_json: AsJson = False) -> None:
    """On the owner: show each other door's health, and how far behind it is.

    Example: mgface-edge doors list
    """
    from mgface_edge.admin.doors import tell_doors
    from mgface_edge.people.store import Store

    if Store(find_home()).is_copy:
        raise UserError("Only the site's owner knows all doors", "Ask there. `mgface-edge door status` shows this one.")
    doors = tell_doors(_admin(config), "people")
    rows = [
        {
            "door": door.name,
            **{key: door.to_json()[key] for key in ("state", "changes_behind", "people", "last_heard")},
            "faults": [*door.faults, *["lockdown"] * (door.mode == "lockdown")],
        }
        for door in doors
    ]
    if as_json:
        print(json.dumps(rows))
    elif not doors:
        print("This site has no other door. Add one with `mgface-edge doors invite`.")
    else:
        for row, door in zip(rows, doors, strict=True):
            row["last_heard"] = door.last_heard and f"{door.last_heard.astimezone():%F %R}"
        print_table(rows, list(rows[0]))
    if older := [door.name for door in doors if door.needs_upgrade]:
        _say(f"Upgrade {', '.join(older)}: an older mgface-edge takes no badges, newer rules or remote commands.")


@commands.command()
def remove(door: Door, config: ConfigFile = None) -> None:
    """On the owner: shut a door out or withdraw its token, and change the keys.

    Example: mgface-edge doors remove back
    """
    from mgface_edge.admin import doors, invitations

    invitations.remove(admin := _admin(config), door)
    _say(doors.not_confirmed(doors.unconfirmed(admin)))
    print(f"Removed {door}, and changed the keys. It drops its people when it hears. End its login at the broker too.")


@commands.command()
def serve(config: ConfigFile = None) -> None:
    """On an owner that has no camera, in place of `run`: keep the doors up to date, and serve the console.

    Example: mgface-edge doors serve
    """
    from mgface_edge.app.signals import Signals

    signals = Signals()

    from mgface_edge.app.owner_only import serve_site
    from mgface_edge.config import load_config

    logging.basicConfig(level=logging.INFO, format="%(message)s")
    serve_site(find_home(), lambda: load_config(config), signals)


@contextmanager
def changes_sent() -> Iterator[None]:
    """Round any command: its changes reach the other doors, and if it revokes, it says which have not confirmed."""
    home = find_home()
    if not is_owner(home) or sys.argv[1:2] in (["run"], ["doors"]):
        yield
        return
    from mgface_edge.people.database import GALLERY_FILE
    from mgface_edge.people.revocation_store import COPY_FOLDER

    def changed_at() -> list[int | None]:
        return [
            path.stat().st_mtime_ns if path.exists() else None for path in (home / COPY_FOLDER, home / GALLERY_FILE)
        ]

    before = changed_at()
    try:
        yield
    finally:
        if (after := changed_at()) != before:
            _send_changes(revoked=after[0] != before[0])


def _send_changes(*, revoked: bool) -> None:
    from mgface_edge.admin import doors

    try:
        if revoked:
            _say(doors.not_confirmed(doors.unconfirmed(_admin(None))))
        else:
            doors.tell_doors(_admin(None))
    except UserError as error:  # the change itself is stored
        _say(f"The other doors were not reached. {error}")


def _admin(config: Path | None) -> "Admin":
    from mgface_edge.admin.context import Admin

    return Admin.local(find_home(), config)


def _say(text: str) -> None:
    if text:
        typer.echo(text, err=True)
