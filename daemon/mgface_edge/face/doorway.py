"""The empty doorway as this camera sees it. It shows round a real head; a print or a screen brings its own."""

import io
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from zipfile import BadZipFile

import numpy as np

from mgface_edge.domain import Face, Frame, Image
from mgface_edge.errors import UserError
from mgface_edge.face.scene import Scene
from mgface_edge.face.view import HEIGHT, PIXELS, WIDTH, View, local_mean, offsets_from
from mgface_edge.files import write_private

log = logging.getLogger(__name__)

FILE = "doorway.npz"
DoorwayState = Literal["learning", "known", "plain", "changed"]
MIN_TEXTURE = 0.03  # share of the picture
PLAIN_ADVICE = (
    "The camera sees little but a plain surface, so everyone is asked to turn their head. "
    "Aim it so that door frames, signs or shelves show beside and above a person's head, or hang a pattern there."
)

_SAMPLE_SECONDS = 0.15
_LEARN_SECONDS = 0.7
_CHECK_SECONDS = 1.0
_TAMPER_SECONDS = {"steady": 2.0, "moving": 5.0}  # someone's back can fill the view for a moment
_FURNITURE_SECONDS = 3600.0
_SAME_VIEW = 0.25  # share of the known texture; other rooms reach 0.14
_STORED_STEP = 0.004  # log grey
_NEAR_FACES = (0.8, 1.35)  # the ring round a head, in face sizes from its centre
_JAW_FACES = 0.55


@dataclass(frozen=True)
class Surroundings:
    """The shares of the doorway's texture that show, above the jaw. None where there is too little to tell."""

    near: float | None = None
    """In a ring round the head."""
    wide: float | None = None
    """On the side of the head that shows less."""
    crowded: bool = False
    """Other people hide much of it."""


