"""What real exports hold converts to a TFLite model that agrees with ONNX Runtime; the rest is refused by name."""

import numpy as np
import pytest

from mgface_convert.folding import taking_bgr
from mgface_convert.lowering import lower
from mgface_convert.onnx_reader import read_onnx
from mgface_convert.quantise import measure_ranges, quantise
from mgface_edge.domain import unit
from mgface_edge.errors import UserError
from mgface_edge.face.runtime import Model
from support.onnx_models import Graph, run_with_onnx_runtime

POOL = {"kernel_shape": [3, 3], "strides": [2, 2]}
PADS = {"pads": [1, 1, 1, 1]}


def view_as_vector(g, x):
    """PyTorch's x.view(x.size(0), -1) with a batch of any size."""
    batch = g.Unsqueeze(g.Gather(g.Shape(x), 0), [0])
    return g.Reshape(x, g.Concat(batch, [-1], axis=0))


# Each is given a map of 16x16x8 that has negative values.
EXPORTS = {
    "padded max pool": lambda g, x: g.MaxPool(g.Sub(x, 3.0), **POOL, **PADS),
    "max pool of stride 1": lambda g, x: g.MaxPool(x, kernel_shape=[3, 3], **PADS),
    "max pool with ceil_mode": lambda g, x: g.MaxPool(x, **POOL, ceil_mode=1),
    "max pool with padding and ceil_mode": lambda g, x: g.MaxPool(x, **POOL, **PADS, ceil_mode=1),
    "average pool": lambda g, x: g.AveragePool(x, **POOL),
    "average pool that counts its padding": lambda g, x: g.AveragePool(x, **POOL, **PADS, count_include_pad=1),
    "average pool that does not": lambda g, x: g.AveragePool(x, kernel_shape=[3, 3], **PADS),
    "pad": lambda g, x: g.conv(g.Pad(x, [0, 0, 0, 1, 0, 0, 2, 1]), 8, 8),
    "SAME_UPPER": lambda g, x: g.conv(x, 8, 8, stride=2, auto_pad="SAME_UPPER"),
    "SAME_LOWER": lambda g, x: g.conv(x, 8, 8, stride=2, auto_pad="SAME_LOWER"),
    "grouped conv": lambda g, x: g.conv(x, 8, 8, group=2),
    "depthwise conv": lambda g, x: g.conv(g.norm(x, 8), 8, 8, group=8),
    "ReLU6": lambda g, x: g.Clip(g.Mul(x, 8.0), 0.0, 6.0),
    "hard swish": lambda g, x: g.HardSwish(g.Mul(x, 4.0)),
    "squeeze and excite": lambda g, x: g.Mul(x, g.Sigmoid(g.conv(g.GlobalAveragePool(x), 8, 8, 1))),
    "a constant less the map": lambda g, x: g.Sub(0.5, x),
    "a reshape worked out from Shape": lambda g, x: g.dense(view_as_vector(g, x), 2048, 32),
    "mean and MatMul": lambda g, x: g.MatMul(g.ReduceMean(g.Relu(x), [-1, -2], keepdims=0), g.random(8, 32)),
}
NORMALISATIONS = {
    "LpNormalization": lambda g, x: g.Identity(g.LpNormalization(x)),
    "torch's normalize": lambda g, x: g.Div(x, g.Expand(g.Clip(g.ReduceL2(x, [1]), 1e-12), g.Shape(x))),
    "TensorFlow's l2_normalize": lambda g, x: g.Mul(g.Reciprocal(g.Sqrt(g.Max(g.ReduceSum(g.Mul(x, x)), 1e-10))), x),
}
REFUSED = {
    "Tanh": lambda g, x: g.Tanh(x),
    "Clip": lambda g, x: g.Clip(x, -1.0, 1.0),
    "Conv with dilation": lambda g, x: g.conv(x, 8, 8, dilations=[2, 2]),
    "Pad with anything but zeros": lambda g, x: g.Pad(x, [0, 0, 1, 1, 0, 0, 1, 1], mode="reflect"),
    "Reshape to anything but a vector": lambda g, x: g.Reshape(x, [1, 2, 4, 256]),
    "FusedConv of com.example": lambda g, x: g.FusedConv(x, domain="com.example"),
}
PICTURES = np.random.default_rng(0).integers(0, 256, (20, 16, 16, 3), np.uint8)


def exported(ending, folder):
    graph = Graph()
    return graph.save(ending(graph, graph.conv("input", 3, 8)), folder / "model.onnx")


def converted(path):
    return taking_bgr(read_onnx(path, (16, 16)), rgb=True, mean=127.5, deviation=127.5)


def expected(path):
    return run_with_onnx_runtime(path, PICTURES[0, ..., ::-1] / 127.5 - 1).ravel()


def result(content):
    return Model(content).run(PICTURES[0])[0].transpose(0, 3, 1, 2).ravel()


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_the_results_of_onnx_runtime_in_float_and_in_int8(name, tmp_path):
    path = exported(EXPORTS[name], tmp_path)
    network, wanted = converted(path), expected(path)
    assert result(lower(network)) == pytest.approx(wanted, abs=1e-4)
    error = result(quantise(network, measure_ranges(network, PICTURES))) - wanted
    assert np.linalg.norm(error) < 0.06 * np.linalg.norm(wanted)


@pytest.mark.parametrize("name", NORMALISATIONS)
def test_a_final_normalisation_is_left_off_so_that_the_length_survives(name, tmp_path):
    path = exported(lambda g, x: NORMALISATIONS[name](g, g.dense(g.Flatten(x), 2048, 32)), tmp_path)
    embedding = result(lower(converted(path)))
    assert unit(embedding) == pytest.approx(expected(path), abs=1e-4)
    assert np.linalg.norm(embedding) > 2


def test_colours_are_swapped_through_a_pad_before_the_first_conv(tmp_path):
    graph = Graph(opset=10)
    path = graph.save(graph.conv(graph.Pad("input", pads=[0, 0, 1, 1, 0, 0, 1, 1]), 3, 8), tmp_path / "model.onnx")
    assert result(lower(converted(path))) == pytest.approx(expected(path), abs=1e-4)


@pytest.mark.parametrize("name", REFUSED)
def test_an_unsupported_operator_is_named(name, tmp_path):
    with pytest.raises(UserError, match=f"The operator {name}.*is not supported"):
        converted(exported(REFUSED[name], tmp_path))


def test_a_model_for_another_size_or_with_channels_last_says_so(tmp_path):
    with pytest.raises(UserError, match="takes pictures of 16x16"):
        converted(exported(lambda g, x: g.dense(g.Flatten(x), 512, 32), tmp_path))
    graph = Graph()
    graph.shape = [1, 16, 16, 3]
    with pytest.raises(UserError, match="channels first"):
        converted(graph.save(graph.Relu("input"), tmp_path / "model.onnx"))
