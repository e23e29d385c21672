"""The `unlock` message, and the key that signs it."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal, Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import BaseModel, ConfigDict, Field

from mgface_edge.errors import UsageError, UserError
from mgface_edge.files import load_key, read_small_text
from mgface_edge.hardware.settings import MAX_PULSE_SECONDS
from mgface_edge.home import make_home

Cause = Literal["face", "badge", "pin", "pass", "remote", "hold_open"]
Word = Annotated[str, Field(pattern=r"^[!-~]{1,64}$")]


def timestamp(time: datetime) -> str:
    return time.isoformat(timespec="milliseconds")


class Unlock(BaseModel):
    """`expires` is by the sender's wall clock. A board's wall clock can be years out, so `mgface-edge lock` reads the
    same deadline from its own monotonic clock: `challenge_ms` after it published `challenge`.
    """

    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False)

    id: Word
    door: Word
    cause: Cause
    expires: Word
    pulse_seconds: float = Field(gt=0, le=MAX_PULSE_SECONDS)
    challenge: Word | None
    challenge_ms: int = Field(ge=0, lt=2**53)
    signature: str = ""

    @property
    def pulse_ms(self) -> int:
        return round(self.pulse_seconds * 1000)

    def signed(self, key: Ed25519PrivateKey) -> Self:
        return self.model_copy(update={"signature": key.sign(self._signed_text()).hex()})

    def is_signed_by(self, key: Ed25519PublicKey) -> bool:
        try:
            key.verify(bytes.fromhex(self.signature), self._signed_text())
        except (InvalidSignature, ValueError):
            return False
        return True

    def _signed_text(self) -> bytes:
        fields = (self.id, self.door, self.cause, self.expires, self.pulse_ms, self.challenge or "", self.challenge_ms)
        return "\n".join(map(str, ("mgface-unlock-1", *fields))).encode()


def load_signing_key(home: Path) -> Ed25519PrivateKey:
    """Made on first use, and never replaced: the lock knows its public half."""
    path = make_home(home) / "unlock.key"
    try:
        return Ed25519PrivateKey.from_private_bytes(load_key(path))
    except OSError as error:
        raise UserError(
            f"The unlock key {path} can't be used ({error.strerror})", "Check free space, and who owns that folder."
        ) from error
    except ValueError as error:
        raise UserError(
            f"The unlock key {path} is damaged",
            "Delete it, run `mgface-edge lock-key`, and put the new key in the lock's lock.public_key_file.",
        ) from error


def public_key_text(key: Ed25519PrivateKey) -> str:
    return key.public_key().public_bytes_raw().hex()


def read_public_key(path: Path) -> Ed25519PublicKey:
    remedy = "Put what `mgface-edge lock-key` prints on the kiosk in lock.public_key_file."
    try:
        return Ed25519PublicKey.from_public_bytes(bytes.fromhex(read_small_text(path, remedy)))
    except ValueError:
        raise UsageError(f"lock.public_key_file {path} holds no key", remedy) from None
