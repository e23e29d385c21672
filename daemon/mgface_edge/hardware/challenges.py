"""The challenges of `mgface-edge lock`, and how the kiosk tells them from stray messages on their topic.

A challenge is 16 bytes in hex: a sequence number, random bytes, and a tag keyed by the kiosk's public key, which the
lock has and the broker never sees. The tag only keeps the door available: safety rests on the unlock's signature.
"""

import hmac
import math
import re
import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from mgface_edge.errors import UserError
from mgface_edge.files import write_private
from mgface_edge.home import make_home
from mgface_edge.mqtt.client import Message

CHALLENGE_SECONDS = 2.0
_SEQUENCE_BYTES, _RANDOM_BYTES, _TAG_BYTES = 7, 5, 4
_OUTRANKS_SECONDS = 2.5 * CHALLENGE_SECONDS


class HeardChallenge(NamedTuple):
    text: str | None
    heard_at: float
    sequence: int
    """-1 without a valid tag."""


def first_sequence(home: Path) -> int:
    """Higher than any from an earlier start, even if the clock went back."""
    file, epoch = home / "lock-epoch", int(time.time())
    with suppress(OSError, ValueError):
        epoch = max(epoch, int(file.read_text()) + 1)
    with suppress(UserError):  # on a read-only card the clock must do
        write_private(make_home(home) / file.name, str(epoch).encode())
    return epoch << 24


def make_challenge(key: Ed25519PublicKey, sequence: int) -> str:
    body = (sequence % 256**_SEQUENCE_BYTES).to_bytes(_SEQUENCE_BYTES) + secrets.token_bytes(_RANDOM_BYTES)
    return (body + _tag(key, body)).hex()


class LatestChallenge:
    """Keeps the lock's newest. One that is untagged, as a receiver of another make sends, or replayed, counts only
    while the lock is silent. It is heard after it was made, so the deadline that the lock works out is never late.
    """

    def __init__(self, key: Ed25519PublicKey) -> None:
        self._key = key
        self.current = HeardChallenge(None, -math.inf, -1)

    def hear(self, message: Message, now: float) -> None:
        if message.retained or not re.fullmatch(rb"[0-9a-f]{32}", message.payload):
            return
        text = message.payload.decode()
        body, tag = bytes.fromhex(text)[:-_TAG_BYTES], bytes.fromhex(text)[-_TAG_BYTES:]
        sequence = int.from_bytes(body[:_SEQUENCE_BYTES]) if hmac.compare_digest(tag, _tag(self._key, body)) else -1
        current = self.current
        if sequence > current.sequence or current.sequence < 0 or now - current.heard_at > _OUTRANKS_SECONDS:
            self.current = HeardChallenge(text, now, sequence)


def _tag(key: Ed25519PublicKey, body: bytes) -> bytes:
    return hmac.digest(key.public_bytes_raw(), b"mgface-challenge-1" + body, "sha256")[:_TAG_BYTES]
