"""Follows faces from frame to frame, at the least cost: no detection while nothing moves, little while a face stays."""

import itertools
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from mgface_edge.domain import Face, Floats, Frame, Image, unit
from mgface_edge.face.posters import Posters
from mgface_edge.face.scene import Detection, Scene

GONE_SECONDS = 1.5
_SEARCH_SECONDS = 0.2  # how often the whole picture is searched for a nearer face
_IDLE_SEARCH_SECONDS = 1.0  # and how often when nothing moves
_MOTION_GREY_LEVELS = 10
_NEARER = 1.15  # a face takes over once it is this much larger, so that two side by side don't take turns
_JUMP_FACES = 0.5
_SWAY_FACES = 0.3
_SAME_PICTURE = 0.8  # correlation of one face's thumbnails in two frames running


class Finder(Protocol):
    def detect(self, image: Image) -> list[Face]: ...
    def detect_near(self, image: Image, face: Face) -> Face | None: ...


@dataclass(eq=False)
class _Track:
    id: int
    face: Face
    spot: Face
    first_seen_at: float
    seen_at: float
    standing_since: float

    def move(self, face: Face, at: float) -> None:
        self.face, self.seen_at = face, at
        if _distance(self.spot, face) > _SWAY_FACES:
            self.spot, self.standing_since = face, at


class Tracker:
    def __init__(self, finder: Finder, ignore_posters: bool = False) -> None:
        """A poster always yields to a person. With `ignore_posters` it is not followed even when it is alone."""
        self._finder = finder
        self._ignore_posters = ignore_posters
        self._poster_finder = Posters()
        self._posters: tuple[Face, ...] = ()
        self._ids = itertools.count()
        self._tracks: list[_Track] = []
        self._in_view: frozenset[int] = frozenset()
        self._nearest: _Track | None = None
        self._searched_at = -_IDLE_SEARCH_SECONDS
        self._searched_view: Image | None = None
        self._last: tuple[Detection, Floats] | None = None

    def follow(self, frame: Frame) -> Scene:
        at = frame.captured_at
        face, poster_tracks = None, frozenset[int]()
        if self._nearest and at - self._searched_at < _SEARCH_SECONDS:
            face = self._finder.detect_near(frame.image, self._nearest.face)
        if face is None and self._worth_searching(frame):
            poster_tracks = self._search(frame)
            face = self._finder.detect_near(frame.image, self._nearest.face) if self._nearest else None
        if face is None or self._nearest is None:
            self._last = nearest = None
        else:
            self._nearest.move(face, at)
            nearest = self._sight(frame, self._nearest)
        return Scene(at, self._in_view, nearest, posters=self._posters, poster_tracks=poster_tracks)

    def hold(self, at: float) -> Scene:
        """For a frame that repeats the one before: whoever was there still is."""
        for track in self._tracks:
            if track.id in self._in_view:
                track.seen_at = at
        return Scene(at, self._in_view, repeated=True, posters=self._posters)

    def _worth_searching(self, frame: Frame) -> bool:
        view = _thumbnail(frame.image, 40)
        if not (
            self._tracks
            or self._searched_view is None
            or frame.captured_at - self._searched_at >= _IDLE_SEARCH_SECONDS
            or cv2.norm(view, self._searched_view, cv2.NORM_INF) >= _MOTION_GREY_LEVELS
        ):
            return False
        self._searched_at, self._searched_view = frame.captured_at, view
        return True

    def _search(self, frame: Frame) -> frozenset[int]:
        """The tracks that turned out to be posters."""
        at = frame.captured_at
        faces = self._finder.detect(frame.image)
        posters = self._poster_finder.among(frame, faces)
        if len(posters) == len(faces) and not self._ignore_posters:
            posters = []
        faces = [face for face in faces if face not in posters]
        new = [face for face in posters if all(_distance(face, old) > _SWAY_FACES for old in self._posters)]
        mistaken = {track.id for track in self._tracks for face in new if _distance(track.face, face) <= _SWAY_FACES}
        self._posters, self._tracks = tuple(posters), [track for track in self._tracks if track.id not in mistaken]
        lost = [track for track in self._tracks if track.id in self._in_view or at - track.seen_at < GONE_SECONDS]
        found = []
        # Closest pairs first, and at any distance: a jump in position is no new face.
        for track, face in sorted(itertools.product(lost, faces), key=lambda pair: _distance(pair[0].face, pair[1])):
            if track in lost and face in faces:
                track.move(face, at)
                found.append(track)
                lost.remove(track)
                faces.remove(face)
        found += [_Track(next(self._ids), face, face, at, at, at) for face in faces]
        self._tracks = found + lost
        self._in_view = frozenset(track.id for track in found)
        self._nearest = max(
            found, key=lambda track: track.face.size_px * (_NEARER if track is self._nearest else 1), default=None
        )
        return frozenset(mistaken)

    def _sight(self, frame: Frame, track: _Track) -> Detection:
        picture = _face_pattern(frame.image, track.face)
        steady_since = frame.captured_at
        if self._last:
            last, last_picture = self._last
            stayed = last.track == track.id and _distance(last.face, track.face) <= _JUMP_FACES
            if stayed and picture @ last_picture >= _SAME_PICTURE:
                steady_since = last.steady_since
        others = tuple(other.face for other in self._tracks if other.id in self._in_view and other is not track)
        detection = Detection(
            frame, track.face, track.id, track.first_seen_at, steady_since, track.standing_since, others
        )
        self._last = detection, picture
        return detection


def _distance(face: Face, other: Face) -> float:
    """Across the picture and towards the camera, in face sizes."""
    across = float(np.linalg.norm(face.centre - other.centre)) / max(face.size_px, other.size_px)
    return across + abs(float(np.log(face.size_px / other.size_px)))


def _thumbnail(image: Image, side_px: int) -> Image:
    """Grey and square. Sampling first makes averaging cheap, and still evens out the sensor's noise."""
    sampled = cv2.resize(image, (side_px * 4, side_px * 4), interpolation=cv2.INTER_NEAREST)
    return cv2.resize(cv2.cvtColor(sampled, cv2.COLOR_BGR2GRAY), (side_px, side_px), interpolation=cv2.INTER_AREA)


def _face_pattern(image: Image, face: Face) -> Floats:
    left, top, width, height = face.box
    left, top = np.clip([left, top], 0, [image.shape[1] - 1, image.shape[0] - 1]).astype(int)
    pattern = _thumbnail(image[top : top + int(height) + 1, left : left + int(width) + 1], 12).ravel()
    return unit(pattern.astype(np.float32) - pattern.mean())
