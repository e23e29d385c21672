"""What the tracker makes of one frame."""

from dataclasses import dataclass

from mgface_edge.domain import Face, Frame


@dataclass(frozen=True, eq=False)
class Detection:
    """The nearest face in one frame. Times are on the monotonic clock."""

    frame: Frame
    face: Face
    track: int
    """Stays with a face as well as position can tell, which is not well enough to say who it is."""
    first_seen_at: float
    steady_since: float
    """Since when the face has been the nearest with no gap, jump or sudden change: before it may be someone else."""
    standing_since: float
    """Since when it has stayed in one place."""
    others: tuple[Face, ...] = ()
    """The other people in view."""

    @property
    def at(self) -> float:
        return self.frame.captured_at


@dataclass(frozen=True)
class Scene:
    at: float
    tracks: frozenset[int] = frozenset()
    """Every face in view."""
    nearest: Detection | None = None
    repeated: bool = False
    """The frame only repeats the one before, so it has no `nearest`."""
    posters: tuple[Face, ...] = ()
    """The faces that are part of the room. They have no tracks."""
    poster_tracks: frozenset[int] = frozenset()
    """The tracks that have just turned out to be posters."""
