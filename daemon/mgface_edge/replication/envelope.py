"""Signatures (Ed25519), encryption (AES-256-GCM) and key agreement (X25519, HKDF-SHA256). Keys are in hex.

Each signature and each ciphertext covers its topic, so a message that is moved to another is unreadable.
"""

import hashlib
import secrets
from collections.abc import Sequence
from functools import lru_cache

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from mgface_edge.people.cipher import KEY_BYTES, Cipher

_CONTEXT = "mgface-edge roster 1\n"
_SIGNATURE_BYTES = 64
SIGNATURE_CHARS = 2 * _SIGNATURE_BYTES
_FINGERPRINT_CHARS = 16


class Unreadable(Exception):
    """Forged, damaged, or meant for someone else."""


def new_key() -> str:
    """Good as a private key of either kind, and as a secret one."""
    return secrets.token_hex(KEY_BYTES)


def fingerprint(key: str) -> str:
    return hashlib.sha256(f"{_CONTEXT}{key}".encode()).hexdigest()[:_FINGERPRINT_CHARS]


def verifying_key(signing_key: str) -> str:
    return _signer(signing_key).public_key().public_bytes_raw().hex()


def public_key(private_key: str) -> str:
    return X25519PrivateKey.from_private_bytes(bytes.fromhex(private_key)).public_key().public_bytes_raw().hex()


@lru_cache(maxsize=1024)  # one for each door of the largest site
def agree(private_key: str, their_public_key: str) -> str:
    """The secret key that one door and the owner share."""
    theirs = X25519PublicKey.from_public_bytes(bytes.fromhex(their_public_key))
    try:
        shared = X25519PrivateKey.from_private_bytes(bytes.fromhex(private_key)).exchange(theirs)
    except ValueError:  # a point of low order
        raise Unreadable from None
    return HKDF(SHA256(), KEY_BYTES, salt=None, info=_CONTEXT.encode()).derive(shared).hex()


def sign(signing_key: str, topic: str, body: bytes) -> bytes:
    return _signer(signing_key).sign(_signed_text(topic, body)) + body


def verify(owner_key: str, topic: str, payload: bytes) -> bytes:
    signature, body = payload[:_SIGNATURE_BYTES], payload[_SIGNATURE_BYTES:]
    try:
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(owner_key)).verify(signature, _signed_text(topic, body))
    except InvalidSignature:
        raise Unreadable from None
    return body


def sign_text(signing_key: str, purpose: str, body: bytes) -> str:
    """For a signed part of another message. `purpose` takes the place of the topic."""
    signed = sign(signing_key, purpose, body)
    return signed[:_SIGNATURE_BYTES].hex() + body.decode()


def verify_text(owner_key: str, purpose: str, text: str) -> bytes:
    try:
        return verify(owner_key, purpose, bytes.fromhex(text[:SIGNATURE_CHARS]) + text[SIGNATURE_CHARS:].encode())
    except ValueError:
        raise Unreadable from None


def seal(key: str, topic: str, body: bytes) -> bytes:
    return fingerprint(key).encode() + Cipher(bytes.fromhex(key)).seal(body, topic)


def unseal(keys: Sequence[str], topic: str, payload: bytes) -> bytes:
    """With whichever of the keys it names."""
    named, sealed = payload[:_FINGERPRINT_CHARS], payload[_FINGERPRINT_CHARS:]
    try:
        key = next(key for key in reversed(keys) if fingerprint(key).encode() == named)
        return Cipher(bytes.fromhex(key)).open(sealed, topic)
    except (StopIteration, InvalidTag, ValueError):
        raise Unreadable from None


@lru_cache(maxsize=1)  # making the key takes as long as a signature
def _signer(signing_key: str) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(bytes.fromhex(signing_key))


def _signed_text(topic: str, body: bytes) -> bytes:
    return f"{_CONTEXT}{topic}\n".encode() + body
