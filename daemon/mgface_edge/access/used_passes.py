"""The ids of the one-use passes that have opened this door. Each is saved before its unlock."""

from pathlib import Path

from mgface_edge.errors import UserError
from mgface_edge.files import write_private

USED_PASSES_FILE = "used-passes"


class UsedPasses:
    def __init__(self, home: Path) -> None:
        self._path = home / USED_PASSES_FILE

    def use(self, pass_id: str) -> bool:
        """False if it was used before. A use that can't be recorded counts as that too."""
        try:
            used = self._read()
            if pass_id in used:
                return False
            self._write([*used, pass_id])
        except (OSError, ValueError, UserError):
            return False
        return True

    def give_back(self, pass_id: str) -> None:
        """The unlock did not go out."""
        self._write([used for used in self._read() if used != pass_id])

    def _read(self) -> list[str]:
        return self._path.read_text().split() if self._path.exists() else []

    def _write(self, used: list[str]) -> None:
        write_private(self._path, "\n".join(used).encode())
