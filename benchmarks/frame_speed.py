"""A frame with a face, and `identify` on a folder, side by side with OpenCV's pipeline. One thread.

usage: frame_speed.py SHARED      with a converted home in $MGFACE_HOME; prints JSON
"""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import cv2

from mgface_edge.app.bench import synthetic_templates
from mgface_edge.domain import Frame
from mgface_edge.face.align import align
from mgface_edge.face.bundle import Bundle
from mgface_edge.face.cues import CueMeter
from mgface_edge.face.detector import Detector
from mgface_edge.face.doorway import Doorway
from mgface_edge.face.encoder import Encoder
from mgface_edge.face.quality import find_flaw
from mgface_edge.face.scene import Scene
from mgface_edge.face.spoof_networks import SpoofNetworks
from mgface_edge.face.tracker import Tracker
from mgface_edge.home import find_home
from mgface_edge.people.matcher import Matcher
from mgface_edge.people.settings import MatchingSettings

COMMAND = Path(sys.executable).with_name("mgface-edge")
PEER_IDENTIFY = """
import sys; from pathlib import Path; sys.path.insert(0, sys.argv[1]); import opencv_peer
vectors = opencv_peer.Peer().embed_folder(Path(sys.argv[2]))[1]; (vectors @ vectors[:200].T).argmax(1)
"""


def time_clip(bundle: Bundle, matcher: Matcher, clip: Path, times: dict[str, list[float]]) -> None:
    """Every frame is encoded and matched here; the daemon stops that once it has decided."""
    detector, encoder, cues = Detector(bundle), Encoder(bundle), CueMeter(SpoofNetworks(bundle), Doorway())
    room = cv2.imread(str(clip.parent.parent / "doorway" / f"{clip.stem}.jpg"))
    for tenth in range(-10, 0):
        cues.watch(Frame(room, tenth / 10), Scene(tenth / 10))
    tracker, capture, number = Tracker(detector), cv2.VideoCapture(str(clip)), 0
    while (image := capture.read()[1]) is not None:
        number += 1
        marks = [time.thread_time()]
        if (seen := tracker.follow(Frame(image, number / 30)).nearest) is None:
            continue
        marks.append(time.thread_time())
        crop = align(image, seen.face)
        find_flaw(image, seen.face, crop)
        marks.append(time.thread_time())
        features = encoder.encode(crop)
        marks.append(time.thread_time())
        matcher.match(features)
        marks.append(time.thread_time())
        cues.watch(seen.frame, Scene(seen.at, frozenset({seen.track}), seen))
        cues.measure(seen, features.masked)
        marks.append(time.thread_time())
        detector.detect_near(image, detector.detect(image)[0]) if number % 6 == 0 else None
        if number % 6 == 0:
            times["frame searched whole"].append(time.thread_time() - marks[5] + marks[4] - marks[1])
        stages = ("detect and track", "align and check", "backbone", "match", "liveness")
        for stage, start, end in zip(stages, marks, marks[1:], strict=False):
            times[stage].append(end - start)
        times["frame"].append(marks[4] - marks[0])
        times["frame with anti-spoofing"].append(marks[5] - marks[0])


def cpu_seconds(*command: object, env: dict[str, str] | None = None) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([str(part) for part in command], env=env, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return round(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, 2)


def time_identify(shared: Path) -> dict[str, dict[str, float]]:
    people, figures = sorted((shared / "data/lfw_test").iterdir()), {}
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        shutil.copytree(find_home() / "models", work / "home/models")
        env = os.environ | {"MGFACE_HOME": str(work / "home")}
        for count in (200, 20, 1000):
            for person in people[-count:]:
                (work / str(count) / person.name).mkdir(parents=True)
                shutil.copy(min(person.iterdir()), work / str(count) / person.name)
            if count == 200:
                cpu_seconds(COMMAND, "enroll", work / "200", env=env)
            ours = cpu_seconds(COMMAND, "identify", "--json", work / str(count), env=env)
            peer = cpu_seconds(sys.executable, "-c", PEER_IDENTIFY, shared / "tools", work / str(count))
            figures[f"{count} photos"] = {"cpu_s": ours, "peer_cpu_s": peer, "ratio": round(peer / ours, 2)}
    return figures


def main(shared: Path) -> None:
    sys.path.insert(0, str(shared / "tools"))
    import opencv_peer

    cv2.setNumThreads(1)
    bundle = Bundle.open(find_home())
    matcher = Matcher(bundle, synthetic_templates(bundle, 1000), MatchingSettings())
    times: dict[str, list[float]] = defaultdict(list)
    runs = []
    for clip in sorted((shared / "data/nuaa/live").iterdir())[::3]:
        runs.append(opencv_peer.speed(clip))
        time_clip(bundle, matcher, clip, times)
    peer = {stage: statistics.median(run[stage] for run in runs) for stage in runs[0]}
    ours = {stage: round(1000 * statistics.median(values), 2) for stage, values in times.items()}
    for stage in ("frame", "frame with anti-spoofing"):
        ours[f"{stage}, mean"] = round(1000 * statistics.mean(times[stage]), 2)
    ratios = {stage: round(peer["face_frame_ms"] / ms, 2) for stage, ms in ours.items() if stage.startswith("frame")}
    ratios["backbone"] = round(peer["embed_ms"] / ours["backbone"], 2)
    print(json.dumps({"ms": ours, "peer": peer, "ratio": ratios, "identify": time_identify(shared)}, indent=1))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve()) if len(sys.argv) == 2 else sys.exit(__doc__)
