"""Writes a Network as a TFLite model, in float or in int8."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from ai_edge_litert.schema_py_generated import Padding

from mgface_convert.flatbuffer import Flatbuffer
from mgface_convert.network import Layer, Network, Shape, output_shape, same_padding
from mgface_edge.domain import Floats

Ranges = Mapping[str, Floats]
"""For each tensor, its lowest and highest value in each channel: (2, channels)."""
Grid = tuple[float, int]
"""An int8 tensor's scale and zero point."""

PIXEL_GRID = (1.0, -128)
SIGMOID_GRID = (1 / 256, -128)
# Between two float layers, a conv that reads so few channels costs less than converting to int8 and back.
LIGHT_CONV_INPUTS = 32
KEEP_THEIR_GRID = {"flatten", "max_pool", "average_pool", "pad"}
ACTIVATIONS = {"relu": "RELU", "relu6": "RELU6", "hard_swish": "HARD_SWISH", "sigmoid": "LOGISTIC"}


def lower(network: Network, ranges: Ranges | None = None, all_int8: bool = False) -> bytes:
    """With `ranges`, the model is int8. Its ends, PReLUs and light convs stay float, unless `all_int8`."""
    return _Lowering(network, ranges, all_int8).write()


def _grid(values: Floats) -> Grid:
    low, high = min(float(values.min()), 0), max(float(values.max()), 0)
    scale = max(high - low, 1e-6) / 255
    return scale, round(-128 - low / scale)


