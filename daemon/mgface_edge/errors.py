"""Faults that a user can mend. The CLI prints them without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """Names a cause and its remedy."""

    exit_code = 1

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause.rstrip('.')}. {self.remedy}"


class UsageError(UserError):
    """Bad usage or bad config."""

    exit_code = 2


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    """Round the imports of a command whose libraries are optional."""
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = f"In the mgface-edge folder, run: pip install '.[{extra}]'"
        raise UserError(f"This command needs {error.name}, which is not installed", remedy) from error
