"""Times each stage of a frame on this board, on the bundle's average face and a made-up gallery."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from mgface_edge.domain import Frame, Template, unit
from mgface_edge.face.align import align
from mgface_edge.face.bundle import Bundle
from mgface_edge.face.cues import CueMeter
from mgface_edge.face.detector import Detector
from mgface_edge.face.doorway import Doorway
from mgface_edge.face.encoder import Encoder
from mgface_edge.face.quality import find_flaw
from mgface_edge.face.scene import Detection, Scene
from mgface_edge.face.spoof_networks import SpoofNetworks, has_liveness
from mgface_edge.face.tracker import Tracker
from mgface_edge.people.matcher import Matcher
from mgface_edge.people.settings import MatchingSettings
from mgface_edge.people.templates import TemplateMaker

FRAME_SIZE = (480, 640)
FRAMES_A_SECOND = 30
RUNS = 30


@dataclass(frozen=True)
class Timing:
    stage: str
    median_ms: float
    worst_ms: float


def synthetic_templates(bundle: Bundle, people: int) -> list[Template]:
    """Random vectors in the shape of a real template. They are harder for HNSW than faces, which cluster."""
    vector = TemplateMaker(bundle, Encoder(bundle)).make(bundle.mean_face())
    vectors = 2**0.5 * unit(np.random.default_rng(0).standard_normal((people, len(vector)), np.float32))
    vectors[:, 0] = abs(vector[0])
    return [Template(str(number), row) for number, row in enumerate(vectors)]


def time_stages(bundle: Bundle, people: int, settings: MatchingSettings) -> list[Timing]:
    cv2.setNumThreads(1)
    detector, encoder, image = Detector(bundle), Encoder(bundle), bundle.mean_face(*FRAME_SIZE)
    matcher = Matcher(bundle, synthetic_templates(bundle, people), settings)
    matcher.index.build_graph()
    face = detector.find_in_photo(image)[0]
    crop = align(image, face)
    bare = encoder.encode(crop)
    masked, maker = replace(bare, mask_probability=1), TemplateMaker(bundle, encoder)
    tracker, empty, clock = Tracker(detector), np.full_like(image, 128), iter(range(10 * RUNS))

    def whole_frame() -> None:
        near = detector.detect_near(image, face) or face
        find_flaw(image, near, aligned := align(image, near))
        matcher.match(encoder.encode(aligned))

    stages: dict[str, Callable[[], object]] = {
        "an empty doorway": lambda: tracker.follow(Frame(empty, next(clock) / FRAMES_A_SECOND)),
        "search the whole frame": lambda: detector.detect(image),
        "follow a face": lambda: detector.detect_near(image, face),
        "align and check": lambda: find_flaw(image, face, align(image, face)),
        "backbone and heads": lambda: encoder.encode(crop),
        "match a bare face": lambda: matcher.match(bare),
        "match a masked face": lambda: matcher.match(masked),
        "a frame with a face": whole_frame,
        "make a template": lambda: maker.make(crop),
    }
    if has_liveness(bundle):
        cues = CueMeter(SpoofNetworks(bundle), Doorway())
        for at in np.arange(0, 1, 0.2).tolist():
            cues.watch(Frame(image, at), Scene(at))
        first, later = (Detection(Frame(image, at), face, 0, 1, 1, 1) for at in (1, 2))
        cues.watch(first.frame, Scene(1, frozenset({0}), first))
        stages["liveness"] = lambda: cues.measure(later, masked=False)
    return [_time(stage, work) for stage, work in stages.items()]


def _time(stage: str, work: Callable[[], object]) -> Timing:
    work()
    times_ms = []
    for _ in range(RUNS):
        began = time.perf_counter()
        work()
        times_ms.append(1000 * (time.perf_counter() - began))
    return Timing(stage, round(statistics.median(times_ms), 2), round(max(times_ms), 2))
