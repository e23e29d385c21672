"""Liveness from every start of every clip, on the part of the data that set its thresholds and on the rest.

usage: liveness.py SHARED        with converted models in $MGFACE_HOME
"""

import sys
from collections import defaultdict
from itertools import chain, cycle, islice
from pathlib import Path

import cv2
import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from mgface_edge.access.judge import looks_live
from nuaa import TUNING_PEOPLE, clips, masked

from mgface_edge.face.approach import LOOKS_FOR_A_JUDGEMENT
from mgface_edge.face.bundle import Bundle
from mgface_edge.face.detector import Detector, main_face
from mgface_edge.face.liveness import Liveness
from mgface_edge.home import find_home
from support.cameras import read_video

ATTEMPT_FRAMES = 33  # the first three, then ten a second for 3 s


def without_border(photo):
    """Most of real_masks are tight crops on black, which is what a face on a phone looks like."""
    lit = photo.max(axis=2) > 16
    rows, columns = (np.flatnonzero(lit.mean(axis=axis) > 0.05) for axis in (1, 0))
    return photo[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]


def videos(shared, detector):
    """Yields what it is, whether it is masked, whether it was tuned on, and its frames."""
    for kind in ("live", "print"):
        for person, clip in clips(shared, kind):
            frames, tuned = read_video(clip), person in TUNING_PEOPLE
            yield f"NUAA {kind}", False, tuned, frames
            for name in (clip.name, clip.stem):
                yield f"NUAA {kind}, mask overlaid", True, tuned, masked(frames, shared, detector, name)


def photos(shared, detector):
    """Likewise, each as a video of one frame."""
    for kind in ("masked", "bare"):
        for number, photo in enumerate(sorted((shared / "data/real_masks" / kind).glob("*.jpg"))):
            whole = cv2.imread(str(photo))
            inner = without_border(whole)
            shape = "no border" if inner.shape == whole.shape else "border cut off"
            yield f"real_masks {kind}, {shape}", kind == "masked", number % 2 == 0, [inner]
            yield f"real_masks {kind}, all, as given", kind == "masked", number % 2 == 0, [whole]
    for photo in sorted((shared / "data/spoof_samples").glob("*.jpg")):
        picture = cv2.imread(str(photo))
        yield f"spoof_samples {photo.stem}", False, False, [picture]
        for name in "abcdef":
            yield f"spoof_samples {photo.stem}, mask overlaid", True, False, masked([picture], shared, detector, name)


def frames_to_pass(scores, start):
    """The door's verdict on an attempt that begins there, with the clip going round. None for a refusal."""
    run = list(islice(cycle(scores), start, start + ATTEMPT_FRAMES))
    lengths = range(LOOKS_FOR_A_JUDGEMENT, ATTEMPT_FRAMES + 1)
    return next((length for length in lengths if looks_live(run[:length])), None)


def measure(shared):
    bundle = Bundle.open(find_home())
    detector, liveness = Detector(bundle), Liveness(bundle)
    runs = defaultdict(list)
    for name, is_masked, tuned, frames in chain(videos(shared, detector), photos(shared, detector)):
        faces = [(frame, main_face(detector.find_in_photo(frame), frame)) for frame in frames]
        runs[not tuned, name].append([liveness.score(frame, face, is_masked) for frame, face in faces if face])
    return runs


def report(runs):
    print(f"{'':48}starts  pass   at once  clips that ever pass   frame scores: least, 5%, median, 95%, most")
    for (held_out, name), own in sorted(runs.items()):
        own = list(filter(None, own))
        verdicts = [[frames_to_pass(scores, start) for start in range(len(scores))] for scores in own]
        starts = list(chain.from_iterable(verdicts))
        passed, at_once = sum(map(bool, starts)), starts.count(LOOKS_FOR_A_JUDGEMENT)
        spread = "".join(f"{value:7.1f}" for value in np.percentile(np.concatenate(own), [0, 5, 50, 95, 100]))
        print(
            f"{'held out' if held_out else 'tuning':10}{name:38}{len(starts):6}{passed / len(starts):7.1%}"
            f"{at_once / len(starts):9.1%}{sum(map(any, verdicts)):14} of {len(own):<4}{spread}"
        )


if __name__ == "__main__":
    report(measure(Path(sys.argv[1])))
