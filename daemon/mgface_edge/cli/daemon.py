"""`run`, the `door` commands that steer it, and `access check`."""

import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mgface_edge.access.lockdown import SITE_LOCKDOWN_FILE
from mgface_edge.cli.options import ConfigFile
from mgface_edge.errors import UserError
from mgface_edge.home import find_home

if TYPE_CHECKING:
    from mgface_edge.admin.context import Admin

app = typer.Typer()
door = typer.Typer(help="Control this one door: unlock, hold open, lock down.", no_args_is_help=True)
app.add_typer(door, name="door")
access = typer.Typer(help="Ask whether someone would get in.", no_args_is_help=True)
app.add_typer(access, name="access")

Source = Annotated[str | None, typer.Option(help="picamera, a USB camera, an rtsp:// address or a video.")]
Broker = Annotated[str | None, typer.Option(help="mqtt://HOST:PORT, or mqtts:// for TLS.")]


def overrides(source: str | None, broker: str | None) -> dict[str, dict[str, str]]:
    given = [("camera", "source", source), ("mqtt", "broker", broker)]
    return {section: {key: value} for section, key, value in given if value is not None}


@app.command()
def run(
    config: Annotated[Path | None, typer.Option(help="A TOML file. Default: config.toml in the home, if any.")] = None,
    source: Source = None,
    broker: Broker = None,
) -> None:
    """Watch the camera, and publish decisions and unlocks.

    Example: mgface-edge run --source /dev/video0 --broker mqtt://192.168.1.10:1883
    """
    from mgface_edge.app.signals import Signals

    signals = Signals()  # before the slow imports, so that an early SIGTERM also ends it cleanly

    from mgface_edge.app.daemon import serve
    from mgface_edge.config import load_config

    logging.basicConfig(level=logging.INFO, format="%(message)s", stream=sys.stderr)
    serve(find_home(), lambda: load_config(config, overrides(source, broker)), signals)


@door.command()
def unlock() -> None:
    """Unlock the door for one pulse.

    Example: mgface-edge door unlock
    """
    from mgface_edge.admin.door import unlock

    print("The lock has opened." if "lock" in unlock(_admin()) else "The unlock was sent.")


@door.command()
def lockdown() -> None:
    """Let nobody in until `door normal`, restarts included. Works while the daemon is down.

    Example: mgface-edge door lockdown
    """
    if missing := _set_mode("lockdown"):
        raise UserError(
            f"The lockdown has not reached {', '.join(missing)}",
            "A door goes on opening until it hears from the owner. Lock it by hand, and check its power and network.",
        )


@door.command()
def normal() -> None:
    """End a lockdown or a hold-open.

    Example: mgface-edge door normal
    """
    from mgface_edge.admin.doors import not_confirmed

    if missing := _set_mode("normal"):
        typer.echo(not_confirmed(missing), err=True)


@door.command()
def hold_open(
    until: Annotated[str | None, typer.Option(metavar="HH:MM", help="Until this time today, at the site.")] = None,
    minutes: Annotated[float | None, typer.Option(help="For this long, a day at most.")] = None,
) -> None:
    """Keep the door unlocked for a while. A restart ends it.

    Example: mgface-edge door hold-open --until 17:30
    """
    from mgface_edge.admin.door import hold_open

    _show(hold_open(_admin(), until, minutes))


@door.command()
def status(as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """Show the mode, whether the daemon runs, and its faults.

    Example: mgface-edge door status
    """
    import json

    from mgface_edge.admin.door import status

    state = status(_admin())
    print(json.dumps(state)) if as_json else _show(state)


@door.command()
def button() -> None:
    """Start recognition, as the button does where intent.start is "button".

    Example: mgface-edge door button
    """
    from mgface_edge.admin.door import press_button

    press_button(_admin())


@door.command()
def confirm_clock() -> None:
    """Vouch for the clock, after the daemon has doubted it and you have checked `date`.

    Example: mgface-edge door confirm-clock
    """
    from mgface_edge.admin.door import confirm_clock

    print(f"The clock is trusted at {confirm_clock(_admin()):%Y-%m-%d %H:%M %Z}.")


@door.command()
def confirm_view() -> None:
    """Accept the camera's new view, after you have moved it. Keep the doorway empty for a few seconds.

    Example: mgface-edge door confirm-view
    """
    from mgface_edge.admin.door import confirm_view

    confirm_view(_admin())
    print("The door learns its doorway again as soon as nobody is in view.")


@access.command()
def check(
    who: Annotated[str, typer.Argument(help="A name, a staff id or an id.")],
    door: Annotated[str | None, typer.Option(help="On the site's owner: another door. Default: this one.")] = None,
    at: Annotated[str | None, typer.Option(help='A time at the site: "2027-01-04 17:30". Default: now.')] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    config: ConfigFile = None,
) -> None:
    """Say whether someone would get in, and every reason why not.

    Example: mgface-edge access check "Ada Lovelace" --door pharmacy --at "2027-01-04 22:00"
    """
    import json

    from mgface_edge.admin.rules import check_access
    from mgface_edge.people.enrolment.details import parse_details
    from mgface_edge.people.person import printable

    found = check_access(_admin(config), who, door, parse_details({"valid_from": at})["valid_from"] if at else None)
    if as_json:
        print(json.dumps(found.to_json()))
        return
    would = "would not" if found.refusals else "would"
    print(f"{printable(found.person.name)} {would} get in at {found.door} on {found.at:%a %Y-%m-%d at %H:%M}.")
    for code, words in zip(found.refusals, found.reasons, strict=True):
        print(f"  {code}: {words}")
    print(f"Credentials accepted: {' or '.join(found.credentials)}.")


def _set_mode(mode: str) -> list[str]:
    """The site's other doors that have not confirmed it."""
    from mgface_edge.admin.door import status
    from mgface_edge.admin.doors import set_mode

    missing = set_mode(admin := _admin(), None, mode)
    if (state := status(admin))["mode"] == "lockdown" or mode != "lockdown":  # else a warning has said why not
        _show(state)
    return missing


def _admin(config: Path | None = None) -> "Admin":
    from mgface_edge.admin.context import Admin

    return Admin.local(find_home(), config)


def _show(state: dict[str, Any]) -> None:
    remaining = f" for {round(state['held_seconds'] / 60, 1):g} more minutes" if state["held_seconds"] else ""
    print(f"Mode: {state['mode'].replace('_', '-')}{remaining}.")
    if (find_home() / SITE_LOCKDOWN_FILE).exists():
        print("The site's owner has locked the site down. End it there.")
    if not state["running"]:
        print(f"No daemon is running in {find_home()}; it will start in this mode.")
    if state["faults"]:
        print(f"Faults: {', '.join(state['faults'])}. `mgface-edge doctor` gives the remedies.")
