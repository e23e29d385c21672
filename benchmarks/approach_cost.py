"""The mean CPU time of a frame over an approach, with all of anti-spoofing, beside OpenCV's pipeline with none.

usage: approach_cost.py SHARED        with converted models in $MGFACE_HOME

Each NUAA take is played at 30 frames a second with no repeats, so an approach lasts 1.3 s.
"""

import os
import sys
import time
from pathlib import Path
from statistics import fmean, median

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import cv2

from mgface_edge.credentials import FaceCredential, FaceRequest
from mgface_edge.domain import Frame
from mgface_edge.face.analyzer import FaceAnalyzer
from mgface_edge.face.approach_settings import IntentSettings, LivenessSettings
from mgface_edge.face.authenticator import FaceAuthenticator
from mgface_edge.face.bundle import Bundle
from mgface_edge.face.spoof_test import Everyone, pictures_of
from mgface_edge.home import find_home


def frame_times(bundle: Bundle, clip: Path) -> tuple[list[float], int]:
    """Each frame's CPU time in ms, and how many frames came up to the decision."""
    analyzer, now, times, decided = FaceAnalyzer(bundle, IntentSettings(), LivenessSettings()), 0.0, [], 0
    analyzer.warm_up(480, 640)
    analyzer.cues.doorway.trust(cv2.imread(str(clip.parent.parent / "doorway" / f"{clip.stem}.jpg")), [])
    door = FaceAuthenticator(analyzer, Everyone(), 1, lambda: now)
    for _, image in pictures_of(clip):
        now, began = now + 1 / 30, time.thread_time()
        events = list(door.process(Frame(image, now), FaceRequest()))
        times.append(1000 * (time.thread_time() - began))
        decided = decided or len(times) * any(isinstance(event, FaceCredential) for event in events)
    return times, decided or len(times)


def main(shared: Path) -> None:
    sys.path.insert(0, str(shared / "tools"))
    import opencv_peer

    cv2.setNumThreads(1)
    bundle, peer, whole, undecided = Bundle.open(find_home()), [], [], []
    for clip in sorted((shared / "data/nuaa/live").iterdir())[::3]:
        peer.append(opencv_peer.speed(clip)["face_frame_ms"])
        times, decided = frame_times(bundle, clip)
        whole, undecided = whole + times, undecided + times[:decided]
    for name, ms in (("The peer", median(peer)), ("An approach", fmean(whole)), ("Until decided", fmean(undecided))):
        print(f"{name}: {ms:.1f} ms a frame, {median(peer) / ms:.1f}x")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve()) if len(sys.argv) == 2 else sys.exit(__doc__)
