"""A record that is kept as one owner-only JSON file in the home."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import ValidationError

from mgface_edge.errors import UserError
from mgface_edge.files import write_private
from mgface_edge.replication.messages import Record


class Saved(Record):
    FILE: ClassVar[str]
    IF_DAMAGED: ClassVar[str]

    @classmethod
    def load(cls, home: Path) -> Self | None:
        path = home / cls.FILE
        try:
            return _parse(cls, path.read_bytes()) if os.path.lexists(path) else None
        except OSError as error:
            raise UserError(f"Cannot read {path}: {error.strerror}", "Run this as the user who owns it.") from None
        except ValidationError:
            raise UserError(f"{path} is damaged", cls.IF_DAMAGED) from None

    def save(self, home: Path) -> Self:
        write_private(home / self.FILE, self.encode())
        return self


@lru_cache(maxsize=4)  # the daemon looks several times a second
def _parse(kind: Any, content: bytes) -> Any:
    return kind.model_validate_json(content)