class _Lowering:
    def __init__(self, network: Network, ranges: Ranges | None, all_int8: bool) -> None:
        self.network, self.ranges, self.all_int8, self.shapes = network, ranges, all_int8, network.shapes()
        self.file = Flatbuffer()
        self.tensors: dict[str, int] = {}
        self.converted: dict[tuple[str, Grid | None], int] = {}
        self.grids: dict[int, Grid | None] = {}

    def write(self) -> bytes:
        name = self.network.input
        start = self.tensors[name] = self._tensor(name, self.shapes[name], PIXEL_GRID if self.all_int8 else None)
        for layer in self.network.layers:
            self.tensors[layer.output] = self._layer(layer)
        ends = [self.tensors[name] if self.all_int8 else self._on_grid(name, None) for name in self.network.outputs]
        return self.file.finish([start], ends)

    def _tensor(self, name: str, shape: Shape, grid: Grid | None) -> int:
        index = self.file.tensor(name, (1, *shape), "int8" if grid else "float32", *grid or ())
        self.grids[index] = grid
        return index

    def _on_grid(self, name: str, grid: Grid | None) -> int:
        source = self.tensors[name]
        if self.grids[source] == grid:
            return source
        if (name, grid) not in self.converted:
            kind = "QUANTIZE" if grid else "DEQUANTIZE"
            output = self._tensor(f"{name}/{kind.lower()}", self.shapes[name], grid)
            self.converted[name, grid] = self.file.operator(kind, [source], output)
        return self.converted[name, grid]

    def _per_channel(self, values: Floats, quantised: bool) -> int:
        return self._constant(values[:1] if np.ptp(values) == 0 else values, quantised)

    def _constant(self, values: Floats, quantised: bool) -> int:
        if not quantised:
            return self.file.constant(values.astype(np.float32))
        scale, zero = _grid(values)
        return self.file.constant(np.clip(np.round(values / scale) + zero, -128, 127).astype(np.int8), scale, zero)

    def _stays_float(self, layer: Layer) -> bool:
        if layer.op == "conv":
            light = layer.weights.shape[3] <= LIGHT_CONV_INPUTS and self.grids[self.tensors[layer.inputs[0]]] is None
            return light and [reader.op for reader in self.network.consumers(layer.output)] == ["prelu"]
        # Scaling the pixels is exact only in float. XNNPACK has no int8 PReLU, and its float one, conversions
        # included, beats the exact int8 form x + ReLU((slope - 1) x): 2.5 ms against 3.2 for SFace.
        return layer.op == "prelu" or (layer.op == "affine" and layer.inputs == (self.network.input,))

    def _layer(self, layer: Layer) -> int:
        ranges = self.ranges if self.all_int8 or not self._stays_float(layer) else None
        grid = _grid(ranges[layer.output]) if ranges else None
        inputs = []
        for name in layer.inputs:
            wanted = (self.grids[self.tensors[name]] or _grid(ranges[name])) if ranges else None
            inputs.append(self._on_grid(name, grid if layer.op == "concat" else wanted))
        if ranges and layer.op == "sigmoid":
            grid = SIGMOID_GRID
        elif layer.op in KEEP_THEIR_GRID:
            grid = self.grids[inputs[0]]
        output = self._tensor(layer.output, self.shapes[layer.output], grid)
        self._operators(layer, inputs, output, ranges)
        return output

    def _operators(self, layer: Layer, inputs: list[int], output: int, ranges: Ranges | None) -> None:
        file, shape = self.file, self.shapes[layer.inputs[0]]
        match layer.op:
            case "conv":
                self._conv(layer, inputs[0], output)
            case "prelu":
                file.operator("PRELU", [*inputs, self._constant(layer.weights.reshape(1, 1, -1), bool(ranges))], output)
            case "affine":
                grid = _grid(ranges[layer.inputs[0]] * layer.weights) if ranges else None
                scaled = self._tensor(f"{layer.output}/scaled", shape, grid)
                file.operator("MUL", [*inputs, self._per_channel(layer.weights, bool(ranges))], scaled)
                file.operator("ADD", [scaled, self._per_channel(layer.bias, bool(ranges))], output)
            case "add" | "mul":
                file.operator(layer.op.upper(), inputs, output, fusedActivationFunction=int(layer.relu))
            case activation if activation in ACTIVATIONS:
                file.operator(ACTIVATIONS[activation], inputs, output)
            case "pad":
                self._pad(layer, inputs[0], output)
            case "max_pool" | "average_pool":
                same = any(layer.padding) and layer.padding == same_padding(layer, shape)
                source, options = self._window(layer, inputs[0], same)
                window = {"filterHeight": layer.window[0], "filterWidth": layer.window[1]}
                file.operator(f"{layer.op.upper()}_2D", [source], output, **window, **options)
            case "mean" | "row_mean":
                axes = np.array([1, 2] if layer.op == "mean" else [2], np.int32)
                file.operator("MEAN", [*inputs, file.constant(axes)], output, keepDims=True)
            case "flatten":
                file.operator(
                    "RESHAPE", [*inputs, file.constant(np.array([1, 1, 1, np.prod(shape)], np.int32))], output
                )
            case "concat":
                file.operator("CONCATENATION", inputs, output, axis=3)
            case "upsample":
                # Unlike a resize, this names no size, so one file serves every input size.
                copies = self._tensor(f"{layer.output}/copies", (*shape[:2], 4 * shape[2]), self.grids[inputs[0]])
                file.operator("CONCATENATION", inputs * 4, copies, axis=3)
                file.operator("DEPTH_TO_SPACE", [copies], output, blockSize=2)

    def _pad(self, layer: Layer, source: int, output: int) -> int:
        top, left, bottom, right = layer.padding
        margins = self.file.constant(np.array([[0, 0], [top, bottom], [left, right], [0, 0]], np.int32))
        if layer.op != "max_pool":
            return self.file.operator("PAD", [source, margins], output)
        grid = self.grids[source]
        lowest = np.array([-128], np.int8) if grid else np.array([np.finfo(np.float32).min])
        return self.file.operator("PADV2", [source, margins, self.file.constant(lowest, *grid or ())], output)

    def _window(self, layer: Layer, source: int, same: bool) -> tuple[int, dict[str, Any]]:
        """The tensor for a window to slide over, and its options. Unless it is TFLite's `same`, padding comes first."""
        if any(layer.padding) and not same:
            shape = output_shape(Layer("pad", layer.inputs, "", padding=layer.padding), self.shapes)
            source = self._pad(layer, source, self._tensor(f"{layer.output}/padded", shape, self.grids[source]))
        strides = {"strideH": layer.stride[0], "strideW": layer.stride[1]}
        return source, {"padding": Padding.SAME if same else Padding.VALID, **strides}

    def _conv(self, layer: Layer, source: int, output: int) -> None:
        shape, grid = self.shapes[layer.inputs[0]], self.grids[source]
        # With a stride, SAME depends on the picture's size, and the detector's file serves every size.
        same = layer.stride == (1, 1) and layer.padding == same_padding(layer, shape)
        source, options = self._window(layer, source, same)
        weights, bias, scale, bias_scale = layer.weights, layer.bias, None, None
        if grid:
            # The floor keeps the bias of a channel with next to no weights inside 32 bits.
            scale = np.maximum(abs(weights).max((1, 2, 3)) / 127, abs(bias) / grid[0] / 2**30 + 1e-12)
            weights = np.round(weights.T / scale).T.astype(np.int8)
            bias_scale = scale * grid[0]
            bias = np.round(bias / bias_scale).astype(np.int32)
        kind, axis = "CONV_2D", 0
        if weights.shape[3] == 1 and len(weights) == shape[2]:
            kind, axis, weights, options["depthMultiplier"] = "DEPTHWISE_CONV_2D", 3, weights.transpose(3, 1, 2, 0), 1
        constants = [self.file.constant(weights, scale, axis=axis), self.file.constant(bias, bias_scale)]
        self.file.operator(kind, [source, *constants], output, fusedActivationFunction=int(layer.relu), **options)
