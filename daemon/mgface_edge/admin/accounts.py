"""Console accounts: a file for each, with its role, its doors and a hash of its password."""

import hashlib
import hmac
import json
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from mgface_edge.admin.context import Actor, Admin, Forbidden, Role, action
from mgface_edge.errors import UsageError, UserError
from mgface_edge.files import cannot_write, write_private
from mgface_edge.home import make_home

if TYPE_CHECKING:
    from argon2 import PasswordHasher

MIN_PASSWORD_CHARS, MAX_PASSWORD_CHARS = 12, 200
_PREFIX = "console-admin-"
_NAME = re.compile(r"\w[\w.@-]{0,39}")
# The first release wrote an admin's file as a bare salt and scrypt hash.
_SCRYPT, _SCRYPT_SALT_BYTES, _SCRYPT_FILE_BYTES = "$scrypt$", 16, 80


@dataclass(frozen=True)
class Account:
    name: str
    role: Role = Role.ADMIN
    doors: tuple[str, ...] | None = None
    """Where reception may let people in. None: at every door."""
    password_hash: str = field(default="", repr=False)

    @property
    def actor(self) -> Actor:
        return Actor(f"{self.name} (console)", self.role, None if self.doors is None else frozenset(self.doors))


def account_names(home: Path) -> list[str]:
    return sorted(file.name.removeprefix(_PREFIX) for file in home.glob(f"{_PREFIX}*"))


def account_key(name: str) -> str:
    """A phone capitalises the first letter, so case does not count."""
    return unicodedata.normalize("NFC", name).strip().lower()


def check_name(name: str) -> str:
    if not _NAME.fullmatch(key := account_key(name)):
        raise UsageError(f"{name!r:.60} can't be an admin's name", "Use up to 40 letters, digits and . @ _ -")
    return key


def load_account(home: Path, name: str) -> Account | None:
    """None if there is no such account, or its file is damaged."""
    try:
        stored = _file(home, name).read_bytes()
        if len(stored) == _SCRYPT_FILE_BYTES:
            return Account(account_key(name), password_hash=_SCRYPT + stored.hex())
        fields = json.loads(stored)
        doors = None if fields["doors"] is None else tuple(fields["doors"])
        return Account(account_key(name), Role(fields["role"]), doors, str(fields["password_hash"]))
    except (OSError, UsageError, ValueError, KeyError, TypeError):
        return None


def authenticate(home: Path, name: str, password: str) -> Account | None:
    """The account, if that is its password. An outdated hash is replaced."""
    account = load_account(home, name)
    if account is None:
        _hasher().hash(_secret(password))  # so that a name that does not exist takes as long
        return None
    if not _matches(account.password_hash, password):
        return None
    if account.password_hash.startswith(_SCRYPT) or _hasher().check_needs_rehash(account.password_hash):
        with suppress(UserError):  # on a read-only card the old hash still serves
            return _save(home, replace(account, password_hash=_hasher().hash(_secret(password))))
    return account


def audit_session(home: Path, name: str, event: str, **details: str) -> None:
    """A name that is no account's is not logged, since it may be a password."""
    Admin.local(home, actor=(load_account(home, name) or Account("unknown")).actor).audit(event, **details)


@action(Role.ADMIN)
def list_accounts(admin: Admin) -> list[Account]:
    return [account for name in account_names(admin.home) if (account := load_account(admin.home, name))]


@action(Role.ADMIN)
def set_account(
    admin: Admin, name: str, password: str | None = None, role: Role | None = None, doors: Iterable[str] | None = None
) -> Account:
    """Adds or changes an account. Without `role` it keeps its role and doors. A new password ends its sessions."""
    account = load_account(admin.home, name) or Account(check_name(name))
    if password is not None or not account.password_hash:
        account = replace(account, password_hash=_new_hash(password or ""))
    if doors is not None and role is not Role.RECEPTION:
        raise UsageError("Only reception can be limited to some doors", "Give the role reception, or no doors.")
    if role is not None:
        if role is not Role.ADMIN:
            _refuse_own(admin, account)
        account = replace(account, role=role, doors=None if doors is None else tuple(sorted(set(doors))))
    _save(admin.home, account)
    limit = {} if account.doors is None else {"doors": account.doors}
    admin.audit("admin_set", admin=account.name, role=account.role, **limit)
    with suppress(UserError):  # no daemon runs, or it finds the account within seconds
        admin.ask("open_console")
    return account


@action(Role.ADMIN)
def remove_account(admin: Admin, name: str) -> None:
    _refuse_own(admin, Account(check_name(name)))
    try:
        _file(admin.home, name).unlink()
    except FileNotFoundError:
        raise UserError(f"There is no admin {name}", "`mgface-edge console list` shows who is one.") from None
    except OSError as error:
        raise cannot_write(_file(admin.home, name), error) from error
    admin.audit("admin_removed", admin=account_key(name))


@action(Role.VIEWER)
def set_own_password(admin: Admin, name: str, new: str) -> Account:
    account = load_account(admin.home, name)
    if account is None or account.actor.name != admin.actor.name:
        raise Forbidden("That is not your account", "Ask an admin.")
    account = _save(admin.home, replace(account, password_hash=_new_hash(new)))
    admin.audit("password_changed")
    return account


def _refuse_own(admin: Admin, account: Account) -> None:
    """So the console always keeps an admin."""
    if account.actor.name == admin.actor.name:
        raise UserError("You can't remove your own account, or lower its role", "Ask another admin.")


def _file(home: Path, name: str) -> Path:
    return home / f"{_PREFIX}{check_name(name)}"


def _save(home: Path, account: Account) -> Account:
    write_private(_file(make_home(home), account.name), json.dumps(asdict(account)).encode())
    return account


def _hasher() -> "PasswordHasher":
    """The cheapest in memory, 7 MB, of the Argon2id settings that OWASP recommends."""
    from argon2 import PasswordHasher

    return PasswordHasher(time_cost=5, memory_cost=7168, parallelism=1)


def _secret(password: str) -> bytes:
    return unicodedata.normalize("NFKC", password).encode(errors="replace")


def _new_hash(password: str) -> str:
    if not MIN_PASSWORD_CHARS <= len(password) <= MAX_PASSWORD_CHARS or not password.isprintable():
        raise UsageError(
            f"A password needs {MIN_PASSWORD_CHARS} to {MAX_PASSWORD_CHARS} printable characters", "Try a few words."
        )
    return _hasher().hash(_secret(password))


def _matches(password_hash: str, password: str) -> bool:
    from argon2.exceptions import VerificationError

    try:
        if not password_hash.startswith(_SCRYPT):
            return _hasher().verify(password_hash, _secret(password))
        stored = bytes.fromhex(password_hash.removeprefix(_SCRYPT))
    except (VerificationError, ValueError):
        return False
    salt = stored[:_SCRYPT_SALT_BYTES]
    return hmac.compare_digest(stored, salt + hashlib.scrypt(_secret(password), salt=salt, n=2**13, r=8, p=10))
