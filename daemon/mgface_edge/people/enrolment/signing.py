"""An admin's signature on a stick: Ed25519 over a manifest that lists each photo and the roster by SHA-256."""

import json
import re
import secrets
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from mgface_edge.errors import UsageError, UserError
from mgface_edge.files import load_key, write_private
from mgface_edge.home import make_home
from mgface_edge.people.store import Store

MANIFEST_FILE = "mgface-stick.sig"
SIGNING_KEY_FILE = "stick-signing.key"
MAX_MANIFEST_BYTES = 20_000_000
SIGN_AGAIN = "Sign it again with `mgface-edge stick sign`."
_CONTEXT = b"mgface-edge stick 1\n"


class StickRefused(UserError):
    def __init__(self, code: str, cause: str, remedy: str = SIGN_AGAIN) -> None:
        super().__init__(cause, remedy)
        self.code = code


@dataclass(frozen=True)
class Manifest:
    """Paths are relative to the manifest; times are ISO 8601 with a zone. `files` maps each path to its SHA-256."""

    id: str
    signed: str
    expires: str
    files: dict[str, str]
    roster: str | None
    date_order: str
    mapping: dict[str, Any] = field(default_factory=dict)
    """Fields of ColumnMapping. It is left out when empty, so that an older door takes the stick."""

    @staticmethod
    def of(files: dict[str, str], roster: str | None, date_order: str, now: datetime, days: int) -> "Manifest":
        times = (time.isoformat(timespec="seconds") for time in (now, now + timedelta(days=days)))
        return Manifest(secrets.token_hex(16), next(times), next(times), files, roster, date_order)


def own_public_key(home: Path) -> str:
    return _signing_key(home).public_key().public_bytes_raw().hex()


def write_manifest(home: Path, stick: Path, manifest: Manifest) -> None:
    """One line of signature, then the JSON that it covers, so nothing is parsed before it is verified."""
    fields = {key: value for key, value in asdict(manifest).items() if value or key != "mapping"}
    body = json.dumps(fields, indent=1).encode()
    signature = _signing_key(home).sign(_CONTEXT + body)
    write_private(stick / MANIFEST_FILE, signature.hex().encode() + b"\n" + body)


def read_manifest(stick: Path, signers: Collection[str]) -> Manifest:
    file = stick / MANIFEST_FILE
    try:
        if file.is_symlink() or not file.is_file():
            raise StickRefused("unsigned", f"{stick} is not signed", "Sign it with `mgface-edge stick sign`.")
        with file.open("rb") as opened:
            signature, _, body = opened.read(MAX_MANIFEST_BYTES).partition(b"\n")
    except OSError as error:
        raise StickRefused("unreadable", f"Cannot read {file}: {error.strerror}", "Plug it in again.") from error
    for signer in signers:
        try:
            key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(signer))
            key.verify(bytes.fromhex(signature.decode()), _CONTEXT + body)
        except (InvalidSignature, ValueError):
            continue
        return Manifest(**json.loads(body))
    raise StickRefused(
        "bad_signature",
        "The stick's manifest was altered, or signed with a key that is not paired with this door",
        "Sign it again, and run here the `mgface-edge stick pair` command that signing prints.",
    )


def pair(home: Path, public_key: str, paired: bool = True) -> None:
    public_key = public_key.strip().lower()
    if not re.fullmatch(r"[0-9a-f]{64}", public_key):
        raise UsageError("That is not an admin's key", "Copy the 64 characters that `mgface-edge stick key` prints.")
    with Store(home).writing() as gallery:
        if not paired and public_key not in gallery.sticks.signers():
            raise UserError("That key is not paired with this door", "`mgface-edge stick paired` lists those that are.")
        gallery.sticks.set_paired(public_key, paired)


def _signing_key(home: Path) -> Ed25519PrivateKey:
    """Made on first use."""
    file = home / SIGNING_KEY_FILE
    try:
        make_home(home)
        return Ed25519PrivateKey.from_private_bytes(load_key(file))
    except (OSError, ValueError) as error:
        raise UserError(
            f"Cannot use the signing key {file} ({error})", "Run this as its owner, or remove it and pair the new one."
        ) from error
