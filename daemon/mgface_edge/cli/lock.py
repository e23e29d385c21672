"""`lock` and `lock-key`."""

import signal
from typing import Annotated

import typer

from mgface_edge.cli.options import ConfigFile
from mgface_edge.home import find_home

app = typer.Typer()


@app.command()
def lock(
    config: ConfigFile = None,
    broker: Annotated[str | None, typer.Option(help="mqtt://HOST:PORT, instead of the config's.")] = None,
) -> None:
    """Pulse a GPIO relay for each genuine, fresh unlock. Run it on the secure side of the door.

    Example: mgface-edge lock --config lock.toml
    """
    import logging
    import threading

    from mgface_edge.app.lock_service import run_lock
    from mgface_edge.config import load_config

    logging.basicConfig(level=logging.INFO, format="%(message)s", force=True)
    settings = load_config(config, {"mqtt": {"broker": broker}} if broker else None)
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    run_lock(settings, settings.log, find_home(), stop)


@app.command("lock-key")
def lock_key() -> None:
    """Print this kiosk's public key, which `mgface-edge lock` checks unlocks against.

    Example: mgface-edge lock-key > kiosk.pub
    """
    from mgface_edge.hardware.unlock import load_signing_key, public_key_text

    print(public_key_text(load_signing_key(find_home())))