class Doorway:
    """For the camera's thread, except `state` and `relearn`.

    The confirmed view changes only through `relearn`. The current one follows the light wherever the confirmed one
    still shows. It takes in anything else only once that has stood for an hour, so nothing held up is learned.
    """

    def __init__(self, home: Path | None = None) -> None:
        """With no `home`, nothing is kept."""
        self._path = home and home / FILE
        self._confirmed: View | None = None
        self._current: View | None = None
        self._changed = self._relearn = False
        self._samples: list[tuple[float, View]] = []
        self._differs_since = math.inf
        self._furniture: tuple[float, View] | None = None
        self._load()

    @property
    def state(self) -> DoorwayState:
        """`changed` is the camera-tamper alarm."""
        current = self._current
        if self._changed and not self._relearn:
            return "changed"
        if current is None or self._relearn:
            return "learning"
        return "known" if current.textured.mean() >= MIN_TEXTURE else "plain"

    def relearn(self) -> None:
        """An admin confirms that the camera was moved: its next empty view is the doorway."""
        self._relearn = True
        if self._path:
            self._path.unlink(missing_ok=True)

    def trust(self, image: Image, faces: Sequence[Face]) -> None:
        """Takes this picture for the doorway, though people are in it."""
        self._confirmed = self._current = View.of(image, without=faces)
        self._save()

    def watch(self, frame: Frame, scene: Scene) -> None:
        """Call for every frame. Only those with nobody in view are used."""
        at = frame.captured_at
        if self._relearn:
            self._confirmed = self._current = self._furniture = None
            self._samples, self._differs_since, self._changed, self._relearn = [], math.inf, False, False
        if scene.tracks:
            self._samples, self._differs_since = [], math.inf
            return
        if self._samples and at - self._samples[-1][0] < _SAMPLE_SECONDS * (2 if self._confirmed else 1):
            return
        self._samples.append((at, View.of(frame.image, without=scene.posters)))
        if len(self._samples) < 3 or at - self._samples[0][0] < (_CHECK_SECONDS if self._confirmed else _LEARN_SECONDS):
            return
        began, views = self._samples[0][0], [view for _, view in self._samples]
        self._samples = self._samples[-1:]
        view = View.median(views)
        if view.usable.mean() < 0.2 or frame.image[::8, ::8].mean() < 15:
            return  # an unlit doorway says nothing
        steady = not _differs(views[0], views[-1])
        if self._confirmed and self._current:
            self._follow(self._confirmed, self._current, view, began, at, steady)
        elif steady and not self._changed:
            self._confirmed = self._current = view
            self._save()
            log.info("Learned the doorway." if self.state == "known" else PLAIN_ADVICE)

    def around(self, image: Image, face: Face, others: Sequence[Face] = ()) -> Surroundings:
        """What shows round `face`. The heads and bodies of `others` hide the doorway, and count neither way."""
        if self._current is None or self._changed:
            return Surroundings()
        view = View.of(image)
        known = self._current.aligned_to(view)
        right, down = offsets_from(face, image)
        distance = np.hypot(right, down)
        clear = view.usable & (distance > _NEAR_FACES[0]) & (down < _JAW_FACES)
        unhidden = np.sum(known.textured & clear)
        for other in others:
            across, below = offsets_from(other, image)
            clear &= (below < -1) | (abs(across) > np.where(below < _JAW_FACES, 0.9, 1.6))
        expected, seen = known.textured & clear, known.matches(view)
        crowded = bool(expected.sum() < 0.75 * unhidden)
        sides = [side for side in (expected & (right < 0), expected & (right > 0)) if side.mean() >= MIN_TEXTURE / 2]
        wide = min((float(seen[side].mean()) for side in sides), default=None)
        ring = expected & (distance < _NEAR_FACES[1])
        if ring.sum() >= max(0.15 * PIXELS * face.size_px**2 / (image.shape[0] * image.shape[1]), 60):
            return Surroundings(float(seen[ring].mean()), wide, crowded)
        # Before a plain wall, the room further out will do if no border lies between it and the head.
        wall = clear & known.usable & ~known.textured & (distance > 1.1)
        unbroken = len(sides) == 2 and np.sum(view.bold & wall) < 0.02 * wall.sum()
        return Surroundings(wide if unbroken else None, wide, crowded)

    def _follow(self, confirmed: View, current: View, view: View, began: float, at: float, steady: bool) -> None:
        view = view.aligned_to(confirmed)
        if _differs(confirmed, view) and _differs(current, view):
            self._differs_since, self._furniture = min(self._differs_since, began), None
            if not self._changed and at - self._differs_since >= _TAMPER_SECONDS["steady" if steady else "moving"]:
                log.warning("The camera's view has changed. If it was moved, run `mgface-edge door confirm-view`.")
                self._changed = True
            return
        self._differs_since, self._changed = math.inf, False
        if not steady:
            return
        matched, expected = confirmed.matches(view, either_sign=True), confirmed.textured & view.usable
        self._current = current.patched(local_mean(matched, 15) > 0.5 * local_mean(expected, 15) + 0.05, view)
        if matched.sum() < 0.5 * expected.sum():
            self._furniture = None
        elif self._furniture is None:
            self._furniture = at, view
        elif at - self._furniture[0] >= _FURNITURE_SECONDS:
            before, self._furniture = self._furniture[1], (at, view)
            self._current = self._current.patched(before.matches(view) | ~(before.textured | view.textured), view)
            self._save()

    def _load(self) -> None:
        if not self._path or not self._path.exists():
            return
        try:
            with np.load(self._path) as stored:
                edges, usable = (stored[name].reshape(2, HEIGHT, WIDTH) for name in ("edges", "usable"))
            self._confirmed, self._current = map(View, edges * np.float32(_STORED_STEP), usable.astype(bool))
        except (OSError, ValueError, KeyError, EOFError, BadZipFile):
            # Learning afresh would let a power cut teach a new doorway.
            log.warning("%s is damaged. Check the camera's view, and run `mgface-edge door confirm-view`.", self._path)
            self._confirmed = self._current = None
            self._changed = True

    def _save(self) -> None:
        if not (self._path and self._confirmed and self._current):
            return
        views = (self._confirmed, self._current)
        edges = np.clip(np.round(np.array([view.edges for view in views]) / _STORED_STEP), -127, 127).astype(np.int8)
        np.savez_compressed(content := io.BytesIO(), edges=edges, usable=[view.usable for view in views])
        try:
            write_private(self._path, content.getvalue())
        except UserError as error:
            log.warning("%s The doorway will be learned again at the next start.", error)


def check_view(image: Image) -> str | None:
    """What to change, if this picture of the doorway gives anti-spoofing too little to work with."""
    # Heads are in the middle, and only what is beside and above them counts.
    round_heads = View.of(image).textured[: HEIGHT * 2 // 3]
    return PLAIN_ADVICE if round_heads.mean() < 3 * MIN_TEXTURE else None


def _differs(known: View, view: View) -> bool:
    """Wholesale. A plain view can only be told from one that is full of things."""
    if np.mean(known.textured & view.usable) < MIN_TEXTURE or known.bold.mean() < 0.005:
        return bool(view.bold.mean() > known.bold.mean() + 0.15)
    return known.share_seen_in(view, either_sign=True) < _SAME_VIEW
