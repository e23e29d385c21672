"""Spends the site's stranger rate, so that neither lingering nor coming back buys a stranger a lucky frame.

Every comparison with the gallery is a lottery ticket. An attempt holds only the tickets below, and their shares add up
to the attempt's own; a first attempt and ten retries add up to the site's rate. The chance that any of them wins is at
most that sum, however alike or unlike the pictures are.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Judgement:
    after_seconds: float
    """The wait since the one before, in which the person may come closer or turn."""
    share: float


JUDGEMENTS = tuple(Judgement(*row) for row in ((0.0, 0.4), (0.3, 0.2), (0.5, 0.1), (0.8, 0.1), (1.5, 0.1), (3.0, 0.1)))
# The last share holds for every further retry, so that no number of strangers can lock members out.
ATTEMPT_SHARES = (0.5, 0.14, 0.08, 0.035)
RETRY_WITHIN_SECONDS = 90.0


class FalseAcceptBudget:
    """Knows a retry by its time alone, and so keeps nothing of a stranger's face."""

    def __init__(self, stranger_rate: float) -> None:
        self.stranger_rate = stranger_rate
        self._retries = 0
        self._unrecognised_at = float("-inf")

    def open_attempt(self, at: float) -> float:
        """The stranger chance that all the judgements of a new attempt may spend together."""
        self._retries = self._retries + 1 if at - self._unrecognised_at < RETRY_WITHIN_SECONDS else 0
        self._unrecognised_at = at
        return self.stranger_rate * ATTEMPT_SHARES[min(self._retries, len(ATTEMPT_SHARES) - 1)]

    def note_stranger(self, seen_at: float) -> None:
        """Lingering does not run the time down."""
        if seen_at - self._unrecognised_at < RETRY_WITHIN_SECONDS:
            self._unrecognised_at = seen_at

    def note_grant(self) -> None:
        """The next in line starts afresh. A stranger gains nothing by waiting for this: the door is open."""
        self._unrecognised_at = float("-inf")
