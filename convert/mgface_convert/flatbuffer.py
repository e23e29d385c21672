"""The TFLite file format: tensors, operators and their bytes."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from mgface_edge.domain import Floats

TENSOR_TYPES = {"float32": schema.TensorType.FLOAT32, "int8": schema.TensorType.INT8, "int32": schema.TensorType.INT32}
OPTIONS = {
    "ADD": "AddOptions",
    "AVERAGE_POOL_2D": "Pool2DOptions",
    "CONCATENATION": "ConcatenationOptions",
    "CONV_2D": "Conv2DOptions",
    "DEPTH_TO_SPACE": "DepthToSpaceOptions",
    "DEPTHWISE_CONV_2D": "DepthwiseConv2DOptions",
    "MAX_POOL_2D": "Pool2DOptions",
    "MEAN": "ReducerOptions",
    "MUL": "MulOptions",
}


def _filled(table: Any, **fields: Any) -> Any:
    for name, value in fields.items():
        setattr(table, name, value)
    return table


class Flatbuffer:
    def __init__(self) -> None:
        self._tensors: list[Any] = []
        self._operators: list[Any] = []
        self._buffers = [schema.BufferT()]
        self._codes: list[int] = []

    def tensor(
        self, name: str, shape: Sequence[int], dtype: str, scale: Any = None, zero_point: int = 0, axis: int = 0
    ) -> int:
        """Several scales quantise along `axis`."""
        tensor = _filled(schema.TensorT(), name=name, shape=list(shape), type=TENSOR_TYPES[dtype])
        if scale is not None:
            scales = np.atleast_1d(scale).astype(np.float32)
            zero_points = np.full(len(scales), zero_point, np.int64)
            tensor.quantization = _filled(
                schema.QuantizationParametersT(), scale=scales, zeroPoint=zero_points, quantizedDimension=axis
            )
        self._tensors.append(tensor)
        return len(self._tensors) - 1

    def constant(self, values: Floats, scale: Any = None, zero_point: int = 0, axis: int = 0) -> int:
        index = self.tensor(f"constant{len(self._buffers)}", values.shape, values.dtype.name, scale, zero_point, axis)
        self._tensors[index].buffer = len(self._buffers)
        self._buffers.append(_filled(schema.BufferT(), data=np.frombuffer(values.tobytes(), np.uint8)))
        return index

    def operator(self, kind: str, inputs: Sequence[int], output: int, **options: Any) -> int:
        code = getattr(schema.BuiltinOperator, kind)
        if code not in self._codes:
            self._codes.append(code)
        operator = _filled(schema.OperatorT(), opcodeIndex=self._codes.index(code), inputs=inputs, outputs=[output])
        if kind in OPTIONS:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, OPTIONS[kind])
            operator.builtinOptions = _filled(getattr(schema, f"{OPTIONS[kind]}T")(), **options)
        self._operators.append(operator)
        return output

    def finish(self, inputs: Sequence[int], outputs: Sequence[int]) -> bytes:
        graph = _filled(
            schema.SubGraphT(), tensors=self._tensors, operators=self._operators, inputs=inputs, outputs=outputs
        )
        codes = [
            _filled(schema.OperatorCodeT(), builtinCode=code, deprecatedBuiltinCode=min(code, 127))
            for code in self._codes
        ]
        model = _filled(schema.ModelT(), version=3, operatorCodes=codes, subgraphs=[graph], buffers=self._buffers)
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())
