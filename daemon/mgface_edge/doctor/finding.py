"""One line of the doctor's report."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["ok", "warning", "fault"]
    text: str
    """Unless it is ok, the cause and its remedy. It may name hosts, users and paths."""
