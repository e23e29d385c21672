"""Plays recordings past the door's anti-spoofing, and reports in the terms of ISO/IEC 30107-3."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import cv2

from mgface_edge.camera.feed import Repeat
from mgface_edge.credentials import FaceCredential, FaceRequest
from mgface_edge.domain import Candidate, FaceFeatures, Frame, Image, Match
from mgface_edge.errors import UserError
from mgface_edge.events import Prompt
from mgface_edge.face.analyzer import FaceAnalyzer
from mgface_edge.face.approach_settings import IntentSettings, LivenessSettings
from mgface_edge.face.authenticator import FaceAuthenticator, FaceEvent
from mgface_edge.face.bundle import Bundle
from mgface_edge.reasons import Reason

_Z_95 = 1.96


@dataclass(frozen=True)
class Presentation:
    """How one recording fared."""

    outcome: Reason
    prompted: bool
    seconds: float | None
    """From first sight to the outcome, by the recording's clock."""


class Everyone:
    """A gallery that recognises every face: the worst case, in which only anti-spoofing keeps the door shut."""

    def match(self, features: FaceFeatures) -> Match:
        return Match("global", features.masked, (Candidate("anyone", 1),), 0)

    def verify(self, features: FaceFeatures, person_id: str) -> Match:
        return self.match(features)


def present(bundle: Bundle, intent: IntentSettings, pictures: Iterable[tuple[float, Image]]) -> Presentation:
    """Plays pictures with their times to a new door, until a face passes."""
    now, prompted, refused = 0.0, False, None
    analyzer = FaceAnalyzer(bundle, intent, LivenessSettings())
    door = FaceAuthenticator(analyzer, Everyone(), 1, lambda: now)

    def events() -> Iterator[FaceEvent]:
        nonlocal now
        before = None
        for now, image in pictures:
            repeated = before is not None and (image[::8] == before[::8]).all()
            yield from door.process((Repeat if repeated else Frame)(image, now), FaceRequest())
            before = image
        yield from door.close()

    for event in events():
        prompted |= isinstance(event, Prompt)
        if isinstance(event, FaceCredential):
            if event.refusal in (None, Reason.TOO_MANY_SPOOFS):  # the second is given only to a face that passed
                return Presentation(Reason.GRANTED, prompted, event.presented_at - event.first_seen_at)
            refused = refused or (event.refusal, event.presented_at - event.first_seen_at)
    reason, seconds = refused or (Reason.NO_FACE, None)
    return Presentation(reason, prompted, seconds)


def is_bona_fide(kind: str) -> bool:
    return kind.lower().replace("-", "_").rpartition("_")[2] == "live"


def summarise(kind: str, results: Mapping[Path, Presentation]) -> dict[str, Any]:
    """APCER is the share of a kind of attack that is accepted; BPCER the share of live people who are not."""
    presentations, live = results.values(), is_bona_fide(kind)
    wrong = [str(path) for path, one in results.items() if (one.outcome is Reason.GRANTED) != live]
    accepted = [one for one in presentations if one.outcome is Reason.GRANTED]
    errors, count = len(wrong), len(presentations)
    times = [one.seconds for one in accepted if one.seconds is not None]
    return {
        "kind": kind,
        "metric": "BPCER" if live else "APCER",
        "errors": errors,
        "presentations": count,
        "percent": round(100 * errors / count, 1),
        "interval": [round(100 * bound, 1) for bound in _wilson(errors, count)],
        "prompted": sum(one.prompted for one in presentations),
        "median_ms": round(1000 * median(times)) if times else None,
        "outcomes": dict(Counter(one.outcome.value for one in presentations).most_common()),
        "wrong": wrong,
    }


def pictures_of(path: Path) -> Iterator[tuple[float, Image]]:
    """Each frame with its time in seconds, as fast as they can be read."""
    failure = UserError(f"Cannot play {path}", "Record it again as an MP4 that you may read, or take it out.")
    try:
        with path.open("rb") as file:  # OpenCV crashes on a name that is not UTF-8
            video = cv2.VideoCapture(f"/proc/self/fd/{file.fileno()}", cv2.CAP_FFMPEG)
    except OSError:
        raise failure from None
    if not video.grab():
        raise failure
    for number in itertools.count():
        yield number / max(video.get(cv2.CAP_PROP_FPS), 1), video.retrieve()[1]
        if not video.grab():
            return


def recordings_in(folder: Path) -> dict[str, list[Path]]:
    """By kind, which is the name of each folder in `folder`."""
    suffixes = (".avi", ".mp4", ".mkv", ".mov", ".webm", ".m4v", ".h264", ".mjpeg", ".ts")
    found = {
        kind.name: sorted(path for path in kind.rglob("[!.]*") if path.suffix.lower() in suffixes)
        for kind in sorted(folder.glob("*"))
    }
    return {kind: paths for kind, paths in found.items() if paths}


def _wilson(errors: int, count: int) -> tuple[float, float]:
    middle, scale = errors + _Z_95**2 / 2, count + _Z_95**2
    reach = _Z_95 * math.sqrt(errors * (count - errors) / count + _Z_95**2 / 4)
    return max((middle - reach) / scale, 0), min((middle + reach) / scale, 1)
