"""The real `mgface-edge` command, in a process of its own, against a test's home."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from support.waiting import PATIENCE_SECONDS, wait_for

COMMAND = Path(sys.executable).with_name("mgface-edge")
SITE_VARIABLES = ("MGFACE_", "STATE_DIRECTORY", "NOTIFY_SOCKET", "WATCHDOG_", "FAKE_PINS")


class Running:
    """A command in the background. `output` is stdout and stderr so far."""

    def __init__(self, command, env, folder):
        with tempfile.NamedTemporaryFile(dir=folder, prefix="output-", delete=False) as output:
            self._output = Path(output.name)
            self.process = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output)

    @property
    def output(self) -> str:
        return self._output.read_text()

    @property
    def peak_memory_mb(self) -> float:
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024

    def wait_output(self, text):
        wait_for(lambda: self.process.poll() is not None or text in self.output, repr(text))
        assert text in self.output, self.output

    def wait(self) -> int:
        return self.process.wait(2 * PATIENCE_SECONDS)

    def stop(self) -> int:
        """SIGTERM. Returns the exit code."""
        self.process.terminate()
        return self.wait()

    def kill(self):
        self.process.kill()
        self.wait()


class Cli:
    """`cli("enroll", photo)` checks the exit code (`expect`, None for any) and that there was no traceback."""

    def __init__(self, home: Path):
        self.home = home
        self.env = {key: value for key, value in os.environ.items() if not key.startswith(SITE_VARIABLES)}
        self.env["MGFACE_HOME"] = str(home)
        self._running: list[Running] = []

    def __call__(self, *arguments, expect=0, env=None, input="") -> subprocess.CompletedProcess:
        result = subprocess.run(
            [COMMAND, *map(str, arguments)],
            env=self._env(env),
            input=input,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert "Traceback" not in result.stderr, result.stderr
        assert expect in (None, result.returncode), f"exit {result.returncode}\n{result.stdout}\n{result.stderr}"
        return result

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def json_lines(self, *arguments, **options) -> list:
        return [json.loads(line) for line in self(*arguments, "--json", **options).stdout.splitlines()]

    def start(self, *arguments, env=None) -> Running:
        self._running.append(Running([COMMAND, *map(str, arguments)], self._env(env), self.home.parent))
        return self._running[-1]

    def close(self):
        for running in self._running:
            running.kill()

    def _env(self, extra):
        return self.env | {key: str(value) for key, value in (extra or {}).items()}
