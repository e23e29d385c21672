"""Runs a job in a process of its own, so that its memory, its hold on the interpreter and a crash spare the door."""

import subprocess
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

from mgface_edge.errors import UserError

Result = TypeVar("Result")


def apart(job: Callable[..., Result], say: Callable[[str], None] | None = None) -> Result:
    """`job` and its result must pickle. With `say`, it is called with a function that reaches that one."""
    ours, theirs = Pipe()
    command = [sys.executable, "-P", "-c", f"from {__name__} import work; work({theirs.fileno()})"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()]), ours:
        theirs.close()
        try:
            ours.send((job, say is not None))
            kind, value = ours.recv()
            while say and kind == "said":
                say(value)
                kind, value = ours.recv()
        except (EOFError, OSError):
            raise UserError("The work on these pictures broke off", "Try again, with smaller ones.") from None
    if kind == "error":
        raise value
    return value


def work(descriptor: int) -> None:
    with Connection(descriptor) as link:
        job, talks = link.recv()
        arguments: list[Any] = [lambda text: link.send(("said", text))] if talks else []
        try:
            link.send(("result", job(*arguments)))
        except UserError as error:
            link.send(("error", error))
