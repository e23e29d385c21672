"""Runs a TFLite model."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from mgface_edge.domain import Floats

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

    def __init__(self, content: bytes, size: tuple[int, int] | None = None) -> None:
        """`size` is a height and width to use in place of the file's own."""
        self._interpreter = Interpreter(model_content=content, num_threads=1)
        details = self._interpreter.get_input_details()[0]
        self.size = size or (int(details["shape"][1]), int(details["shape"][2]))
        self._interpreter.resize_tensor_input(details["index"], [1, *self.size, 3])
        with _without_greeting():
            self._interpreter.allocate_tensors()
        self._input = self._interpreter.tensor(details["index"])
        self._outputs = [output["index"] for output in self._interpreter.get_output_details()]

    def run(self, picture: Floats) -> list[Floats]:
        """`picture` is (height, width, 3), BGR, 0-255. Each output is (1, height, width, channels)."""
        np.copyto(self._input(), picture)
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(index) for index in self._outputs]
