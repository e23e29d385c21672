"""Reads an ONNX model into a Network."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from mgface_convert.folding import fold
from mgface_convert.network import Layer, Network, Shape, conv, output_shape, same_padding
from mgface_convert.onnx_graph import before_normalising, load_model, needed_nodes, picture_input
from mgface_edge.domain import Floats
from mgface_edge.errors import UserError

WITHOUT_PARAMETERS = {"Relu": "relu", "Sigmoid": "sigmoid", "HardSwish": "hard_swish", "GlobalAveragePool": "mean"}
RESHAPING = {"Flatten", "Reshape", "Squeeze", "Unsqueeze"}


def read_onnx(path: Path, size: tuple[int, int], outputs: tuple[str, ...] = (), taps: tuple[str, ...] = ()) -> Network:
    """`size` is the input's height and width. `outputs` is by default the first one; `taps` are added to it."""
    model = load_model(path)
    graph = model.graph
    outputs = (outputs or (before_normalising(graph, graph.output[0].name),)) + taps
    if unknown := set(outputs) - {name for node in graph.node for name in node.output}:
        raise UserError(f"{path.name} has no tensor named {min(unknown)!r}", "Look the name up in a model viewer.")
    reader = _Reader(model, (*size, 3))
    for node in needed_nodes(graph, outputs):
        try:
            reader.read(node)
        except (ValueError, KeyError, TypeError, IndexError) as error:
            raise UserError(
                f"The {node.op_type} that makes {node.output[0]!r} does not fit its input ({error})",
                f"Check that the model takes pictures of {size[1]}x{size[0]}, and that ONNX Runtime runs it.",
            ) from error
    if constant := set(outputs).intersection(reader.constants):
        raise UserError(f"{min(constant)!r} does not depend on the picture", "Name a feature map.")
    named = tuple(reader.aliases.get(name, name) for name in outputs)
    return fold(Network(reader.input, (*size, 3), tuple(reader.layers), named))


def _unsupported(node: onnx.NodeProto, detail: str = "") -> UserError:
    return UserError(
        f"The operator {node.op_type}{detail}, which makes {node.output[0]!r}, is not supported",
        "Export the model without it; docs/reference/models.md lists the supported operators.",
    )


