"""GPIO pins: claiming one, and listening to a button."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mgface_edge.errors import UserError
from mgface_edge.home import make_home
from mgface_edge.tasks import every

POLL_SECONDS = 0.02


@contextmanager
def watch_button(pin: int, home: Path, on_press: Callable[[], object]) -> Iterator[None]:
    """Calls `on_press`, from another thread, each time the pin is joined to ground."""
    was_pressed = True  # a button that is stuck down at start is no press

    def poll() -> None:
        nonlocal was_pressed
        pressed = button.is_active
        if pressed and not was_pressed:
            on_press()
        was_pressed = pressed

    with claim_input(pin, home) as button, every(POLL_SECONDS, poll):
        yield


def claim_input(pin: int, home: Path) -> Any:
    """A gpiozero input that is active while the pin is joined to ground."""
    return _claim("InputDevice", pin, home, pull_up=True)


def claim_output(pin: int, home: Path, active_low: bool) -> Any:
    """A gpiozero output that starts off."""
    return _claim("OutputDevice", pin, home, active_high=not active_low, initial_value=False)


def _claim(device: str, pin: int, home: Path, **options: bool) -> Any:
    os.environ.setdefault("LG_WD", str(make_home(home)))  # lgpio needs a folder that it can write to
    import gpiozero

    try:
        with warnings.catch_warnings(action="ignore"):  # one for each pin library that it tries in vain
            return getattr(gpiozero, device)(pin, **options)
    except Exception as error:  # each pin library has errors of its own
        raise UserError(
            f"GPIO pin {pin} can't be used ({error})",
            "Check that this board has GPIO, that python3-lgpio is installed, that this user is in the gpio group, "
            "and that no other program holds the pin.",
        ) from error
