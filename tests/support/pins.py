"""Fake GPIO, kept in files. The real `gpiod` runs on top: only its C layer and the kernel are replaced.

As on a Pi 5, the header is not the first chip, a line has one holder, and an output keeps its level when it is freed
or its process is killed. checks/kernel.sh tries a real kernel.
"""

import errno
import fcntl
import os
import struct
import time
import uuid
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

CHIPS = {"gpiochip10": "gpio-brcmstb@107d508500", "gpiochip15": "pinctrl-rp1"}
LINES = 54
EDGE = struct.Struct("iq")
SHIM = """import sys
sys.path.remove({folder!r})
del sys.modules["gpiod"]
from support.pins import emulate
emulate(setattr)
"""


def _error(number):
    return OSError(number, os.strerror(number))


class LineConfig(dict):
    def add_line_settings(self, offsets, settings):
        self.update(dict.fromkeys(offsets, settings))


class Chip:
    def __init__(self, path):
        self.path = Path(path)
        if not (label := self.path.read_text()):
            raise _error(errno.EACCES)
        self._info = SimpleNamespace(name=self.path.name, label=label, num_lines=LINES)

    def get_info(self):
        return self._info

    def get_line_name(self, offset):
        return f"GPIO{offset}"

    def request_lines(self, config, consumer, event_buffer_size):
        assert self._info.label != CHIPS["gpiochip10"], "that chip is not the header"
        return Request(self.path, config)

    def close(self):
        pass


class Request:
    def __init__(self, chip, config):
        from gpiod.line import Direction, Edge, Value

        self.chip_name, self.offsets = chip.name, list(config)
        self._folder, self._config, self._value = chip.parent, config, Value
        self._held = [self._file(pin, "held").open("w") for pin in config]
        queue = self._folder / f"edges-{uuid.uuid4()}"
        os.mkfifo(queue)
        self.fd = os.open(queue, os.O_RDWR)
        try:
            for file in self._held:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.release()
            raise _error(errno.EBUSY) from None
        for pin, settings in config.items():
            self._file(pin, "edges").unlink(missing_ok=True)
            if settings.edge_detection == Edge.FALLING.value:
                self._file(pin, "edges").symlink_to(queue)
            if settings.direction == Direction.OUTPUT.value:
                self.set_values({pin: Value(settings.output_value)})

    def get_values(self, offsets, values):
        self._check()
        values[:] = [self._value(int(not self._file(pin, "grounded").exists())) for pin in offsets]

    def set_values(self, values):
        self._check()
        for pin, value in values.items():
            with self._file(pin, "writes").open("a") as file:
                file.write(f"{time.monotonic()} {value.value ^ self._config[pin].active_low} {os.getpid()}\n")

    def read_edge_events(self, max_events):
        from gpiod import EdgeEvent

        edges = EDGE.iter_unpack(os.read(self.fd, EDGE.size * (max_events or 64)))
        self._check()
        return [EdgeEvent(EdgeEvent.Type.FALLING_EDGE.value, at, pin, 0, 0) for pin, at in edges]

    def release(self):
        os.close(self.fd)
        for file in self._held:
            file.close()

    def _check(self):
        if (self._folder / "broken").exists():
            raise _error(errno.EIO)

    def _file(self, pin, kind):
        return self._folder / f"GPIO{pin}.{kind}"


def emulate(patch):
    """`patch` is `setattr`, or `monkeypatch.setattr`."""
    from gpiod import _ext

    from mgface_edge.hardware import pins

    for name, fake in {"Chip": Chip, "LineConfig": LineConfig, "LineSettings": SimpleNamespace}.items():
        patch(_ext, name, fake)
    patch(pins, "chip_paths", lambda: sorted(Path(os.environ.get("FAKE_PINS", "/nonexistent")).glob("gpiochip*")))


class Pins:
    """A process with `env` gets these pins when it imports gpiod."""

    def __init__(self, folder: Path):
        self.folder = folder
        folder.mkdir(parents=True)
        (folder / "gpiod.py").write_text(SHIM.format(folder=str(folder)))
        for name, label in CHIPS.items():
            (folder / name).write_text(label)
        path = os.pathsep.join([str(folder), str(Path(__file__).parent.parent)])
        self.env = {"FAKE_PINS": str(folder), "PYTHONPATH": path}

    def ground(self, pin):
        (self.folder / f"GPIO{pin}.grounded").touch()
        self.pulse(pin)

    def release(self, pin):
        (self.folder / f"GPIO{pin}.grounded").unlink(missing_ok=True)

    def pulse(self, pin, at=None):
        """A falling edge too short to poll, stamped `at` on the monotonic clock. It is lost if nobody listens."""
        with suppress(OSError):
            queue = os.open(self.folder / f"GPIO{pin}.edges", os.O_WRONLY | os.O_NONBLOCK)
            with os.fdopen(queue, "wb") as file:
                file.write(EDGE.pack(pin, round((time.monotonic() if at is None else at) * 1e9)))

    def fail(self, failing=True):
        """Every read and write gives EIO."""
        (self.folder / "broken").touch() if failing else (self.folder / "broken").unlink()

    def writes(self, pin) -> list[tuple[float, int, int]]:
        """The monotonic time, the level and the process of every write to an output."""
        file = self.folder / f"GPIO{pin}.writes"
        lines = file.read_text().split("\n")[:-1] if file.exists() else []
        return [(float(at), int(level), int(process)) for at, level, process in map(str.split, lines)]

    def levels(self, pin) -> list[int]:
        return [level for _, level, _ in self.writes(pin)]

    def level(self, pin) -> int | None:
        return next(reversed(self.levels(pin)), None)
