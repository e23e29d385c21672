"""`mgface-edge lock` and the local relay: real processes and real mosquitto, on fake pins."""

import json
import os
import signal
import stat
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from mgface_edge.hardware.challenges import LatestChallenge, first_sequence, make_challenge
from mgface_edge.hardware.receiver import RefusedUnlock, Verifier
from mgface_edge.hardware.unlock import Unlock, public_key_text
from mgface_edge.mqtt.client import Message
from support.kiosk import grant, open_door, refusal, trust
from support.simulation import FAULTS, simulate
from support.waiting import wait_for

PIN = 17
KEY = Ed25519PrivateKey.generate()


@pytest.fixture
def start_lock(cli, pins, broker, listener):
    env = {"MGFACE_LOCK__PIN": PIN} | trust(cli)

    def start():
        lock = cli.start("lock", "--broker", broker.url, env=env)
        lock.wait_output("Connected")
        return lock

    return start


def wait_for_a_challenge(listener):
    """One made after the door subscribed. The door's own probe then makes sure that it has arrived."""
    listener.wait_latest("front/status", "online")
    listener.wait("lock/challenge", len(listener.settle().on("lock/challenge")) + 1)


def test_a_grant_pulses_once_and_nothing_else_does(cli, pins, broker, listener, start_lock):
    lock = start_lock()
    with open_door(broker.url, door={"pulse_seconds": 0.2}) as door:
        wait_for_a_challenge(listener)
        door.announce(refusal())
        door.announce(grant())
        wait_for(lambda: pins.levels(PIN) == [0, 1, 0])
        [unlock] = listener.wait("unlock")
        for payload in (unlock.text, json.dumps(unlock.json | {"id": "new"}), "x" * 100_000, "ON"):
            listener.publish(unlock.topic, payload)
        lock.wait_output("refused: malformed")
        assert lock.stop() == 0
        wait_for(lambda: door.faults() == ["lock_offline"])
    assert sum(pins.levels(PIN)) == 1
    told = [entry["reason"] for entry in cli.json_lines("log", "--kind", "lock")]
    assert told == ["pulsed", "repeated", "bad_signature", "malformed"]


def test_the_kiosk_says_why_its_lock_refused_it(cli, pins, broker, listener, start_lock, tmp_path):
    (tmp_path / "kiosk.pub").write_text(public_key_text(KEY))
    lock = start_lock()
    with open_door(broker.url) as door:
        wait_for_a_challenge(listener)
        for rubbish in ("", "[]", '{"id": "other", "outcome": "expired"}', '{"id": [], "outcome": {}}'):
            listener.publish("mgface/front/lock/result", rubbish)
        door.announce(grant(id="first"))
        assert wait_for(door.faults) == ["lock_refused"]
        lock.stop()
        trust(cli)
        start_lock()
        wait_for_a_challenge(listener)
        door.announce(grant())
        wait_for(lambda: not door.faults())
    assert {"id": "first"} in [entry["details"] for entry in cli.json_lines("log", "--reason", "bad_signature")]


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_the_relay_is_off_at_start_and_after_an_end_in_mid_pulse(pins, broker, listener, start_lock, end):
    lock = start_lock()
    assert pins.levels(PIN) == [0]
    with open_door(broker.url, door={"pulse_seconds": 60}) as door:
        wait_for_a_challenge(listener)
        door.announce(grant())
        wait_for(lambda: pins.level(PIN) == 1)
        getattr(lock, end)()
        wait_for(lambda: pins.level(PIN) == 0)
        (on_at, _, _), (off_at, _, _) = pins.writes(PIN)[1:3]
        assert off_at - on_at < 60, "it was the pulse's end that switched it off"
        listener.publish("mgface/front/unlock", listener.wait("unlock")[0].text, retain=True)
        start_lock().wait_output("refused: retained")
    assert sum(pins.levels(PIN)) == 1


def test_a_frozen_lock_process_cannot_hold_the_relay_on(pins, broker, listener, start_lock):
    lock = start_lock()
    with open_door(broker.url, door={"pulse_seconds": 1}) as door:
        wait_for_a_challenge(listener)
        door.announce(grant())
        wait_for(lambda: 1 in pins.levels(PIN))
        lock.process.send_signal(signal.SIGSTOP)
        assert wait_for(lambda: pins.levels(PIN) == [0, 1, 0])
        lock.kill()


def test_a_local_relay_needs_no_broker_and_is_off_after_its_timer_is_killed(pins, broker):
    broker.stop()
    relay = {"preset": "gpio", "pin": PIN, "active_low": True}
    with open_door(broker.url, connected=False, lock=relay, door={"pulse_seconds": 60}) as door:
        assert pins.levels(PIN) == [1]
        assert door.announce(grant())
        wait_for(lambda: pins.level(PIN) == 0)
        os.kill(pins.writes(PIN)[-1][2], signal.SIGKILL)
        wait_for(lambda: pins.level(PIN) == 1)
        wait_for(lambda: door.announce(grant()))
        wait_for(lambda: pins.level(PIN) == 0)
    assert pins.level(PIN) == 1


