"""Checks unlocks on the secure side of the door. It trusts neither the broker nor any wall clock."""

import itertools

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from pydantic import ValidationError

from mgface_edge.hardware.challenges import make_challenge
from mgface_edge.hardware.unlock import Unlock
from mgface_edge.mqtt.client import Message

MEMORY_SECONDS = 60.0
"""How long challenges and ids are kept: longer than any unlock lives."""


class RefusedUnlock(Exception):
    def __init__(self, why: str, unlock_id: str | None = None) -> None:
        """`why` is a key of REMEDIES."""
        super().__init__(why)
        self.unlock_id = unlock_id


class Verifier:
    """Pure: times are passed in, from the monotonic clock. A new one accepts nothing that was made before it."""

    def __init__(self, door: str, key: Ed25519PublicKey, first_sequence: int = 0) -> None:
        self._door, self._key = door, key
        self._challenges: dict[str, float] = {}
        self._sequence = itertools.count(first_sequence)
        self._used: dict[str, float] = {}

    def new_challenge(self, now: float) -> str:
        challenge = make_challenge(self._key, next(self._sequence))
        self._challenges = _recent(self._challenges, now) | {challenge: now}
        return challenge

    def accept(self, message: Message, now: float) -> tuple[Unlock, float]:
        """The unlock, and the time by which its pulse must start."""
        if message.retained:
            raise RefusedUnlock("retained")
        try:
            unlock = Unlock.model_validate_json(message.payload)
        except ValidationError:
            raise RefusedUnlock("malformed") from None
        if not unlock.is_signed_by(self._key):
            raise RefusedUnlock("bad_signature", unlock.id)
        if unlock.door != self._door:
            raise RefusedUnlock("other_door", unlock.id)
        if unlock.id in self._used:
            raise RefusedUnlock("repeated")
        if (made_at := _recent(self._challenges, now).get(unlock.challenge or "")) is None:
            raise RefusedUnlock("unknown_challenge", unlock.id)
        deadline = made_at + unlock.challenge_ms / 1000
        if now > deadline:
            raise RefusedUnlock("expired", unlock.id)
        self._used = _recent(self._used, now) | {unlock.id: now}
        return unlock, deadline


def _recent(times: dict[str, float], now: float) -> dict[str, float]:
    return {key: at for key, at in times.items() if now - at <= MEMORY_SECONDS}
