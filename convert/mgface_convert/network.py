"""A neural network as a plain list of layers: what ONNX is read into, and TFLite written from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from mgface_edge.domain import Floats

Shape = tuple[int, int, int]
"""Height, width, channels. A vector is (1, 1, length)."""


@dataclass(frozen=True, eq=False)
class Layer:
    """`weights` is (out, height, width, in per group) for a conv, and one number a channel for affine and prelu."""

    op: str
    inputs: tuple[str, ...]
    output: str
    weights: Floats = field(default_factory=lambda: np.zeros(0, np.float32))
    bias: Floats = field(default_factory=lambda: np.zeros(0, np.float32))
    window: tuple[int, int] = (1, 1)
    stride: tuple[int, int] = (1, 1)
    padding: tuple[int, int, int, int] = (0, 0, 0, 0)
    """Top, left, bottom, right."""
    relu: bool = False


def conv(source: str, output: str, weights: Floats, bias: Floats) -> Layer:
    """An unpadded convolution. With a window as large as its input it is a dense layer."""
    window = (weights.shape[1], weights.shape[2])
    return Layer("conv", (source,), output, weights.astype(np.float32), bias.astype(np.float32), window)


def same_padding(layer: Layer, shape: Shape) -> tuple[int, int, int, int]:
    """What TFLite calls SAME: enough for ceil(size / stride) windows, with any odd cell at the end."""
    rows, columns = (
        max(window - (size % stride or stride), 0)
        for size, window, stride in zip(shape[:2], layer.window, layer.stride, strict=True)
    )
    return rows // 2, columns // 2, rows - rows // 2, columns - columns // 2


def output_shape(layer: Layer, shapes: Mapping[str, Shape]) -> Shape:
    height, width, channels = shapes[layer.inputs[0]]
    top, left, bottom, right = layer.padding
    match layer.op:
        case "conv" | "max_pool" | "average_pool" | "pad":
            rows = (height + top + bottom - layer.window[0]) // layer.stride[0] + 1
            columns = (width + left + right - layer.window[1]) // layer.stride[1] + 1
            return rows, columns, len(layer.weights) or channels
        case "mean":
            return 1, 1, channels
        case "row_mean":
            return height, 1, channels
        case "flatten":
            return 1, 1, height * width * channels
        case "upsample":
            return 2 * height, 2 * width, channels
        case "concat":
            return height, width, sum(shapes[name][2] for name in layer.inputs)
    return max(shapes[name] for name in layer.inputs)


@dataclass(frozen=True, eq=False)
class Network:
    input: str
    input_shape: Shape
    layers: tuple[Layer, ...]
    outputs: tuple[str, ...]

    def shapes(self) -> dict[str, Shape]:
        shapes = {self.input: self.input_shape}
        for layer in self.layers:
            shapes[layer.output] = output_shape(layer, shapes)
        return shapes

    def producer(self, name: str) -> Layer | None:
        return next((layer for layer in self.layers if layer.output == name), None)

    def consumers(self, name: str) -> list[Layer]:
        return [layer for layer in self.layers if name in layer.inputs]

    def replacing(self, layers: Iterable[Layer]) -> "Network":
        """Put each layer in the place of the one with the same output."""
        changed = {layer.output: layer for layer in layers}
        return replace(self, layers=tuple(changed.get(layer.output, layer) for layer in self.layers))

    def ending_in(self, outputs: Iterable[str], added: Iterable[Layer] = ()) -> "Network":
        """Append layers, name the outputs, and drop every layer that they don't need."""
        outputs = tuple(outputs)
        needed, kept = set(outputs), []
        for layer in reversed((*self.layers, *added)):
            if layer.output in needed:
                needed.update(layer.inputs)
                kept.append(layer)
        return replace(self, layers=tuple(reversed(kept)), outputs=outputs)
