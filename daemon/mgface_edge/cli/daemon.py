"""`run`, and the `door` commands that steer it."""

import logging
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from mgface_edge.errors import UsageError
from mgface_edge.home import find_home
from mgface_edge.replication.places import SITE_LOCKDOWN_FILE

app = typer.Typer()
door = typer.Typer(help="Set or show the door's mode.", no_args_is_help=True)
app.add_typer(door, name="door")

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
def lockdown() -> None:
    """Let nobody in until `door normal`, restarts included. Works while the daemon is down.

    Example: mgface-edge door lockdown
    """
    from mgface_edge.admin.door import set_mode

    _show(set_mode(find_home(), "lockdown"))


@door.command()
def normal() -> None:
    """End a lockdown or a hold-open.

    Example: mgface-edge door normal
    """
    from mgface_edge.admin.door import set_mode

    _show(set_mode(find_home(), "normal"))


@door.command()
def hold_open(
    until: Annotated[str | None, typer.Option(metavar="HH:MM", help="Until this time today, at the site.")] = None,
    minutes: Annotated[float | None, typer.Option(help="For this long, a day at most.")] = None,
) -> None:
    """Keep the door unlocked for a while. A restart ends it.

    Example: mgface-edge door hold-open --until 17:30
    """
    from mgface_edge.admin.door import hold_open

    if (until is None) == (minutes is None):
        raise UsageError("A hold-open needs one end", "Give either --until HH:MM or --minutes N.")
    _show(hold_open(find_home(), until, minutes))


@door.command()
def status(as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """Show the mode, whether the daemon runs, and its faults.

    Example: mgface-edge door status
    """
    import json

    from mgface_edge.admin.door import status

    state = status(find_home())
    print(json.dumps(state)) if as_json else _show(state)


@door.command()
def button() -> None:
    """Start recognition, as the button does where intent.start is "button".

    Example: mgface-edge door button
    """
    from mgface_edge.control import ask

    ask(find_home(), "button")


@door.command()
def confirm_clock() -> None:
    """Vouch for the clock, after the daemon has doubted it and you have checked `date`.

    Example: mgface-edge door confirm-clock
    """
    from mgface_edge.admin.door import confirm_clock

    print(f"The clock is trusted at {confirm_clock(find_home()):%Y-%m-%d %H:%M %Z}.")


def _show(state: dict[str, Any]) -> None:
    remaining = f" for {round(state['held_seconds'] / 60, 1):g} more minutes" if state["held_seconds"] else ""
    print(f"Mode: {state['mode'].replace('_', '-')}{remaining}.")
    if (find_home() / SITE_LOCKDOWN_FILE).exists():
        print("The roster's owner has locked the site down. End it there.")
    if not state["running"]:
        print(f"No daemon is running in {find_home()}; it will start in this mode.")
    if state["faults"]:
        print(f"Faults: {', '.join(state['faults'])}. `mgface-edge doctor` gives the remedies.")
