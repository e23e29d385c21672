"""Reads an ONNX model into a Network."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import numpy_helper

from mgface_convert.folding import fold
from mgface_convert.network import Layer, Network, Shape, conv, output_shape
from mgface_edge.domain import Floats
from mgface_edge.errors import UserError

WITHOUT_PARAMETERS = {"Relu": "relu", "Sigmoid": "sigmoid", "GlobalAveragePool": "mean"}
# A dense layer reads the whole map itself, so flattening it first does nothing.
PASSED_THROUGH = {"Dropout", "Flatten", "Identity", "Reshape", "Squeeze"}


def read_onnx(path: Path, size: tuple[int, int], outputs: tuple[str, ...] = (), taps: tuple[str, ...] = ()) -> Network:
    """`size` is the input's height and width. `outputs` is by default the first one; `taps` are added to it."""
    try:
        graph = onnx.load(path).graph
    except (DecodeError, OSError) as error:
        raise UserError(f"{path} can't be read as ONNX ({error})", "Export or download it again.") from error
    if not graph.output:
        raise UserError(f"{path} holds no ONNX model", "Export or download it again.")
    outputs = (outputs or (graph.output[0].name,)) + taps
    if unknown := set(outputs) - {name for node in graph.node for name in node.output}:
        raise UserError(f"{path.name} has no tensor named {min(unknown)!r}", "Look the name up in a model viewer.")
    reader = _Reader(graph, (*size, 3))
    for node in _needed_nodes(graph, outputs):
        reader.read(node)
    named = tuple(reader.aliases.get(name, name) for name in outputs)
    return fold(Network(reader.input, (*size, 3), tuple(reader.layers), named))


def _needed_nodes(graph: onnx.GraphProto, outputs: tuple[str, ...]) -> list[onnx.NodeProto]:
    needed, nodes = set(outputs), []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            nodes.append(node)
    return nodes[::-1]


def _unsupported(node: onnx.NodeProto, detail: str = "") -> UserError:
    return UserError(
        f"The operator {node.op_type}{detail}, which makes {node.output[0]!r}, is not supported",
        "Export the model without it; docs/own-backbone.md lists the supported operators.",
    )


class _Reader:
    def __init__(self, graph: onnx.GraphProto, input_shape: Shape) -> None:
        self.constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        self.input = next(tensor.name for tensor in graph.input if tensor.name not in self.constants)
        self.shapes = {self.input: input_shape}
        self.aliases: dict[str, str] = {}
        self.layers: list[Layer] = []

    def read(self, node: onnx.NodeProto) -> None:
        options = {item.name: onnx.helper.get_attribute_value(item) for item in node.attribute}
        tensors = tuple(self.aliases.get(name, name) for name in node.input if name and name not in self.constants)
        constants = [self.constants[name] for name in node.input if name in self.constants]
        if not tensors:
            self.constants[node.output[0]] = _evaluate(node, constants, options)
        elif node.op_type in PASSED_THROUGH:
            if node.op_type == "Reshape" and (not constants or len(constants[0]) != 2):
                raise _unsupported(node, " to anything but a vector")
            self.aliases[node.output[0]] = tensors[0]
        else:
            layer = self._layer(node, tensors, constants, options)
            self.shapes[layer.output] = output_shape(layer, self.shapes)
            self.layers.append(layer)

    def _layer(
        self, node: onnx.NodeProto, tensors: tuple[str, ...], constants: list[Floats], options: dict[str, Any]
    ) -> Layer:
        output, (height, width, channels) = node.output[0], self.shapes[tensors[0]]

        def per_channel(op: str, *values: Any) -> Layer:
            if any(np.size(value) not in (1, channels) for value in values):
                raise _unsupported(node, " with a constant that is not one number a channel")
            return Layer(op, tensors, output, *(np.resize(value, channels).astype(np.float32) for value in values))

        match node.op_type, constants:
            case kind, [] if kind in WITHOUT_PARAMETERS:
                return Layer(WITHOUT_PARAMETERS[kind], tensors, output)
            case "Conv", [weights, *bias]:
                layer = conv(tensors[0], output, weights.transpose(0, 2, 3, 1), *bias or [np.zeros(len(weights))])
                return _sliding(node, layer, options)
            case "MaxPool", []:
                layer = Layer("max_pool", tensors, output, window=tuple(options["kernel_shape"]))
                return _sliding(node, layer, options)
            case "AveragePool", [] if tuple(options["kernel_shape"]) == (height, width):
                return Layer("mean", tensors, output)
            case (("Gemm" | "MatMul"), [matrix, *bias]) if options.get("alpha", 1) == options.get("beta", 1) == 1:
                rows = matrix if options.get("transB") else matrix.T
                weights = rows.reshape(-1, channels, height, width).transpose(0, 2, 3, 1)
                return conv(tensors[0], output, weights, *bias or [np.zeros(len(rows))])
            case "BatchNormalization", [gain, shift, mean, variance]:
                scale = gain / np.sqrt(variance + options.get("epsilon", 1e-5))
                return per_channel("affine", scale, shift - mean * scale)
            case "PRelu", [slopes]:
                return per_channel("prelu", slopes)
            case "LeakyRelu", []:
                return per_channel("prelu", options.get("alpha", 0.01))
            case (("Add" | "Mul") as kind, []):
                return Layer(kind.lower(), tensors, output)
            case "Add", [value]:
                return per_channel("affine", 1, value)
            case "Mul", [value]:
                return per_channel("affine", value, 0)
            case "Sub", [value] if node.input[1] in self.constants:
                return per_channel("affine", 1, -value)
            case "Div", [value] if node.input[1] in self.constants:
                return per_channel("affine", 1 / value, 0)
            case "Concat", [] if options["axis"] == 1:
                return Layer("concat", tensors, output)
            case "Resize", [*_, scales] if options.get("mode") == b"nearest" and list(scales) == [1, 1, 2, 2]:
                return Layer("upsample", tensors, output)
        raise _unsupported(node)


def _sliding(node: onnx.NodeProto, layer: Layer, options: dict[str, Any]) -> Layer:
    if max(options.get("dilations", [1])) > 1 or options.get("ceil_mode") or b"SAME" in options.get("auto_pad", b""):
        raise _unsupported(node, " with dilation, ceil_mode or automatic padding")
    if layer.op == "max_pool" and any(options.get("pads", ())):
        raise _unsupported(node, " with padding")
    return replace(layer, stride=tuple(options.get("strides", (1, 1))), padding=tuple(options.get("pads", (0,) * 4)))


def _evaluate(node: onnx.NodeProto, constants: list[Floats], options: dict[str, Any]) -> Floats:
    """The value of a node whose inputs are all constant."""
    match node.op_type, constants:
        case "Constant", [] if "value" in options:
            return numpy_helper.to_array(options["value"])
        case "Identity", [value]:
            return value
        case "Reshape", [value, shape]:
            return value.reshape(shape)
        case "DequantizeLinear", [steps, scale, zero] if options.get("block_size"):
            axis = options.get("axis", 1)
            block_of = np.arange(steps.shape[axis]) // options["block_size"]
            return (steps.astype(np.float32) - np.take(zero, block_of, axis)) * np.take(scale, block_of, axis)
    raise _unsupported(node)
