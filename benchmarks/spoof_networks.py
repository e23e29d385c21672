"""What the anti-spoofing networks score on stills that they never saw, in log odds that the face is live.

usage: spoof_networks.py SHARED        with converted models in $MGFACE_HOME
"""

import sys
from pathlib import Path

import cv2
import numpy as np

from mgface_edge.face.bundle import Bundle
from mgface_edge.face.detector import Detector, main_face
from mgface_edge.face.spoof_networks import SpoofNetworks
from mgface_edge.home import find_home

SETS = {
    "Georgia Tech, live": "georgia_tech/*/?[158].jpg",
    "MSU, live": "msu/*/live.jpg",
    "Real masks, live": "real_masks/masked/*",
    "MSU, print": "msu/*/print.jpg",
    "MSU, phone": "msu/*/phone.jpg",
    "MSU, tablet": "msu/*/tablet.jpg",
}


def main(shared: Path) -> None:
    bundle = Bundle.open(find_home())
    detector, networks = Detector(bundle), SpoofNetworks(bundle)
    print("least, 5th percentile, median and most")
    for name, pattern in SETS.items():
        images = [cv2.imread(str(path)) for path in sorted(shared.glob(f"data/{pattern}"))]
        if pattern.startswith("real_masks"):  # the other half was trained on, and black padding is a border
            images = [image for image in images[1::2] if np.mean(image.max(axis=2) < 8) <= 0.03]
        found = [(image, face) for image in images if (face := main_face(detector.find_in_photo(image), image))]
        for score in (networks.border_score, networks.paper_score):
            scores = [score(image, face) for image, face in found]
            spread = np.percentile(scores, [0, 5, 50, 100]).round(1)
            print(f"{name}, {score.__name__}: {spread}; {sum(one < 0 for one in scores)} of {len(scores)} below 0")


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
