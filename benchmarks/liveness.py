"""Liveness frame by frame, on the part of the data that set its thresholds and on the rest.

usage: liveness.py SHARED        with converted models in $MGFACE_HOME
"""

import sys
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from nuaa import TUNING_PEOPLE, clips, masked

from mgface_edge.home import find_home
from mgface_edge.vision.bundle import Bundle
from mgface_edge.vision.detector import Detector, main_face
from mgface_edge.vision.liveness import Liveness
from support.cameras import read_video


def without_border(photo):
    """Most of real_masks are tight crops on black, which is what a face on a phone looks like."""
    lit = photo.max(axis=2) > 16
    rows, columns = (np.flatnonzero(lit.mean(axis=axis) > 0.05) for axis in (1, 0))
    return photo[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]


def pictures(shared, detector):
    """Yields what it is, whether it is masked, whether it was tuned on, and a picture."""
    for kind in ("live", "print"):
        for person, clip in clips(shared, kind):
            frames = read_video(clip)[::2]
            yield from ((f"NUAA {kind}", False, person in TUNING_PEOPLE, frame) for frame in frames)
            for frame in masked(frames, shared, detector, clip.name):
                yield f"NUAA {kind}, mask overlaid", True, person in TUNING_PEOPLE, frame
    for kind in ("masked", "bare"):
        for number, photo in enumerate(sorted((shared / "data/real_masks" / kind).glob("*.jpg"))):
            whole = cv2.imread(str(photo))
            inner = without_border(whole)
            shape = "no border" if inner.shape == whole.shape else "border cut off"
            yield f"real_masks {kind}, {shape}", kind == "masked", number % 2 == 0, inner
            yield f"real_masks {kind}, all, as given", kind == "masked", number % 2 == 0, whole
    for photo in sorted((shared / "data/spoof_samples").glob("*.jpg")):
        yield f"spoof_samples {photo.stem}", False, False, cv2.imread(str(photo))


def main(shared: Path) -> None:
    bundle = Bundle.open(find_home())
    detector, liveness = Detector(bundle), Liveness(bundle)
    scores = defaultdict(list)
    for name, is_masked, tuned, picture in pictures(shared, detector):
        if face := main_face(detector.find_in_photo(picture), picture):
            scores[not tuned, name].append(liveness.score(picture, face, is_masked))
    print(f"{'':48}faces  pass as live   score: least, 5%, median, 95%, most")
    for (held_out, name), values in sorted(scores.items()):
        passed = np.mean(np.array(values) >= 0)
        spread = "".join(f"{value:7.1f}" for value in np.percentile(values, [0, 5, 50, 95, 100]))
        print(f"{'held out' if held_out else 'tuning':10}{name:36}{len(values):7}{passed:12.1%}  {spread}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
