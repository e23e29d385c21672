"""Fake GPIO pins, kept in files. Like real ones, they keep their level when their process is killed."""

import os
import time
from pathlib import Path

from gpiozero.pins.mock import MockFactory, MockPin


class FilePin(MockPin):
    def _file(self, kind):
        return Path(os.environ["FAKE_PINS"], f"{self.info.name}.{kind}")

    def _get_state(self):
        return self._state if self._function == "output" else not self._file("grounded").exists()

    def _set_state(self, value):
        super()._set_state(value)
        with self._file("writes").open("a") as file:
            file.write(f"{time.monotonic()} {int(value)} {os.getpid()}\n")


def factory():
    return MockFactory(pin_class=FilePin)


class Pins:
    """A process with `env` finds these pins as gpiozero finds any pin library: by an entry point."""

    def __init__(self, folder: Path):
        self.folder = folder
        package = folder / "fake_pins-0.dist-info"
        package.mkdir(parents=True)
        (package / "METADATA").write_text("Name: fake-pins\nVersion: 0\n")
        (package / "entry_points.txt").write_text("[gpiozero_pin_factories]\nfiles = support.pins:factory\n")
        path = os.pathsep.join([str(folder), str(Path(__file__).parent.parent)])
        self.env = {"GPIOZERO_PIN_FACTORY": "files", "FAKE_PINS": str(folder), "PYTHONPATH": path}

    def ground(self, pin):
        (self.folder / f"GPIO{pin}.grounded").touch()

    def release(self, pin):
        (self.folder / f"GPIO{pin}.grounded").unlink(missing_ok=True)

    def writes(self, pin) -> list[tuple[float, int, int]]:
        """The monotonic time, the level and the process of every write to an output."""
        file = self.folder / f"GPIO{pin}.writes"
        lines = file.read_text().split("\n")[:-1] if file.exists() else []
        return [(float(at), int(level), int(process)) for at, level, process in map(str.split, lines)]

    def levels(self, pin) -> list[int]:
        return [level for _, level, _ in self.writes(pin)]

    def level(self, pin) -> int | None:
        return next(reversed(self.levels(pin)), None)
