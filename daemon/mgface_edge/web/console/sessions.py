"""Who is signed in. Sessions are held in memory, so a restart ends them."""

import math
import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from mgface_edge.audit.entries import record_admin
from mgface_edge.errors import UserError
from mgface_edge.web.admins import admin_key, credential, password_fits

IDLE_SECONDS = 30 * 60
LIFETIME_SECONDS = 12 * 3600
FAILURES_AN_ADDRESS, FAILURES_IN_ALL, FAILURE_SECONDS = 5, 30, 300


class TooManyAttempts(UserError):
    def __init__(self, seconds: float) -> None:
        super().__init__("There were too many wrong passwords", f"Try again in {math.ceil(seconds / 60)} min.")


@dataclass(eq=False)
class Session:
    admin: str
    credential: bytes
    started_at: float
    used_at: float
    token: str = field(default_factory=secrets.token_urlsafe)
    csrf: str = field(default_factory=secrets.token_urlsafe)
    notice: str | None = None
    """For the next page to show."""
    spent_tickets: set[str] = field(default_factory=set)

    @property
    def actor(self) -> str:
        return f"{self.admin} (console)"


class Sessions:
    def __init__(self, home: Path, now: Callable[[], float] = time.monotonic) -> None:
        self._home, self._now = home, now
        self._sessions: dict[str, Session] = {}
        self._failures: list[tuple[float, str]] = []
        self._one_at_a_time = threading.Lock()  # or a burst of guesses would all pass the limit together

    def sign_in(self, name: str, password: str, address: str) -> Session:
        self._check_attempts(address)
        with self._one_at_a_time:
            self._check_attempts(address)
            stored, now = credential(self._home, name), self._now()
            if not password_fits(stored, password):
                self._failures = [*self._failures, (now, address)][-FAILURES_IN_ALL:]
                # What was typed as a name may be a password.
                who = f"{admin_key(name) if stored else 'unknown'} (console)"
                record_admin(self._home, "sign_in_failed", actor=who, address=address)
                raise UserError("The name or the password is wrong", "Try again.")
            session = Session(admin_key(name), stored, now, now)
            alive = {token: other for token, other in self._sessions.copy().items() if self._is_alive(other)}
            self._sessions = alive | {session.token: session}
        record_admin(self._home, "signed_in", actor=session.actor, address=address)
        return session

    def find(self, token: str, active: bool) -> Session | None:
        """A page that only refreshes itself is not `active`, so an unattended browser is signed out."""
        session = self._sessions.get(token)
        if session is None or not self._is_alive(session):
            return None
        if active:
            session.used_at = self._now()
        return session

    def sign_out(self, session: Session) -> None:
        session.used_at = -math.inf
        record_admin(self._home, "signed_out", actor=session.actor)

    def _is_alive(self, session: Session) -> bool:
        now = self._now()
        in_time = now - session.used_at < IDLE_SECONDS and now - session.started_at < LIFETIME_SECONDS
        return in_time and credential(self._home, session.admin) == session.credential

    def _check_attempts(self, address: str) -> None:
        since = self._now() - FAILURE_SECONDS
        recent = [failure for failure in self._failures if failure[0] > since]
        theirs = [failure for failure in recent if failure[1] == address]
        for failures, most in ((theirs, FAILURES_AN_ADDRESS), (recent, FAILURES_IN_ALL)):
            if len(failures) >= most:
                raise TooManyAttempts(failures[-most][0] - since)
