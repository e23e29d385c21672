"""The backbone with its heads: one pass gives the embedding, the patch features and what is covered."""

from pathlib import Path

import numpy as np

from mgface_convert.folding import fold, taking_bgr
from mgface_convert.network import Layer, Network, conv
from mgface_convert.onnx_reader import read_onnx
from mgface_convert.recipe import BackboneSpec, Recipe, retune
from mgface_edge.errors import UserError


def read_backbone(path: Path, spec: BackboneSpec) -> Network:
    """Its outputs are the embedding, the patch layer and the mask layer."""
    network = read_onnx(path, (spec.size_px, spec.size_px), taps=(spec.patch_layer, spec.mask_layer))
    shapes = network.shapes()
    embedding, *maps = network.outputs
    if shapes[embedding][:2] != (1, 1):
        raise UserError(f"The first output of {path.name} is not a vector", "Export the model up to its embedding.")
    for name in maps:
        if shapes[name][0] < 2:
            raise UserError(f"{name!r} has no upper and lower rows", "Name a feature map of at least 2x2 cells.")
    return taking_bgr(network, spec.rgb, spec.mean, spec.deviation)


def with_heads(source: Network, recipe: Recipe) -> Network:
    network = retune(source, recipe.tuning)
    embedding, patches, mask_map = network.outputs
    added = [
        Layer("row_mean", (mask_map,), "head/rows"),
        conv("head/rows", "head/logits", recipe.head["weights"], recipe.head["bias"]),
        Layer("sigmoid", ("head/logits",), "head/covered"),
    ]
    if recipe.spec.reranker == "projection":
        dense = network.producer(embedding)
        last_map = network.producer(patches)
        assert dense and last_map
        if dense.op == "conv" and dense.inputs[0] in (patches, *last_map.inputs):
            added += row_shares(dense)
            embedding = "head/embedding"
        else:
            added.append(Layer("row_mean", (patches,), "head/patches"))
        patches = "head/patches"
    return fold(network.ending_in((embedding, patches, "head/covered"), added))


def row_shares(dense: Layer) -> list[Layer]:
    """The dense layer, split into each row's share of the embedding and their sum: patch features at no cost."""
    length, rows = dense.weights.shape[:2]
    by_row = dense.weights.transpose(1, 0, 2, 3).reshape(rows * length, 1, 1, -1)
    total = np.tile(np.eye(length), rows).reshape(length, 1, 1, -1)
    return [
        Layer("flatten", dense.inputs, "head/flat"),
        conv("head/flat", "head/patches", by_row, np.zeros(rows * length)),
        conv("head/patches", "head/embedding", total, dense.bias),
    ]
