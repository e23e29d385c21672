"""Joining a site with a token."""

import math
import time
from contextlib import suppress
from pathlib import Path

from mgface_edge import control
from mgface_edge.audit.entries import record_admin
from mgface_edge.errors import UserError
from mgface_edge.home import make_home
from mgface_edge.mqtt.settings import MqttSettings
from mgface_edge.people.store import Store
from mgface_edge.replication.channel import Channel
from mgface_edge.replication.envelope import Unreadable, fingerprint, new_key, unseal, verify
from mgface_edge.replication.follower import Follower, LocalDoor
from mgface_edge.replication.membership import Membership
from mgface_edge.replication.messages import KeyGrant, topic_of
from mgface_edge.replication.places import is_owner
from mgface_edge.replication.token import Token

PATIENCE_SECONDS = 3
_INVITE_AGAIN = "Run `mgface-edge doors invite` on the owner for a new one."


def join(home: Path, token: Token, mqtt: MqttSettings) -> int | None:
    """The number of people copied; None if the owner is away, and the daemon is to finish."""
    if time.time() >= token.expires:
        raise UserError("This token has expired, or this board's clock is ahead", _INVITE_AGAIN)
    with control.sole_daemon(make_home(home)):
        before = Membership.load(home)
        _check_home(home, token, before)
        with Channel(mqtt, quiet=True) as channel:
            channel.require_broker("Then join again: the token is still good.")
            _check_unused(channel, token)
            membership = Membership(**token.model_dump(exclude={"expires"}), private_key=new_key()).save(home)
            follower = Follower(home, channel, membership, LocalDoor())
            _follow_until_idle(follower)
            follower.close()
        if follower.membership.removed:
            if before:
                before.save(home)
            else:
                (home / Membership.FILE).unlink()
            raise UserError("The owner refused this token: it was used, replaced or has expired", _INVITE_AGAIN)
    record_admin(home, "site_joined", door=token.door)
    return follower.replica.people if follower.is_complete else None


def _check_home(home: Path, token: Token, before: Membership | None) -> None:
    if is_owner(home):
        raise UserError(
            "This home is the owner of a site", "Run `doors join` on the new door, not where it was invited."
        )
    if before and before.secret == token.secret:
        raise UserError("This door has used this token already", f"Start its daemon, or: {_INVITE_AGAIN}")
    with Store(home).reading() as gallery:
        if len(gallery) and not gallery.copied:
            raise UserError(
                f"This door has people of its own ({len(gallery)}), whom the owner's people would replace",
                "Enrol them on the owner, and erase them here or move gallery.db away. Then join again.",
            )


def _check_unused(channel: Channel, token: Token) -> None:
    """The owner has the last word, but a spent token is best refused while the installer is watching."""
    claim_topic, grant_topic = (topic_of(token.owner_key, kind, token.door) for kind in ("claim", "pass"))
    claim, signed_grant = channel.fetch(claim_topic), channel.fetch(grant_topic)
    if claim is None or signed_grant is None:
        raise UserError(f"The broker at {channel.broker} did not answer", "Join again: the token is still good.")
    used = UserError("This token has been used already", f"On the owner, remove {token.door} and invite it again.")
    with suppress(Unreadable):
        latest = KeyGrant.decode(verify(token.owner_key, grant_topic, signed_grant))
        if latest.version >= token.floor and latest.invitation != fingerprint(token.secret):
            raise UserError("This token was withdrawn or has expired", _INVITE_AGAIN)
        if latest.version >= token.floor and latest.holder:
            raise used
    with suppress(Unreadable):
        unseal([token.secret], claim_topic, claim)
        raise used


def _follow_until_idle(follower: Follower) -> None:
    progress, moved_at = None, math.inf
    while not (follower.is_caught_up or follower.membership.removed or time.monotonic() - moved_at > PATIENCE_SECONDS):
        follower.step()
        if progress != (progress := (follower.membership.floor, follower.replica.position)):
            moved_at = time.monotonic()
