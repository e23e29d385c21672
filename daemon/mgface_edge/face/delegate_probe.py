"""Runs a model on a delegate in a process of its own, since a library that does not suit the runtime crashes."""

import pickle
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from mgface_edge.domain import Floats, Image
from mgface_edge.errors import UserError
from mgface_edge.face.runtime import Model

TIMEOUT_SECONDS = 45  # VX compiles the model at its first run; the unit allows 120 s for this and the real start
_REMEDY = "Check that it is attached, and that its library suits this TFLite runtime: see docs/reference/models.md."


def try_delegate(content: bytes, library: str, pictures: Sequence[Image]) -> list[list[Floats]]:
    """The model's outputs for each picture."""
    with tempfile.NamedTemporaryFile() as answer:  # not stdout, where delegates chat
        command = [sys.executable, "-P", "-m", __name__, library, answer.name]
        question = pickle.dumps((content, pictures))
        try:
            trial = subprocess.run(command, input=question, capture_output=True, timeout=TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            raise UserError(f"The delegate {library} hangs", _REMEDY) from None
        if trial.returncode or not (outputs := answer.read()):
            raise UserError(f"The delegate {library} crashed", _REMEDY)
    result: list[list[Floats]] | str = pickle.loads(outputs)
    if isinstance(result, str):
        raise UserError(f"The delegate {library} failed ({result})", _REMEDY)
    return result


def _answer(library: str) -> list[list[Floats]] | str:
    content, pictures = pickle.load(sys.stdin.buffer)
    try:
        model = Model(content, delegate=library)
        return [model.run(picture) for picture in pictures]
    except (OSError, ValueError, RuntimeError, AttributeError) as error:
        return " ".join(str(error).split())[:200]


if __name__ == "__main__":
    Path(sys.argv[2]).write_bytes(pickle.dumps(_answer(sys.argv[1])))
