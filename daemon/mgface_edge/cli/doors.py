"""`doors`: many doors from one roster."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from mgface_edge.cli.options import AsJson, ConfigFile
from mgface_edge.cli.table import print_table
from mgface_edge.errors import UsageError, UserError
from mgface_edge.home import SERVICE_HOME, find_home
from mgface_edge.replication.places import is_owner

app = typer.Typer()
commands = typer.Typer(help="Share this door's roster with other doors, or join one.", no_args_is_help=True)
app.add_typer(commands, name="doors")

Door = Annotated[str, typer.Argument(help="The other door's name, such as back or ward-3.")]

_ROLL_CALL_SECONDS = 2


@commands.command()
def invite(
    door: Door,
    broker: Annotated[str, typer.Option(help="mqtt://HOST:PORT or mqtts://HOST:PORT, as the new door reaches it.")],
    hours: Annotated[float, typer.Option(help="How long the token lasts, up to 720.")] = 24,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """On the roster's owner: print a token with which one new door can join, once.

    Example: mgface-edge doors invite back --broker mqtt://192.168.1.10:1883
    """
    from mgface_edge.admin import doors as admin
    from mgface_edge.config import check_config, load_config
    from mgface_edge.people.backup import UNLOCK_KEY_FILE
    from mgface_edge.replication.settings import OWNER_NAMED

    if not 0 < hours <= 720:
        raise UsageError(f"A token can't last {hours:g} hours", "Give more than 0, up to 720.")
    check_config({"the command line": {"door": {"name": door}, "mqtt": {"broker": broker}}})
    home, before = find_home(), load_config(config)
    own_name = before.door.name
    if door == own_name and not (home / UNLOCK_KEY_FILE).exists():  # it has never run, so no lock knows it by name
        own_name = load_config(config, site=OWNER_NAMED).door.name
    token = admin.invite(home, door, broker, hours, own_name).to_text()
    if config:  # a later command may not be told of this file
        admin.offer_rules(home, before.rules, before.sync.max_stale_hours)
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
    """On a new door: take its name, its broker and the roster from the owner.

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
    roster = "The roster comes once both this door and its owner run" if people is None else f"People copied: {people}"
    start = "sudo systemctl start mgface-edge" if find_home() == SERVICE_HOME else "mgface-edge run"
    print(f"Joined as {given.door}. {roster}. Start this door with `{start}`.")


@commands.command("list")
def list_(config: ConfigFile = None, as_json: AsJson = False) -> None:
    """On the roster's owner: show each other door's health, and how far behind it is.

    Example: mgface-edge doors list
    """
    from mgface_edge.people.store import Store
    from mgface_edge.replication.overview import list_doors

    if Store(home := find_home()).is_copy:
        raise UserError(
            "Only the roster's owner knows all doors", "Ask there. `mgface-edge door status` shows this one."
        )
    if is_owner(home):
        _tell_doors(config, _ROLL_CALL_SECONDS)
    doors = list_doors(home)
    if as_json:
        print(json.dumps(doors))
    elif not doors:
        print("No other door shares this roster. Add one with `mgface-edge doors invite`.")
    else:
        for door in doors:
            door["last_heard"] = (
                door["last_heard"] and f"{datetime.fromisoformat(door['last_heard']).astimezone():%F %R}"
            )
        print_table(doors, list(doors[0]))


@commands.command()
def remove(door: Door, config: ConfigFile = None) -> None:
    """On the roster's owner: shut a door out or withdraw its token, and change the keys.

    Example: mgface-edge doors remove back
    """
    from mgface_edge.admin import doors as admin

    admin.remove(find_home(), door)
    _tell_doors(config)
    print(f"Removed {door}, and changed the keys. It drops its roster when it hears. End its login at the broker too.")


@commands.command()
def serve(config: ConfigFile = None) -> None:
    """On an owner that has no camera, in place of `run`: keep the doors up to date, and collect their logs.

    Example: mgface-edge doors serve
    """
    from mgface_edge.app.signals import Signals

    signals = Signals()

    from mgface_edge.app.owner_only import serve_roster
    from mgface_edge.config import load_config

    logging.basicConfig(level=logging.INFO, format="%(message)s")
    serve_roster(find_home(), lambda: load_config(config), signals)


@contextmanager
def changes_sent() -> Iterator[None]:
    """Round any command, so that a suspension or a lockdown reaches the other doors while the daemon is down too."""
    home = find_home()
    if not is_owner(home) or sys.argv[1:2] in (["run"], ["doors"]):
        yield
        return
    before = _last_changes(home)
    try:
        yield
    finally:
        if _last_changes(home) != before:
            _tell_doors(None)


def _last_changes(home: Path) -> list[int | None]:
    from mgface_edge.people.database import GALLERY_FILE

    return [path.stat().st_mtime_ns if path.exists() else None for path in (home / GALLERY_FILE, home / "lockdown")]


def _tell_doors(config: Path | None, listen_seconds: float = 0) -> None:
    from mgface_edge.access.lockdown import is_locked_down
    from mgface_edge.admin.doors import offer_rules, stand_in
    from mgface_edge.config import load_config

    try:
        home, settings = find_home(), load_config(config)
        offer_rules(home, settings.rules, settings.sync.max_stale_hours)
        stand_in(home, settings.mqtt, lambda: is_locked_down(home), listen_seconds)
    except UserError as error:
        _say(f"The other doors were not reached. {error}")


def _say(text: str) -> None:
    typer.echo(text, err=True)