def test_the_lock_says_what_it_lacks(cli, pins, broker):
    assert "configs/lock.toml" in cli("lock", "--broker", broker.url, expect=2).stderr
    env = {"MGFACE_LOCK__PIN": PIN} | trust(cli)
    (pins.folder / "gpiochip15").write_text("")  # not this user's to open
    assert "gpio group" in cli("lock", "--broker", broker.url, env=env, expect=1).stderr
    (pins.folder / "gpiochip15").write_text("pinctrl-rp1")
    Path(env["MGFACE_LOCK__PUBLIC_KEY_FILE"]).write_text("paste it here")
    assert "lock-key" in cli("lock", "--broker", broker.url, env=env, expect=2).stderr
    assert set(pins.levels(PIN)) == {0}, "the relay is switched off before the key is read"


def test_stray_challenges_block_no_unlock(pins, broker, listener, start_lock):
    start_lock()
    with open_door(broker.url, door={"pulse_seconds": 0.2}) as door:
        for _ in range(2):
            wait_for_a_challenge(listener)
        for stray in ("0" * 32, "f" * 32, listener.on("lock/challenge")[0].text):
            listener.publish("mgface/front/lock/challenge", stray)
        door.announce(grant())
        assert listener.wait("lock/result")[0].json["outcome"] == "pulsed"


def test_the_kiosk_keeps_the_locks_newest_challenge_and_any_other_only_while_the_lock_is_silent(empty_home):
    def after(text, now):
        latest.hear(Message(text.encode(), retained=False), now)
        return latest.current[:2]

    latest, stray = LatestChallenge(KEY.public_key()), "f" * 32
    (empty_home / "lock-epoch").write_text("4000000000")  # the clock has gone back since the last start
    old, new = (make_challenge(KEY.public_key(), first_sequence(empty_home) + sent) for sent in (99, 0))
    assert after(stray, 0) == (stray, 0)
    assert after(old, 1) == (old, 1)
    assert after(new, 2) == after(stray, 3) == after(old, 4) == after(new, 5) == (new, 2)
    assert after(stray, 8) == (stray, 8)


def test_the_key_is_made_once_for_its_owner_only(cli, empty_home):
    assert cli("lock-key").stdout == cli("lock-key").stdout
    assert stat.S_IMODE((empty_home / "unlock.key").stat().st_mode) == 0o600
    (empty_home / "unlock.key").write_bytes(b"torn")
    assert "is damaged" in cli("lock-key", expect=1).stderr


def made_for(verifier, key=KEY, **changes) -> Unlock:
    """Its challenge is from second 100 of the lock's clock, and it lives until second 103."""
    fields = {"id": "a", "door": "front", "cause": "face", "expires": "2027-01-05T07:02:03.000+00:00"}
    fields |= {"pulse_seconds": 3.0, "challenge": verifier.new_challenge(100), "challenge_ms": 3000}
    return Unlock(**fields | changes).signed(key)


def judge(verifier, unlock, now):
    try:
        verifier.accept(Message(unlock.model_dump_json().encode(), retained=False), now)
    except RefusedUnlock as why:
        return str(why)
    return "accepted"


@pytest.mark.parametrize(
    ("changes", "now", "verdict"),
    [
        ({}, 103, "accepted"),
        ({}, 103.001, "expired"),
        ({"door": "back"}, 101, "other_door"),
        ({"key": Ed25519PrivateKey.generate()}, 101, "bad_signature"),
        ({"challenge": None}, 101, "unknown_challenge"),
        ({"challenge": "from-before-a-restart"}, 101, "unknown_challenge"),
        ({"challenge_ms": 10**9}, 161, "unknown_challenge"),
    ],
)
def test_signature_door_and_expiry_are_checked(changes, now, verdict):
    verifier = Verifier("front", KEY.public_key())
    assert judge(verifier, made_for(verifier, **changes), now) == verdict


@pytest.mark.parametrize("field", sorted(set(Unlock.model_fields) - {"signature"}))
def test_the_signature_covers_every_field(field):
    verifier = Verifier("front", KEY.public_key())
    other = {"cause": "remote", "pulse_seconds": 60.0, "challenge_ms": 60_000}.get(field, "other")
    assert judge(verifier, made_for(verifier).model_copy(update={field: other}), 101) == "bad_signature"


JSON = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.lists(st.integers())


@given(st.binary() | st.dictionaries(st.sampled_from(list(Unlock.model_fields)), JSON))
def test_whatever_the_kiosk_did_not_sign_is_refused(damage):
    verifier = Verifier("front", KEY.public_key())
    stranger = made_for(verifier, key=Ed25519PrivateKey.from_private_bytes(bytes(32))).model_dump()
    payload = damage if isinstance(damage, bytes) else json.dumps(stranger | damage).encode()
    with pytest.raises(RefusedUnlock, match=r"malformed|bad_signature"):
        verifier.accept(Message(payload, retained=False), 101)


@pytest.mark.usefixtures("needs_mosquitto")
def test_no_pulse_is_late_repeated_or_unearned_whatever_fails(tmp_path):
    outcome = simulate(tmp_path, approaches=30, fault_rounds=1, seed=1)
    assert set(outcome.faults) == set(FAULTS)
    assert min(outcome.pulses, outcome.cards) > len(FAULTS)
    assert (outcome.bad_pulses, outcome.bad_cards, outcome.left_on) == (0, 0, False)
    assert {"expired", "bad_signature", "unknown_challenge"} <= set(outcome.refused_by_lock)
