"""Prepares a network for int8: measures its activations, and evens out their channels."""

from collections.abc import Iterable

import numpy as np

from mgface_convert.folding import scale_inputs, scale_outputs
from mgface_convert.lowering import Ranges, lower
from mgface_convert.network import Layer, Network
from mgface_edge.domain import Floats, Image
from mgface_edge.face.runtime import Model

# A range covers the extremes of this share of the pictures. Clipping the rest leaves finer steps for all.
PICTURES_COVERED = 0.99


def measure_ranges(network: Network, pictures: Iterable[Image]) -> dict[str, Floats]:
    names = [layer.output for layer in network.layers]
    model = Model(lower(network.ending_in(names)))
    extremes: dict[str, list[Floats]] = {name: [] for name in names}
    for picture in pictures:
        for name, values in zip(names, model.run(picture), strict=True):
            extremes[name].append(np.stack([-values.min((0, 1, 2)), values.max((0, 1, 2))]))
    ranges = {network.input: np.array([[0] * 3, [255] * 3], np.float32)}
    for name, seen in extremes.items():
        # A pooled tensor has one value a picture, so each of its extremes counts.
        share = PICTURES_COVERED if network.shapes()[name][1] > 1 else 1
        ranges[name] = (np.quantile(seen, share, axis=0) * [[-1], [1]]).astype(np.float32)
    return ranges


def quantise(network: Network, ranges: Ranges, all_int8: bool = False) -> bytes:
    ranges = dict(ranges)
    for name in [layer.output for layer in network.layers if layer.op == "prelu"]:
        network = _even_out(network, name, ranges)
    for layer in network.layers:
        if layer.op == "sigmoid":
            ranges[layer.inputs[0]] = np.array([-8, 8])
    return lower(network, ranges, all_int8)


def _even_out(network: Network, name: str, ranges: dict[str, Floats]) -> Network:
    """Scale each channel of a PReLU and undo it in the next conv, which is exact in float.

    All channels of a tensor share one int8 grid, so a faint one would get few steps.
    """
    prelu = network.producer(name)
    before = network.producer(prelu.inputs[0]) if prelu else None
    between, readers = _conv_readers(network, name)
    if not (prelu and before and readers) or before.op != "conv" or len(network.consumers(before.output)) > 1:
        return network
    reach = abs(ranges[before.output]).max(0)
    gain = reach.max() / np.maximum(reach, reach.max() / 32)
    if any(reader.weights.shape[3] > 1 for reader in readers):
        gain = np.sqrt(gain)  # The next conv's weights share a grid too, so meet them halfway.
    for tensor in (before.output, name, *between):
        ranges[tensor] = ranges[tensor] * np.resize(gain, ranges[tensor].shape[1])
    shapes = network.shapes()
    undone = [scale_inputs(reader, np.resize(1 / gain, shapes[reader.inputs[0]][2])) for reader in readers]
    return network.replacing([scale_outputs(before, gain), *undone])


def _conv_readers(network: Network, name: str) -> tuple[list[str], list[Layer]]:
    """The tensors on the way from `name` to the convs that read it, and those; no convs if anything else reads it."""
    between, readers, waiting = [], [], [name]
    while waiting:
        tensor = waiting.pop()
        for layer in network.consumers(tensor):
            if layer.op in ("flatten", "row_mean", "mean"):
                between.append(layer.output)
                waiting.append(layer.output)
            else:
                readers.append(layer)
    exposed = {name, *between}.intersection(network.outputs)
    return between, [] if exposed or any(layer.op != "conv" for layer in readers) else readers
