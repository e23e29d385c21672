"""ONNX models with random weights, built node by node as exporters write them."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper


class Graph:
    """`graph.Relu(x)` adds a node and returns its output's name. Arrays and lists among the inputs become weights."""

    def __init__(self, size=16, opset=18):
        self.shape, self.opset = ["batch", 3, size, size], opset
        self.nodes, self.weights = [], []
        self.rng = np.random.default_rng(0)

    def __getattr__(self, operator):
        def add(*inputs, output=None, **attributes):
            output = output or f"{operator}_{len(self.nodes)}"
            self.nodes.append(helper.make_node(operator, list(map(self._name, inputs)), [output], **attributes))
            return output

        return add

    def _name(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        name = f"weight_{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(array.astype("f" if array.dtype.kind == "f" else np.int64), name))
        return name

    def random(self, *shape):
        return self.rng.standard_normal(shape, np.float32) / np.sqrt(np.prod(shape[1:]))

    def conv(self, x, inputs, outputs, window=3, stride=1, group=1, **attributes):
        padding = {} if "auto_pad" in attributes else {"pads": [window // 2] * 4}
        weights = self.random(outputs, inputs // group, window, window)
        return self.Conv(x, weights, strides=[stride] * 2, group=group, **padding | attributes)

    def norm(self, x, channels, gain=1.0, **attributes):
        gains, variances = self.rng.uniform(0.8, 1.2, (2, channels))
        shifts, means = self.rng.normal(0, 0.1, (2, channels))
        return self.BatchNormalization(x, gain * gains, shifts, means, variances, **attributes)

    def prelu(self, x, channels):
        return self.PRelu(x, self.rng.uniform(0.1, 0.4, (channels, 1, 1)))

    def dense(self, x, inputs, outputs):
        return self.Gemm(x, self.random(outputs, inputs), self.rng.normal(0, 0.1, outputs), transB=1)

    def save(self, output, path: Path) -> Path:
        picture = helper.make_tensor_value_info("input", onnx.TensorProto.FLOAT, self.shape)
        result = helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "test", [picture], [result], self.weights)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=8), path)
        return path


def iresnet18(path: Path) -> Path:
    """The shape of InsightFace's ArcFace models: 112x112 in, a 7x7x512 map named bn2, 512 numbers out."""
    graph, width = Graph(112, opset=11), 64
    x = graph.prelu(graph.norm(graph.conv("input", 3, width), width), width)
    for planes in (64, 128, 256, 512):
        for stride in (2, 1):
            y = graph.prelu(graph.norm(graph.conv(graph.norm(x, width), width, planes), planes), planes)
            y = graph.norm(graph.conv(y, planes, planes, stride=stride), planes, gain=0.5)
            shortcut = graph.norm(graph.conv(x, width, planes, 1, stride), planes) if stride > 1 else x
            x, width = graph.Add(y, shortcut), planes
    flat = graph.Flatten(graph.norm(x, width, output="bn2"))
    return graph.save(graph.norm(graph.dense(flat, width * 7 * 7, 512), 512), path)


def small_backbone(path: Path, activation="Relu") -> Path:
    """Quick to run, and knows nothing of faces."""
    graph, x = Graph(56), "input"
    for inputs, outputs in ((3, 16), (16, 32), (32, 32)):
        x = getattr(graph, activation)(graph.conv(x, inputs, outputs, stride=2))
    return graph.save(graph.LpNormalization(graph.dense(graph.Flatten(x), 32 * 7 * 7, 64)), path)


def run_with_onnx_runtime(path: Path, picture) -> np.ndarray:
    """`picture` is (height, width, 3), as the model takes it."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    return session.run(None, {"input": picture.transpose(2, 0, 1)[None].astype(np.float32)})[0]
