"""Runs a TFLite model."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from mgface_edge.domain import Floats

# LiteRT has no build for 32-bit ARM, where its forerunner is installed instead.
RUNTIME = "tflite_runtime" if find_spec("tflite_runtime") and not find_spec("ai_edge_litert") else "ai_edge_litert"
tflite = import_module(f"{RUNTIME}.interpreter")

_first_model = threading.Lock()


@contextmanager
def _without_greeting() -> Iterator[None]:
    """The runtime greets its first model on stderr, from C++, and has no switch for that."""
    if not _first_model.acquire(blocking=False):
        yield
        return
    stderr = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


class Model:
    """One picture in, float arrays out. Not for two threads at once."""

    def __init__(self, content: bytes, size: tuple[int, int] | None = None, delegate: str | None = None) -> None:
        """`size` is a height and width to use in place of the file's own. `delegate` is an accelerator's library."""
        delegates = [tflite.load_delegate(delegate)] if delegate else None
        self._interpreter = tflite.Interpreter(model_content=content, num_threads=1, experimental_delegates=delegates)
        details = self._interpreter.get_input_details()[0]
        self.size = size or (int(details["shape"][1]), int(details["shape"][2]))
        if size:
            self._interpreter.resize_tensor_input(details["index"], [1, *size, 3])
        with _without_greeting():
            self._interpreter.allocate_tensors()
        self._input = self._interpreter.tensor(details["index"])
        self._takes_int8 = details["dtype"] == np.int8
        self._outputs = [(each["index"], *each["quantization"]) for each in self._interpreter.get_output_details()]

    def run(self, picture: Floats) -> list[Floats]:
        """`picture` is (height, width, 3), BGR, 0-255. Each output is (1, height, width, channels)."""
        np.copyto(self._input(), picture.astype(np.int16) - 128 if self._takes_int8 else picture)
        self._interpreter.invoke()
        return [self._output(*output) for output in self._outputs]

    def _output(self, index: int, scale: float, zero_point: int) -> Floats:
        values = self._interpreter.get_tensor(index)
        return (values.astype(np.float32) - zero_point) * scale if scale else values
