"""Exact rewrites that leave a network with fewer layers."""

from dataclasses import replace

import numpy as np

from mgface_convert.network import Layer, Network
from mgface_edge.domain import Floats


def fold(network: Network) -> Network:
    """Merge each affine and ReLU into a neighbour, wherever that changes no result."""
    for name in [layer.output for layer in network.layers]:
        layer = network.producer(name)
        assert layer is not None
        earlier = network.producer(layer.inputs[0])
        if earlier is None or (merged := _merge(earlier, layer)) is None:
            continue
        only_reader = len(network.consumers(earlier.output)) == 1 and earlier.output not in network.outputs
        if only_reader or earlier.op == "affine":
            network = network.replacing([replace(merged, inputs=earlier.inputs, output=name)])
            network = network.ending_in(network.outputs) if only_reader else network
    return network.ending_in(network.outputs)


def _merge(first: Layer, second: Layer) -> Layer | None:
    if first.relu:
        return None
    match first.op, second.op:
        case (("conv" | "affine"), "affine"):
            return replace(scale_outputs(first, second.weights), bias=first.bias * second.weights + second.bias)
        case (("conv" | "add"), "relu"):
            return replace(first, relu=True)
        case "affine", "conv" if not any(second.padding) and second.weights.shape[3] == len(first.bias):
            return replace(
                scale_inputs(second, first.weights), bias=second.bias + second.weights.sum((1, 2)) @ first.bias
            )
    return None


def scale_outputs(layer: Layer, factors: Floats) -> Layer:
    """A conv or an affine whose output channels are multiplied by `factors`."""
    return replace(layer, weights=(layer.weights.T * factors).T, bias=layer.bias * factors)


def scale_inputs(layer: Layer, factors: Floats) -> Layer:
    """A conv that acts as if its input channels had been multiplied by `factors`."""
    by_group = factors.reshape(-1, 1, 1, layer.weights.shape[3])
    return replace(layer, weights=layer.weights * np.repeat(by_group, len(layer.weights) // len(by_group), axis=0))


def taking_bgr(network: Network, rgb: bool, mean: float = 0, deviation: float = 1) -> Network:
    """Take BGR of 0-255, as OpenCV gives it, where the model wants (pixel - mean) / deviation."""
    gain, shift = (np.full(3, value, np.float32) for value in (1 / deviation, -mean / deviation))
    scaling = Layer("affine", ("bgr",), network.input, gain, shift)
    network = fold(replace(network, input="bgr", layers=(scaling, *network.layers)))
    if not rgb:
        return network
    turned, pixels = [], {"bgr"}
    for layer in network.layers:
        if pixels.intersection(layer.inputs):
            bias = layer.bias[::-1] if layer.op == "affine" else layer.bias
            turned.append(replace(layer, weights=layer.weights[..., ::-1], bias=bias))
            pixels |= {layer.output} if layer.op in ("affine", "pad") else set()
    return network.replacing(turned)
