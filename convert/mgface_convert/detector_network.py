"""YuNet, cut before its reshapes so that one file serves every picture size."""

from pathlib import Path

from mgface_convert.network import Layer, Network
from mgface_convert.onnx_reader import read_onnx

# For strides 8, 16 and 32, the convs that give class, objectness, box and landmarks.
HEADS = {8: ("258", "270", "264", "276"), 16: ("260", "272", "266", "278"), 32: ("262", "274", "268", "280")}


def read_detector(path: Path) -> Network:
    """Each output is a grid of 16 channels: two probabilities, the box and the five landmarks."""
    network = read_onnx(path, (128, 128), tuple(name for names in HEADS.values() for name in names))
    added = []
    for stride, (kind, presence, box, landmarks) in HEADS.items():
        added += [
            Layer("concat", (kind, presence), f"logits_{stride}"),
            Layer("sigmoid", (f"logits_{stride}",), f"scores_{stride}"),
            Layer("concat", (f"scores_{stride}", box, landmarks), f"cells_{stride}"),
        ]
    return network.ending_in([f"cells_{stride}" for stride in HEADS], added)
