"""How one approach ended."""

from dataclasses import dataclass
from datetime import datetime

from mgface_edge.domain import Route
from mgface_edge.reasons import Reason


@dataclass(frozen=True)
class Decision:
    id: str
    time: datetime
    """Aware, UTC."""
    granted: bool
    """The door is to open. Never true in observe-only mode, whose would-be grants have the reason `observe_only`."""
    reason: Reason
    person_id: str | None
    """Set only for someone recognised, whether let in or not; never the nearest miss."""
    name: str | None
    masked: bool | None
    """None, like `route` and `score`, when no picture was good enough to compare."""
    route: Route | None
    score: float | None
    first_seen_at: float
    """When the first frame with this face was captured, on the monotonic clock."""
    frame_captured_at: float
    """When the last frame with this face was captured, on the monotonic clock."""
