"""What the checks share. A running daemon holds the camera and the pins, so it is asked about those."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from mgface_edge.admin.context import Admin
from mgface_edge.app.board import Board
from mgface_edge.config import Config
from mgface_edge.domain import Image
from mgface_edge.face.analyzer import FaceAnalyzer
from mgface_edge.face.backbone import Backbone


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["ok", "warning", "fault"]
    text: str
    """Unless it is ok, the cause and its remedy. It may name people, hosts and paths."""


class CheckWarning(Exception):
    """The door works, but less well than it could. Its argument is the cause and the remedy."""


@dataclass
class CheckContext:
    """Each check leaves here what later ones need."""

    admin: Admin
    config: Config
    board: Board
    health: dict[str, Any] = field(default_factory=dict)
    """The daemon's. Empty if it is not running."""
    picture: Image | None = None
    backbone: Backbone | None = None
    analyzer: FaceAnalyzer | None = None
    broker_works: bool = False
    lock_status: str | None = None


Check = Callable[[CheckContext], str | list[Finding] | None]
"""Returns what it saw, or None if it does not apply. Raises CheckWarning, or UserError for a fault."""
