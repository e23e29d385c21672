"""Badges, PINs, passes, second factors, modes and the lock's answer, with no hardware or real time."""

from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mgface_edge.access.policy import AccessPolicy, OwnerPolicy
from mgface_edge.access.settings import RulesSettings
from mgface_edge.clock import Moment
from mgface_edge.credentials import BadgeRead, FaceCredential, FaceLeft, PassScanned, PinEntered
from mgface_edge.errors import UserError
from mgface_edge.events import Alarm, LockAnswered, ModeChanged
from mgface_edge.people.person import Person, QrPass
from mgface_edge.reasons import Reason
from support.controller import NOON, Rig

ANN = Person("ann", "Ann", frozenset({"pharmacists"}), badges=("1:1",), pin_hash="1111", passes=(QrPass("q", "ANN"),))
BOB = Person("bob", "Bob", frozenset({"cleaners"}), badges=("1:2",), pin_hash="2222")
PHARMACY = {"allow": [{}, {"groups": ["pharmacists"], "credentials": ["face+badge", "Badge + PIN"]}]}


class Door(Rig):
    def __init__(self, rules=None, people=(ANN, BOB), **options):
        super().__init__(people, rules, **options)

    def show(self, *steps):
        """Each is "badge 1:1", "pin 1111", "pass ANN", "face ann", "spoof ann", "leave ann", or seconds to wait."""
        for step in steps:
            if not isinstance(step, str):
                self.wait(step)
                continue
            kind, value = step.split()
            refusal = Reason.SPOOF if kind == "spoof" else None
            face = FaceCredential(value, value, self.now, self.now, refusal, masked=False)
            shown = {"badge": BadgeRead, "pin": PinEntered, "pass": PassScanned}.get(kind)
            self.controller.handle(shown(value, self.now) if shown else FaceLeft(value) if kind == "leave" else face)
        return self

    def outcomes(self):
        return [(one.person_id, one.reason, "+".join(one.credentials)) for one in self.wait(16).decisions]

    def alarm(self):
        return [alarm.active for alarm in self.wait(0.1).of_kind(Alarm) if alarm.name == "guessing"][-1]


@pytest.mark.parametrize("step", ["badge 1:1", "pass ANN", "face ann"])
def test_by_default_a_face_a_badge_or_a_pass_opens_by_itself(step):
    door = Door().show(step)
    assert door.outcomes() == [("ann", "granted", step.split()[0])]
    assert len(door.lock.pulses) == 1


def test_what_nobody_holds_opens_nothing_and_a_plain_number_is_no_card():
    door = Door().show("badge 1", "pass X", "pin 1111")
    assert [reason for _, reason, _ in door.outcomes()] == ["unknown_badge", "unknown_pass", "credential_not_accepted"]
    assert door.decisions[0].unknown_badge == "1" and not door.lock.pulses


@pytest.mark.parametrize("pair", [("face ann", "badge 1:1"), ("badge 1:1", "pin 1111")])
@pytest.mark.parametrize("order", [1, -1])
def test_two_factors_come_in_either_order_within_15_seconds(pair, order):
    first, second = pair[::order]
    door = Door(PHARMACY).show(first, 14.5)
    assert not door.decisions and len(door.prompts) == 1
    assert door.show(second).outcomes() == [("ann", "granted", f"{first.split()[0]}+{second.split()[0]}")]
    late = Door(PHARMACY).show(first, "leave ann", 15.1, second)
    assert [reason for _, reason, _ in late.outcomes()] == ["second_factor_missing"] * 2


@pytest.mark.parametrize(
    "steps",
    [("badge 1:1", "pin 2222"), ("pin 2222", "badge 1:1"), ("badge 1:1", "spoof ann"), ("face ann", "pin 1111")],
)
def test_a_general_rule_anothers_pin_or_a_photo_is_no_way_round_a_second_factor(steps):
    assert not Door(PHARMACY).show(*steps, 16).lock.pulses


def test_two_peoples_factors_never_add_up():
    both = {"allow": [{"credentials": ["face+badge"]}]}
    assert not Door(both).show("badge 1:1", "face bob", 16).lock.pulses


def test_a_credential_that_is_revoked_while_it_waits_opens_nothing():
    door = Door(PHARMACY).show("badge 1:1")
    door.people.change("ann", badges=())
    assert [reason for _, reason, _ in door.show("face ann").outcomes()] == ["unknown_badge"]


def test_with_a_badge_first_only_its_holder_is_compared_and_nobody_before_it():
    door = Door(PHARMACY, start="badge")
    assert not door.controller.face_request.wanted
    request = door.show("badge 1:1").controller.face_request
    assert (request.wanted, request.claimed_person_id) == (True, "ann")
    assert not door.wait(16).controller.face_request.wanted


