"""Does a request that opens a door at most once for each key, even across a crash."""

import hashlib
import json
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Annotated, Any, NamedTuple

from fastapi import Depends, Header, Request

from mgface_edge.admin.context import Admin, Role
from mgface_edge.admin.door import StaysLocked
from mgface_edge.files import write_private

KEYS_KEPT = 100_000
_NEW_KEY = "To try again, send a new Idempotency-Key."


class OpeningRequest(NamedTuple):
    key: str
    received_at: float


async def _opening(
    request: Request,
    idempotency_key: Annotated[
        str, Header(min_length=1, max_length=200, description="A new value, such as a UUID, for each intended opening.")
    ],
) -> OpeningRequest:
    return OpeningRequest(idempotency_key, request.state.received_at)


Keyed = Annotated[OpeningRequest, Depends(_opening)]


def once(admin: Admin, request: OpeningRequest, what: object, act: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """The key is on disk before `act` runs. A repeat gets the first answer, and a failure is not tried again."""
    admin.actor.require(Role.RECEPTION)
    path, digest = (
        admin.home / "api-requests.db",
        hashlib.sha256(ascii((admin.actor.name, request.key)).encode()).digest(),
    )
    asked = hashlib.sha256(ascii(what).encode()).digest()
    if not path.exists():
        write_private(path, b"", replace=False)
    try:
        with closing(sqlite3.connect(path, timeout=1)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS requests (key BLOB UNIQUE, asked BLOB, answer TEXT)")
            added = database.execute("INSERT OR IGNORE INTO requests VALUES (?, ?, NULL)", (digest, asked))
            is_new = added.rowcount == 1
            database.execute("DELETE FROM requests WHERE rowid <= ?", ((added.lastrowid or 0) - KEYS_KEPT,))
            first, answer = database.execute("SELECT asked, answer FROM requests WHERE key = ?", (digest,)).fetchone()
    except sqlite3.Error as error:
        remedy = f"Check the disk; if {path.name} is damaged, delete it."
        raise StaysLocked(f"The door stays locked, since the request can't be noted ({error})", remedy) from None
    if not is_new:
        if first != asked or answer is None:
            raise StaysLocked("That key is of another request, or of one that failed or still runs", _NEW_KEY)
        return json.loads(answer) | {"repeated": True}
    if time.monotonic() - request.received_at > admin.config().door.unlock_lifetime_seconds:
        raise StaysLocked("The door stays locked, since the request waited too long for its turn", _NEW_KEY)
    try:
        result = act()
    except StaysLocked as error:
        raise StaysLocked(error.cause, f"{error.remedy} {_NEW_KEY}") from None
    with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE requests SET answer = ? WHERE key = ?", (json.dumps(result), digest))
    return result | {"repeated": False}
