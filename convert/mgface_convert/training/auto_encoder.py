"""FIREC's stacked auto-encoder: four layers, each trained to rebuild its input, then all to tell people apart."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from mgface_edge.domain import Floats, unit
from mgface_edge.people.shortlist.fusion import DenseLayer, encode

# The paper's are 2048, 1024, 256 and 128, for a face of 4,096 features. Ours has about 260.
WIDTHS = (256, 192, 160, 128)
# Other values of these, tried one at a time on held-out training people, moved masked MRR by 0.6 at most.
NOISE = 0.5
"""As a share of the input's spread."""
REBUILD_EPOCHS, REBUILD_RATE = 2, 2e-4
PEOPLE_EPOCHS, PEOPLE_RATE = 4, 2e-4
SHARPNESS = 12
BATCH = 128


def train_stack(features: Floats, people: Sequence[str]) -> list[DenseLayer]:
    """The softmax over the training people is thrown away, so the layers serve for anybody."""
    rng, layers = np.random.default_rng(0), list[DenseLayer]()
    for width in WIDTHS:
        inputs = encode(layers, features)
        # Starting from the principal components, a few thousand faces are enough.
        axes = np.linalg.eigh(np.cov(inputs.T))[1][:, ::-1][:, :width].astype(np.float32)
        layers.append(DenseLayer(axes, -inputs.mean(0) @ axes))
        decoder = DenseLayer(axes.T.copy(), inputs.mean(0))
        _descend(layers[-1:], decoder, inputs, partial(_rebuilding, inputs), REBUILD_EPOCHS, REBUILD_RATE, rng)

    person = np.unique(people, return_inverse=True)[1]
    centres = np.zeros((person.max() + 1, len(layers[-1].bias)), np.float32)
    np.add.at(centres, person, unit(encode(layers, features)))
    classifier = DenseLayer(unit(centres).T.copy(), np.zeros(len(centres), np.float32))
    _descend(layers, classifier, features, partial(_classifying, person), PEOPLE_EPOCHS, PEOPLE_RATE, rng)
    return layers


Gradients = tuple[Floats, Floats, Floats]
"""Of the loss: by the code, by the last layer's weights, and by its bias."""


def _rebuilding(inputs: Floats, decoder: DenseLayer, code: Floats, rows: Floats) -> Gradients:
    error = decoder(code) - inputs[rows]
    return error @ decoder.weights.T, code.T @ error, error.sum(0)


def _classifying(person: Floats, classifier: DenseLayer, code: Floats, rows: Floats) -> Gradients:
    """On the unit code, since signatures are compared by their cosine."""
    signature = unit(code)
    error = softmax(SHARPNESS * classifier(signature), axis=1)
    error[np.arange(len(rows)), person[rows]] -= 1
    by_signature = error @ classifier.weights.T
    along = (by_signature * signature).sum(1, keepdims=True) * signature
    return (by_signature - along) / np.linalg.norm(code, axis=1, keepdims=True), signature.T @ error, error.sum(0)


def _descend(
    layers: Sequence[DenseLayer],
    last: DenseLayer,
    inputs: Floats,
    loss: Callable[[DenseLayer, Floats, Floats], Gradients],
    epochs: int,
    rate: float,
    rng: Generator,
) -> None:
    """Adam, in place, on noisy inputs."""
    values = [array for layer in (*layers, last) for array in (layer.weights, layer.bias)]
    means, squares = ([np.zeros_like(array) for array in values] for _ in range(2))
    noise = NOISE * float(inputs.std(0).mean())
    for step, rows in enumerate(_batches(len(inputs), epochs, rng), 1):
        outputs = [inputs[rows] + noise * rng.standard_normal(inputs[rows].shape, np.float32)]
        for layer in layers:
            outputs.append(encode([layer], outputs[-1]))
        error, *gradients = loss(last, outputs[-1], rows)
        for place, layer in reversed(list(enumerate(layers))):
            error = error * (1 - outputs[place + 1] ** 2)
            gradients = [outputs[place].T @ error, error.sum(0), *gradients]
            error = error @ layer.weights.T
        for value, gradient, mean, square in zip(values, gradients, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            value -= rate * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-6)


def _batches(count: int, epochs: int, rng: Generator) -> Iterator[Floats]:
    for _ in range(epochs):
        yield from np.array_split(rng.permutation(count), max(1, count // BATCH))
