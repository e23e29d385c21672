"""Who may use the console: a file for each admin, with a salted hash of their password."""

import hashlib
import hmac
import os
import re
import unicodedata
from pathlib import Path

from mgface_edge.audit.entries import record_admin
from mgface_edge.errors import UsageError, UserError
from mgface_edge.files import cannot_write, write_private
from mgface_edge.home import make_home

MIN_PASSWORD_CHARS, MAX_PASSWORD_CHARS = 12, 200
_PREFIX = "console-admin-"
_NAME = re.compile(r"\w[\w.@-]{0,39}")
_SALT_BYTES = 16


def admin_names(home: Path) -> list[str]:
    return sorted(file.name.removeprefix(_PREFIX) for file in home.glob(f"{_PREFIX}*"))


def admin_key(name: str) -> str:
    """A phone capitalises the first letter, so case does not count."""
    return unicodedata.normalize("NFC", name).strip().lower()


def check_name(name: str) -> str:
    if not _NAME.fullmatch(key := admin_key(name)):
        raise UsageError(f"{name!r:.60} can't be an admin's name", "Use up to 40 letters, digits and . @ _ -")
    return key


def set_admin(home: Path, name: str, password: str) -> None:
    """A new password ends that admin's sessions."""
    name = check_name(name)
    if not MIN_PASSWORD_CHARS <= len(password) <= MAX_PASSWORD_CHARS or not password.isprintable():
        raise UsageError(
            f"A password needs {MIN_PASSWORD_CHARS} to {MAX_PASSWORD_CHARS} printable characters", "Try a few words."
        )
    write_private(make_home(home) / f"{_PREFIX}{name}", _hashed(password, os.urandom(_SALT_BYTES)))
    record_admin(home, "admin_set", admin=name)


def remove_admin(home: Path, name: str) -> None:
    file = home / f"{_PREFIX}{check_name(name)}"
    try:
        file.unlink()
    except FileNotFoundError:
        raise UserError(f"There is no admin {name}", "`mgface-edge console list` shows who is one.") from None
    except OSError as error:
        raise cannot_write(file, error) from error
    record_admin(home, "admin_removed", admin=admin_key(name))


def credential(home: Path, name: str) -> bytes:
    """Empty for someone who is no admin."""
    try:
        return (home / f"{_PREFIX}{check_name(name)}").read_bytes()
    except (OSError, UsageError):
        return b""


def password_fits(stored: bytes, password: str) -> bool:
    """It takes as long for a name that does not exist."""
    return hmac.compare_digest(stored, _hashed(password, stored[:_SALT_BYTES]))


def _hashed(password: str, salt: bytes) -> bytes:
    """The cheapest in memory, 8 MB, of the scrypt settings that OWASP recommends."""
    secret = unicodedata.normalize("NFKC", password).encode(errors="replace")
    return salt + hashlib.scrypt(secret, salt=salt, n=2**13, r=8, p=10)