def test_a_face_that_follows_its_own_badge_does_not_open_again():
    door = Door().show("badge 1:1", 0.3, "face ann", 1, "face ann", "face bob")
    assert door.outcomes() == [("ann", "granted", "badge"), ("bob", "granted", "face")]


def test_a_pin_alone_opens_only_for_those_whom_a_rule_names_and_never_for_one_of_two():
    rules = {"allow": [{}, {"groups": ["cleaners"], "credentials": ["pin"]}]}
    assert Door(rules).show("pin 1111", "pin 2222").outcomes() == [
        (None, "wrong_pin", "pin"),
        ("bob", "granted", "pin"),
    ]
    twin = Person("twin", "Twin", BOB.groups, pin_hash="2222")
    assert not Door(rules, (BOB, twin)).show("pin 2222").lock.pulses


def test_guessing_pins_alone_is_slowed_to_two_a_minute_and_badges_still_work():
    door = Door({"allow": [{"credentials": ["pin", "badge"]}]})
    for number in range(120):
        door.show(f"pin 9{number:03}", 0.5)
    assert [one.reason for one in door.decisions].count("wrong_pin") <= 5 + 2
    assert door.alarm() and door.show("badge 1:2").decisions[-1].granted
    assert door.show(30, "pin 1111").decisions[-1].granted


def test_five_wrong_pins_block_that_persons_pin_for_a_while_and_nobody_elses():
    door = Door({"allow": [{"credentials": ["badge+pin"]}]}).show(*["badge 1:1", "pin 0000"] * 5)
    assert door.alarm()
    door.show("badge 1:1", "pin 1111", "badge 1:2", "pin 2222", 300, "badge 1:1", "pin 1111")
    assert [one.reason for one in door.decisions] == ["wrong_pin"] * 5 + ["too_many_pins", "granted", "granted"]
    assert not door.alarm()


def test_a_flood_of_unknown_badges_is_tried_once_a_second_and_a_member_waits_no_longer():
    door = Door()
    for number in range(100):
        door.show(f"badge 9:{number}", 0.1)
    assert len(door.decisions) <= 5 + 10 and door.alarm()
    assert door.show("badge 1:1", 1.1).decisions[-1].granted


def test_a_one_use_pass_opens_once_across_restarts_and_is_not_spent_by_a_failed_unlock(tmp_path):
    visitor = Person("v", "V", passes=(QrPass("q1", "V", ("front",), one_use=True),))
    door = Door(people=[visitor], home=tmp_path)
    door.lock.outcome = "broker_offline"
    door.show("pass V")
    door.lock.outcome = "sent"
    assert [one.unlock for one in door.show("pass V").decisions] == ["broker_offline", "sent"]
    assert Door(people=[visitor], home=tmp_path).show("pass V").outcomes() == [("v", "pass_used", "pass")]
    assert not Door(people=[visitor], home=tmp_path / "unwritable").show("pass V").lock.pulses


@pytest.mark.parametrize(
    ("limits", "reason"),
    [
        ({"doors": ("back",)}, "pass_not_valid"),
        ({"valid_until": datetime(2030, 6, 5, 12)}, "expired"),
        ({"valid_from": datetime(2030, 6, 5, 12, 1)}, "not_yet_valid"),
        ({"valid_from": datetime(2030, 6, 5, 12), "valid_until": datetime(2030, 6, 5, 12, 1)}, "granted"),
    ],
)
def test_a_pass_holds_at_its_doors_and_hours(limits, reason):
    visitor = Person("v", "V", passes=(QrPass("q", "V", **limits),))
    assert Door(people=[visitor]).show("pass V").decisions[0].reason == reason


class Panel:
    online = True

    def __init__(self):
        self.cards = []

    def can_send(self, card):
        return ":" in card

    def send(self, card, deadline, on_answer):
        self.cards.append(card)
        self.on_answer = on_answer
        return True


def test_a_panel_gets_the_card_once_and_someone_without_one_is_refused():
    panel = Panel()
    door = Door(people=(ANN, Person("cy", "Cy")), panel=panel, has_lock=False).show(
        "face ann", 1, "face ann", "face cy"
    )
    panel.on_answer("panel_denied")
    assert door.outcomes() == [("ann", "granted", "face"), ("cy", "no_card_number", "face")]
    assert panel.cards == ["1:1"] and not door.lock.pulses
    assert door.of_kind(LockAnswered) == [LockAnswered(door.decisions[0].id, "panel_denied")]


