"""API tokens: a file for each, with its role, its doors and a hash of its secret."""

import hashlib
import hmac
import json
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path

from mgface_edge.admin.context import Actor, Admin, Role, action
from mgface_edge.errors import UsageError, UserError
from mgface_edge.files import cannot_write, write_private
from mgface_edge.home import make_home

MAX_TOKENS = 100
_PREFIX = "api-token-"
_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,39}")


@dataclass(frozen=True)
class ApiToken:
    name: str
    role: Role
    doors: tuple[str, ...] | None
    """Where reception may let people in. None: at every door."""
    created: str

    @property
    def actor(self) -> Actor:
        return Actor(f"{self.name} (API)", self.role, None if self.doors is None else frozenset(self.doors))


def has_tokens(home: Path) -> bool:
    return any(home.glob(f"{_PREFIX}*"))


def find_token(home: Path, secret: str) -> ApiToken | None:
    digest = _digest(secret).encode()
    return next((token for token, stored in _load(home) if hmac.compare_digest(stored, digest)), None)


@action(Role.ADMIN)
def list_tokens(admin: Admin) -> list[ApiToken]:
    return [token for token, _ in _load(admin.home)]


@action(Role.ADMIN)
def add_token(admin: Admin, name: str, role: Role, doors: Iterable[str] | None = None) -> str:
    """Returns the secret, which is not kept."""
    file = _file(make_home(admin.home), name)
    if doors is not None and role is not Role.RECEPTION:
        raise UsageError("Only reception can be limited to some doors", "Give the role reception, or no doors.")
    if len(list_tokens(admin)) >= MAX_TOKENS:
        raise UserError(f"There can be {MAX_TOKENS} tokens", "Remove one first.")
    token = ApiToken(name.lower(), role, None if doors is None else tuple(sorted(set(doors))), date.today().isoformat())
    secret = f"mgf_{secrets.token_urlsafe(32)}"
    write_private(file, json.dumps(asdict(token) | {"sha256": _digest(secret)}).encode(), replace=False)
    if find_token(admin.home, secret) is None:
        raise UserError(f"There is already a token called {token.name}", "Remove it first, or choose another name.")
    admin.audit("token_added", token=token.name, role=role, **({} if doors is None else {"doors": token.doors}))
    with suppress(UserError):  # no daemon runs, or it finds the token within seconds
        admin.ask("open_console")
    return secret


@action(Role.ADMIN)
def remove_token(admin: Admin, name: str) -> None:
    file = _file(admin.home, name)
    try:
        file.unlink()
    except FileNotFoundError:
        raise UserError(f"There is no token called {name}", "`mgface-edge tokens list` shows them.") from None
    except OSError as error:
        raise cannot_write(file, error) from error
    admin.audit("token_removed", token=name.lower())


def _file(home: Path, name: str) -> Path:
    if not (name.isascii() and _NAME.fullmatch(name.lower())):
        raise UsageError(f"{name!a:.60} can't be a token's name", "Use up to 40 letters, digits and . _ -")
    return home / f"{_PREFIX}{name.lower()}"


def _load(home: Path) -> Iterator[tuple[ApiToken, bytes]]:
    """A damaged file lets nobody in."""
    for file in sorted(home.glob(f"{_PREFIX}*")):
        with suppress(OSError, ValueError, KeyError, TypeError):
            fields = json.loads(file.read_bytes())
            doors = None if fields["doors"] is None else tuple(fields["doors"])
            token = ApiToken(file.name.removeprefix(_PREFIX), Role(fields["role"]), doors, str(fields["created"]))
            yield token, str(fields["sha256"]).encode()


def _digest(secret: str) -> str:
    """A secret is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
