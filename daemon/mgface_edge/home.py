"""Where the device keeps its state."""

import os
from pathlib import Path

from platformdirs import user_data_path


def find_home() -> Path:
    named = os.environ.get("MGFACE_HOME") or os.environ.get("STATE_DIRECTORY")
    return Path(named) if named else user_data_path("mgface-edge")


def make_home(home: Path) -> Path:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home
