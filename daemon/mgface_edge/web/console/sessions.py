"""Who is signed in. Sessions are held in memory, so a restart ends them."""

import math
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from mgface_edge.admin.accounts import Account, account_key, audit_session, authenticate, load_account
from mgface_edge.errors import UserError

IDLE_SECONDS = 30 * 60
LIFETIME_SECONDS = 12 * 3600
FAILURE_SECONDS = 300
# One user reaches only the first limit, so colleagues who share their address still sign in.
FAILURES_A_NAME_AT_AN_ADDRESS, FAILURES_A_NAME, FAILURES_AN_ADDRESS, FAILURES_IN_ALL = 5, 30, 100, 300


class TooManyAttempts(UserError):
    def __init__(self, seconds: float) -> None:
        super().__init__("There were too many wrong passwords", f"Try again in {math.ceil(seconds / 60)} min.")


class Notice(NamedTuple):
    text: str
    tone: str = "good"


class _FailedSignIn(NamedTuple):
    at: float
    name_hash: int
    address: str


@dataclass(eq=False)
class Session:
    account: Account
    started_at: float
    used_at: float
    token: str = field(default_factory=secrets.token_urlsafe)
    csrf: str = field(default_factory=secrets.token_urlsafe)
    notice: Notice | None = None
    """For the next page to show."""
    spent_tickets: set[str] = field(default_factory=set)


class Sessions:
    def __init__(self, home: Path, now: Callable[[], float] = time.monotonic) -> None:
        self._home, self._now = home, now
        self._sessions: dict[str, Session] = {}
        self._failures: deque[_FailedSignIn] = deque(maxlen=FAILURES_IN_ALL)
        self._one_at_a_time = threading.Lock()  # or a burst of guesses would all pass the limit together

    def sign_in(self, name: str, password: str, address: str) -> Session:
        session = Session(self.check_password(name, password, address), self._now(), self._now())
        with self._one_at_a_time:
            alive = {token: other for token, other in self._sessions.items() if self._in_time(other)}
            self._sessions = alive | {session.token: session}
        audit_session(self._home, name, "signed_in", address=address)
        return session

    def check_password(self, name: str, password: str, address: str) -> Account:
        name_hash = hash(account_key(name))  # what was typed as a name may be a password
        self._check_attempts(name_hash, address)
        with self._one_at_a_time:
            self._check_attempts(name_hash, address)
            if account := authenticate(self._home, name, password):
                return account
            self._failures.append(_FailedSignIn(self._now(), name_hash, address))
        audit_session(self._home, name, "sign_in_failed", address=address)
        raise UserError("The name or the password is wrong", "Try again.")

    def find(self, token: str, active: bool) -> Session | None:
        """A page that only refreshes itself is not `active`, so an unattended browser is signed out."""
        session = self._sessions.get(token)
        if session is None or not self._in_time(session):
            return None
        account = load_account(self._home, session.account.name)
        if account is None or account.password_hash != session.account.password_hash:
            return None
        session.account = account  # a new role holds at once
        if active:
            session.used_at = self._now()
        return session

    def sign_out(self, session: Session) -> None:
        session.used_at = -math.inf
        audit_session(self._home, session.account.name, "signed_out")

    def _in_time(self, session: Session) -> bool:
        now = self._now()
        return now - session.used_at < IDLE_SECONDS and now - session.started_at < LIFETIME_SECONDS

    def _check_attempts(self, name_hash: int, address: str) -> None:
        since = self._now() - FAILURE_SECONDS
        recent = [failure for failure in self._failures.copy() if failure.at > since]
        of_name = [failure for failure in recent if failure.name_hash == name_hash]
        for failures, most in (
            ([failure for failure in of_name if failure.address == address], FAILURES_A_NAME_AT_AN_ADDRESS),
            (of_name, FAILURES_A_NAME),
            ([failure for failure in recent if failure.address == address], FAILURES_AN_ADDRESS),
            (recent, FAILURES_IN_ALL),
        ):
            if len(failures) >= most:
                raise TooManyAttempts(failures[-most].at - since)