class _Reader:
    def __init__(self, model: onnx.ModelProto, input_shape: Shape) -> None:
        self.opsets = {opset.domain: opset.version for opset in model.opset_import}
        self.constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
        self.input = picture_input(model.graph)[0]
        self.shapes = {self.input: input_shape}
        self.onnx_shapes: dict[str, tuple[int, ...]] = {self.input: (1, 3, *input_shape[:2])}
        self.aliases: dict[str, str] = {}
        self.layers: list[Layer] = []

    def read(self, node: onnx.NodeProto) -> None:
        if node.domain not in ("", "ai.onnx"):
            raise _unsupported(node, f" of {node.domain}")
        output, kind = node.output[0], node.op_type
        options = {item.name: onnx.helper.get_attribute_value(item) for item in node.attribute}
        sources = [name for name in node.input if name and name not in self.constants]
        tensors = tuple(self.aliases.get(name, name) for name in sources)
        if not tensors or kind == "Shape":
            self.constants[output] = self._evaluate(node)
        elif kind in ("Dropout", "Identity") or (kind == "Cast" and options["to"] == onnx.TensorProto.FLOAT):
            self.aliases[output], self.onnx_shapes[output] = tensors[0], self.onnx_shapes[sources[0]]
        elif kind in RESHAPING:
            # A dense layer reads the whole map itself, so making it a vector first does nothing.
            shape = self._evaluate(node).shape
            if shape != self.onnx_shapes[sources[0]] and max(shape) < np.prod(shape):
                raise _unsupported(node, " to anything but a vector")
            self.aliases[output], self.onnx_shapes[output] = tensors[0], shape
        else:
            layer = self._layer(node, tensors, options)
            height, width, channels = self.shapes[output] = output_shape(layer, self.shapes)
            if min(height, width) < 1:
                raise ValueError("no pixels are left")
            is_map = len(self.onnx_shapes[sources[0]]) == 4 and options.get("keepdims", 1)
            self.onnx_shapes[output] = (1, channels, height, width) if is_map else (1, channels)
            self.layers.append(layer)

    def _evaluate(self, node: onnx.NodeProto) -> Floats:
        """With zeros for whatever depends on the picture, so only shapes may matter there."""
        feed = {
            name: self.constants[name] if name in self.constants else np.zeros(self.onnx_shapes[name], np.float32)
            for name in node.input
            if name
        }
        graph = onnx.helper.make_graph([node], "", [], [onnx.ValueInfoProto(name=node.output[0])])
        try:
            return np.asarray(*ReferenceEvaluator(graph, opsets=self.opsets).run(None, feed))
        except (NotImplementedError, RuntimeError) as error:
            raise _unsupported(node) from error

    def _layer(self, node: onnx.NodeProto, tensors: tuple[str, ...], options: dict[str, Any]) -> Layer:
        output, shape = node.output[0], self.shapes[tensors[0]]
        height, width, channels = shape
        constants = [self.constants[name] for name in node.input if name in self.constants]
        constant_first = node.input[0] in self.constants

        def per_channel(op: str, weights: Any, bias: Any = 0) -> Layer:
            if not {np.size(weights), np.size(bias)} <= {1, channels}:
                raise _unsupported(node, " with a constant that is not one number a channel")
            weights, bias = (np.resize(value, channels).astype(np.float32) for value in (weights, bias))
            return Layer(op, tensors, output, weights, bias)

        match node.op_type, constants:
            case kind, [] if kind in WITHOUT_PARAMETERS:
                return Layer(WITHOUT_PARAMETERS[kind], tensors, output)
            case "Conv", [weights, *bias] if len(tensors) == 1:
                layer = conv(tensors[0], output, weights.transpose(0, 2, 3, 1), *bias or [np.zeros(len(weights))])
                return _sliding(node, layer, shape, options)
            case "MaxPool", []:
                layer = Layer("max_pool", tensors, output, window=tuple(options["kernel_shape"]))
                return _sliding(node, layer, shape, options)
            case "AveragePool", []:
                layer = Layer("average_pool", tensors, output, window=tuple(options["kernel_shape"]))
                return _average(node, _sliding(node, layer, shape, options), shape, options)
            case "ReduceMean", axes if sorted(np.ravel(options.get("axes", axes)) % 4) == [2, 3]:
                return Layer("mean", tensors, output)
            case "Pad", _:
                return Layer("pad", tensors, output, padding=_margins(node, constants, options))
            case (("Gemm" | "MatMul"), [matrix, *bias]) if not constant_first and not options.get("transA"):
                rows = (matrix if options.get("transB") else matrix.T) * options.get("alpha", 1)
                weights = rows.reshape(len(rows), channels, height, width).transpose(0, 2, 3, 1)
                return conv(tensors[0], output, weights, np.resize(bias or 0, len(rows)) * options.get("beta", 1))
            case "BatchNormalization", [gain, shift, mean, variance]:
                scale = gain / np.sqrt(variance + options.get("epsilon", 1e-5))
                return per_channel("affine", scale, shift - mean * scale)
            case "PRelu", [slopes]:
                return per_channel("prelu", slopes)
            case "LeakyRelu", []:
                return per_channel("prelu", options.get("alpha", 0.01))
            case "Clip", bounds if [float(end) for end in bounds or map(options.get, ("min", "max"), (-1, 0))] == [
                0,
                6,
            ]:
                return Layer("relu6", tensors, output)
            case (("Add" | "Mul") as kind, []):
                return Layer(kind.lower(), tensors, output)
            case "Add", [value]:
                return per_channel("affine", 1, value)
            case "Mul", [value]:
                return per_channel("affine", value, 0)
            case "Sub", [value]:
                return per_channel("affine", -1, value) if constant_first else per_channel("affine", 1, -value)
            case "Div", [value] if not constant_first:
                return per_channel("affine", 1 / value, 0)
            case "Concat", [] if options["axis"] == 1:
                return Layer("concat", tensors, output)
            case "Resize", [*_, scales] if options.get("mode") == b"nearest" and list(scales) == [1, 1, 2, 2]:
                return Layer("upsample", tensors, output)
        raise _unsupported(node)


def _sliding(node: onnx.NodeProto, layer: Layer, shape: Shape, options: dict[str, Any]) -> Layer:
    if max(options.get("dilations", [1])) > 1:
        raise _unsupported(node, " with dilation")
    layer = replace(layer, stride=tuple(options.get("strides", (1, 1))))
    top, left, bottom, right = options.get("pads", (0,) * 4)
    if options.get("auto_pad") == b"SAME_UPPER":
        top, left, bottom, right = same_padding(layer, shape)
    elif options.get("auto_pad") == b"SAME_LOWER":
        bottom, right, top, left = same_padding(layer, shape)
    elif options.get("ceil_mode"):
        # One more window is taken where some cells would be left over, unless it would start in the padding.
        before, after = np.array(shape[:2]) + np.array([top, left]), np.array([bottom, right])
        extra = (layer.window - before - after) % layer.stride
        bottom, right = (after + extra * (after + extra < layer.window)).tolist()
    return replace(layer, padding=(top, left, bottom, right))


def _average(node: onnx.NodeProto, pool: Layer, shape: Shape, options: dict[str, Any]) -> Layer:
    padded = any(pool.padding)
    if pool.window == shape[:2] and not padded:
        return Layer("mean", pool.inputs, pool.output)
    if not padded or (options.get("count_include_pad") and not options.get("ceil_mode")):
        weights = np.full((shape[2], *pool.window, 1), 1 / np.prod(pool.window), np.float32)
        return replace(pool, op="conv", weights=weights, bias=np.zeros(shape[2], np.float32))
    if options.get("count_include_pad") or pool.padding != same_padding(pool, shape):
        raise _unsupported(node, " with this padding")
    return pool


def _margins(node: onnx.NodeProto, constants: list[Floats], options: dict[str, Any]) -> tuple[int, int, int, int]:
    pads, *filling = constants or [options["pads"], options.get("value", 0)]
    match [int(pad) for pad in pads], options.get("mode", b"constant"):
        case [0, 0, top, left, 0, 0, bottom, right], b"constant" if min(pads) >= 0 and not any(map(np.any, filling)):
            return top, left, bottom, right
    raise _unsupported(node, " with anything but zeros round the picture")