def test_a_panel_gets_the_card_once_though_the_doors_own_lock_fails():
    panel = Panel()
    door = Door(panel=panel)
    door.lock.outcome = "relay_failed"
    door.show("face ann", 3, "face ann", 3, "face ann")
    assert panel.cards == ["1:1"] and [decision.unlock for decision in door.decisions] == ["sent"]


@pytest.mark.parametrize("answer", ["pulsed", "bad_signature", None])
def test_each_unlock_of_a_lock_that_answers_gets_one_answer(answer):
    door = Door()
    door.lock.answers = True
    door.show("badge 1:1")
    if answer:
        door.lock.on_answer(answer)
    assert door.decisions[0].awaits_answer
    assert [event.outcome for event in door.wait(10).of_kind(LockAnswered)] == [answer or "no_answer"]


def test_a_lockdown_from_elsewhere_ends_a_hold_open_for_good():
    door = Door()
    door.controller.hold_open(60)
    door.locked_down = True
    count = len(door.wait(5).lock.pulses)
    with pytest.raises(UserError, match="lockdown"):
        door.controller.hold_open(60)
    assert door.controller.unlock(door.now) == ("lockdown", None)
    door.locked_down = False
    assert len(door.wait(5).lock.pulses) == count == 1
    assert [event.mode for event in door.of_kind(ModeChanged)] == ["hold_open", "lockdown", "normal"]


STEPS = ["badge 1:1", "badge 1:2", "badge 9", "pin 1111", "pin 2222", "pass ANN", "face ann", "face bob", "spoof ann"]


@given(st.lists(st.sampled_from([*STEPS, "leave ann", "leave bob", 0.5, 8, 16]), max_size=30))
def test_each_pulse_is_earned_by_one_persons_own_fresh_credentials(steps):
    door, shown_at = Door({"allow": [{"credentials": ["face+badge", "badge+pin"]}]}), {}
    for step in steps:
        shown_at[step], before = door.now, len(door.decisions)
        for decision in door.show(step).decisions[before:]:
            if decision.granted:
                person = door.people[decision.person_id]
                own = {"face": person.id, "badge": person.badges[0], "pin": person.pin_hash}
                fresh = {kind for kind in own if shown_at.get(f"{kind} {own[kind]}", 0) > shown_at[step] - 15}
                assert "badge" in fresh and len(fresh) >= 2
    assert len(door.lock.pulses) == sum(decision.granted for decision in door.decisions)


def check(person, own=None, owners=None, trusted=True, masked=None, door="front"):
    own, owners = (
        RulesSettings(time_zone="UTC", **rules) if rules is not None else None for rules in (own or {}, owners)
    )
    return AccessPolicy(door, own, owners and OwnerPolicy(owners)).check(person, Moment(NOON, NOON, trusted), masked)


def test_the_policy_gives_every_refusal_so_a_mask_refusal_hides_none_of_the_owners():
    verdict = check(BOB, {"mask": "required"}, {"allow": [{"groups": ["pharmacists"]}]}, masked=False)
    assert verdict.refusals == ("group_not_allowed", "mask_required")


def test_a_limit_binds_its_group_and_nobody_else():
    rules = {"limit": [{"groups": ["Cleaners"], "hours": "18:00-22:00"}]}
    assert (check(ANN, rules).refusals, check(BOB, rules).refusals) == ((), ("outside_schedule",))
    rules = {"limit": [{"groups": ["cleaners"], "doors": ["back"]}]}
    assert (check(BOB, rules).refusals, check(BOB, rules, door="back").refusals) == (("group_not_allowed",), ())
    assert check(BOB, rules | {"allow": [{"groups": ["nurses"]}]}, door="back").refusals


@pytest.mark.parametrize("holidays", [{"yearly_holidays": ["06-05"]}, {"holiday_calendars": ["gq"]}])
def test_a_holiday_can_recur_or_come_from_a_calendar(holidays):
    assert check(ANN, holidays).refusals == ("holiday",)
    assert not check(ANN, {"yearly_holidays": ["05-06"], "holiday_calendars": ["DE-BY"]}).refusals


def test_the_owners_and_the_doors_credentials_must_both_be_met():
    own, owners = ({"allow": [{"credentials": [entry]}]} for entry in ("badge+pin", "face"))
    assert check(ANN, own, owners).combinations == {frozenset({"face", "badge", "pin"})}
    assert not check(ANN, {}, own).accepts({"face"})


def test_a_wrong_clock_is_no_way_round_a_second_factor_by_night():
    rules = {"allow": [{}, {"hours": "20:00-06:00", "credentials": ["face+badge"]}]}
    assert check(ANN, rules).accepts({"face"})
    assert check(ANN, rules, trusted=False).refusals == ("clock_wrong",)
