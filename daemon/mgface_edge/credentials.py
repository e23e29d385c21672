"""What people show at the door. The access controller takes these from any thread.

Every time here is on the monotonic clock.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from mgface_edge.reasons import Reason

if TYPE_CHECKING:
    from mgface_edge.domain import Image, Route

CredentialKind = Literal["face", "badge", "pin", "pass"]


@dataclass(frozen=True)
class FaceCredential:
    """A face that is recognised and live, unless it has a `refusal`. One that passed is repeated while it stays."""

    approach_id: str
    person_id: str | None
    """Never the nearest miss."""
    first_seen_at: float
    presented_at: float
    """When the newest frame with this face was captured."""
    refusal: Reason | None = None
    masked: bool | None = None
    """None, like `route` and `score`, when no picture was good enough to compare."""
    route: "Route | None" = None
    score: float | None = None
    pass_mark: float | None = None
    crop: "Callable[[], Image] | None" = field(default=None, repr=False, compare=False)
    """Makes the aligned picture of a refused face."""


@dataclass(frozen=True)
class FaceLeft:
    approach_id: str


@dataclass(frozen=True)
class FaceRequest:
    """What the controller wants of the face authenticator."""

    wanted: bool = True
    """False while the door waits for a button or a badge: no new face may be compared."""
    asked_at: float = -math.inf
    """The newest press or badge. A face that was settled before it gets another attempt."""
    claimed_person_id: str | None = None
    """Whose badge or pass was shown: the face is compared with that person alone."""
    admitted: frozenset[str] = frozenset()
    """The approaches that were let in."""


@dataclass(frozen=True)
class BadgeRead:
    badge: str = field(repr=False)
    """`FACILITY:NUMBER`, or a plain number, in decimal with no leading zeros."""
    presented_at: float


@dataclass(frozen=True)
class PinEntered:
    pin: str = field(repr=False)
    presented_at: float


@dataclass(frozen=True)
class PassScanned:
    code: str = field(repr=False)
    """The text of the QR code. A reader gives it once for each time that it is held up."""
    presented_at: float


Credential = FaceCredential | BadgeRead | PinEntered | PassScanned
