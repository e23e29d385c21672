"""GPIO lines, through libgpiod. A pin is a line's offset on its chip, which on a Raspberry Pi is its BCM number."""

import errno
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from mgface_edge.errors import UserError
from mgface_edge.tasks import every

if TYPE_CHECKING:
    from gpiod import LineSettings

PI_CHIPS = ("pinctrl-rp1", "pinctrl-bcm2711", "pinctrl-bcm2835")
"""The labels of the 40-pin header's chip. Its number changes from kernel to kernel."""
LAST_PI_PIN = 27
POLL_SECONDS = 0.02
_EDGE_BUFFER = 1024  # the kernel's largest; its default of 16 a line is less than one card
_REMEDIES = {
    errno.EACCES: "Put this user in the gpio group.",
    errno.EPERM: "Let the service use char-gpiochip, and put its user in the gpio group.",
    errno.EBUSY: "Another program or driver holds the pin: `gpioinfo` names it. Stop that, or choose another pin.",
}


class Edge(NamedTuple):
    pin: int
    at: float
    """The kernel's timestamp, on the clock of `time.monotonic`."""


class _Lines:
    def __init__(self, pins: Sequence[int], chip: str | None, settings: "LineSettings") -> None:
        self.pins = tuple(pins)
        self._request = _request(self.pins, chip, settings)

    def close(self) -> None:
        self._request.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class InputPins(_Lines):
    """Pulled up, or else down. `chip` is `gpio.chip`. Claiming raises UserError, and reading OSError."""

    def __init__(self, pins: Sequence[int], chip: str | None, *, edges: bool = False, pull_up: bool = True) -> None:
        from gpiod import LineSettings, line

        detection = line.Edge.FALLING if edges else line.Edge.NONE
        bias = line.Bias.PULL_UP if pull_up else line.Bias.PULL_DOWN
        super().__init__(pins, chip, LineSettings(line.Direction.INPUT, detection, bias))

    def grounded(self) -> set[int]:
        return {pin for pin, high in zip(self.pins, self._request.get_values(), strict=True) if not high.value}

    def falling_edges(self, timeout_seconds: float) -> list[Edge]:
        """Those since the last call, or none after the timeout. Needs `edges`."""
        if not self._request.wait_edge_events(timeout_seconds):
            return []
        return [Edge(event.line_offset, event.timestamp_ns / 1e9) for event in self._request.read_edge_events()]


class OutputPin(_Lines):
    """Off from the instant that it is claimed. It is also pulled towards off, for boards that let a freed pin float."""

    def __init__(self, pin: int, chip: str | None, *, active_low: bool = False) -> None:
        from gpiod import LineSettings, line

        self._on, self._off = line.Value.ACTIVE, line.Value.INACTIVE
        bias = line.Bias.PULL_UP if active_low else line.Bias.PULL_DOWN
        settings = LineSettings(line.Direction.OUTPUT, bias=bias, active_low=active_low, output_value=self._off)
        super().__init__([pin], chip, settings)

    def on(self) -> None:
        self._request.set_value(self.pins[0], self._on)

    def off(self) -> None:
        self._request.set_value(self.pins[0], self._off)


@contextmanager
def watch_button(pin: int, chip: str | None, on_press: Callable[[], object]) -> Iterator[None]:
    """Calls `on_press`, from another thread, each time the pin is joined to ground."""
    was_pressed = True  # a button that is stuck down at start is no press

    def poll() -> None:
        nonlocal was_pressed
        pressed = bool(button.grounded())
        if pressed and not was_pressed:
            on_press()
        was_pressed = pressed

    with InputPins([pin], chip) as button, every(POLL_SECONDS, poll, "button"):
        yield


def chip_paths() -> list[Path]:
    return sorted(Path("/dev").glob("gpiochip*"))


def _request(pins: tuple[int, ...], label: str | None, settings: "LineSettings") -> Any:
    import gpiod

    cause = f"GPIO pin {' or '.join(map(str, pins))} can't be used"
    if label is None and max(pins) > LAST_PI_PIN:
        raise UserError(cause, f"A Raspberry Pi's BCM numbers end at {LAST_PI_PIN}. On another board, set gpio.chip.")
    try:
        return gpiod.request_lines(_find_chip(label, cause), {pins: settings}, "mgface-edge", _EDGE_BUFFER)
    except ValueError as error:
        raise UserError(f"{cause} ({error})", "`gpioinfo` lists the lines of each chip.") from error
    except OSError as error:
        remedy = _REMEDIES.get(error.errno or 0, "`dmesg` may say why.")
        raise UserError(f"{cause} ({error.strerror})", remedy) from error


def _find_chip(label: str | None, cause: str) -> str:
    import gpiod

    labels, refusal = [], None
    for path in map(str, chip_paths()):
        try:
            with gpiod.Chip(path) as chip:
                labels.append(chip.get_info().label)
        except OSError as error:  # the right chip may still be open to this user
            refusal = error
        else:
            if labels[-1] in ((label,) if label else PI_CHIPS):
                return path
    if refusal:
        raise refusal
    if not labels:
        raise UserError(f"{cause}: this machine has no GPIO", "Use a board with GPIO, and a user in the gpio group.")
    missing = f"no chip is labelled {label}" if label else "this is no Raspberry Pi"
    raise UserError(f"{cause}: {missing}", f"Set gpio.chip to one of: {', '.join(labels)}.")
