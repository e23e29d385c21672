"""Faults that a user can mend. The CLI prints them without a traceback."""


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
