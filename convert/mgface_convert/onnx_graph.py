"""Opens an ONNX file, and finds the part of its graph that is to be converted."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_batch_normalization import BatchNormalization_9

from mgface_edge.errors import UserError

SUMMING_SQUARES = {"ReduceL2", "ReduceSum", "ReduceSumSquare"}
# All that exporters put between a vector and its length.
TAKING_A_LENGTH = SUMMING_SQUARES | {"Abs", "Add", "Cast", "Clip", "Constant", "Div", "Expand", "Identity", "Max"}
TAKING_A_LENGTH |= {"Mul", "Pow", "Reciprocal", "Reshape", "Shape", "Sqrt", "Unsqueeze"}


def load_model(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf")
    except (DecodeError, OSError, onnx.checker.ValidationError) as error:
        raise UserError(f"{path} can't be read as ONNX ({error})", "Export or download it again.") from error
    if not model.graph.output:
        raise UserError(f"{path} holds no ONNX model", "Export or download it again.")
    return model


class BatchNormalization(BatchNormalization_9):
    """Below opset 14, ONNX's own mixes in the picture's statistics, as in training. It is found by its name."""

    def _run(self, x: Any, *statistics: Any, epsilon: float = 1e-5, **_: Any) -> Any:
        return super()._run(x, *statistics, epsilon)  # type: ignore[call-arg]


def reference_evaluator(path: Path) -> ReferenceEvaluator:
    """Runs the model in plain numpy, to check a conversion against."""
    return ReferenceEvaluator(load_model(path), new_ops=[BatchNormalization])


def picture_input(graph: onnx.GraphProto) -> tuple[str, int | None]:
    """The input's name, and its height if the model fixes one."""
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [tensor for tensor in graph.input if tensor.name not in weights]
    if inputs and (kind := inputs[0].type.tensor_type).elem_type == onnx.TensorProto.FLOAT:
        match [dimension.dim_value for dimension in kind.shape.dim]:
            case [batch, 3 | 0, height, _] if batch <= 1:
                return inputs[0].name, height or None
    raise UserError(
        "The model's input is not one float32 picture of 1 x 3 x height x width",
        "Export it with channels first (for tf2onnx, --inputs-as-nchw).",
    )


def needed_nodes(graph: onnx.GraphProto, outputs: Iterable[str], known: str = "") -> list[onnx.NodeProto]:
    """In order, the nodes that make `outputs` from the input or from the tensor `known`."""
    needed, nodes = set(outputs) - {known}, []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(name for name in node.input if name != known)
            nodes.append(node)
    return nodes[::-1]


def before_normalising(graph: onnx.GraphProto, output: str) -> str:
    """The vector that `output` scales to length 1, else `output`. The door needs the length, as a sign of quality."""
    last = next((node for node in graph.node if output in node.output), None)
    if last is None:
        return output
    if last.op_type in ("Identity", "LpNormalization"):
        return before_normalising(graph, last.input[0])
    if last.op_type in ("Div", "Mul"):
        for vector, factor in (last.input, last.input[::-1]):
            operators = {node.op_type for node in needed_nodes(graph, [factor], known=vector)}
            if operators <= TAKING_A_LENGTH and operators & SUMMING_SQUARES:
                return vector
    return output
