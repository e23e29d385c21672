"""The invitation that an installer carries from the owner to a new door. It opens nothing by itself."""

import base64
import zlib
from typing import Self

from mgface_edge.errors import UsageError
from mgface_edge.replication.envelope import Unreadable
from mgface_edge.replication.messages import Key, Record, Version

MAX_TOKEN_CHARS = 2000
_PREFIX = "mgface1."


class Introduction(Record):
    """What a door keeps of its token."""

    door: str
    broker: str
    owner_key: Key
    """Verifies what the owner signs."""
    owner_public_key: Key
    """For agreeing on a secret key with the owner."""
    secret: Key
    floor: Version
    """Whatever the owner said before this is ignored."""


class Token(Introduction):
    expires: int
    """Unix time."""

    def to_text(self) -> str:
        body = self.encode()
        return _PREFIX + base64.urlsafe_b64encode(body + _checksum(body)).decode().rstrip("=")

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Line breaks that a terminal or an email put in are ignored."""
        text = "".join(text[:MAX_TOKEN_CHARS].split())
        try:
            packed = base64.urlsafe_b64decode(text.removeprefix(_PREFIX) + "==")
            body, checksum = packed[:-4], packed[-4:]
            if not text.startswith(_PREFIX) or checksum != _checksum(body):
                raise Unreadable
            return cls.decode(body)
        except (ValueError, Unreadable):
            raise UsageError(
                "That is not a whole token", f"Copy all that `mgface-edge doors invite` printed, from {_PREFIX} on."
            ) from None


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4)
