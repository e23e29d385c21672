"""From scenes to decisions, with no model, camera or real time."""

import gc
import weakref
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mgface_edge.credentials import BadgeRead
from mgface_edge.domain import Frame
from mgface_edge.face.bundle import Limits
from mgface_edge.face.scene import Detection, Scene
from mgface_edge.reasons import Reason
from support.approaches import EVERYONE, MEMBERS, STRANGER_RATE, Entrance, Visitor

PRINT = Visitor("a", liveness=-8)
MASKED_AND_UNRECOGNISED = Visitor("a", masked=True, false_accept_rate=0.2)


def test_a_member_is_let_in_on_the_third_frame_and_only_once():
    door = Entrance().show("a", 60)
    assert door.outcomes() == [("a", "granted")]
    assert door.decisions[0].latency_ms == round(2000 / 30)


def test_a_decided_face_is_encoded_twice_a_second_and_checked_for_liveness_no_more():
    door = Entrance().show("a", 10)
    assert len(door.encoded) <= 3 + 2 * 10
    assert len(door.checked_live) == 3


@pytest.mark.parametrize(("gap_seconds", "grants"), [(0.1, 1), (1.4, 1), (1.6, 2)])
@pytest.mark.parametrize("track", [0, 1])
def test_only_an_absence_of_one_and_a_half_seconds_makes_a_return(gap_seconds, grants, track):
    assert Entrance().show("a", 1).nobody(gap_seconds).show("a", 1, track).outcomes() == [("a", "granted")] * grants


def test_a_stalled_camera_does_not_make_the_same_person_new():
    door = Entrance().show("a", 1)
    door.now += 3
    assert not door.no_frame()
    assert door.show("a", 1).outcomes() == [("a", "granted")]


def test_a_camera_that_stays_dead_ends_the_approach():
    door = Entrance().show("x", 1)
    door.now += 10
    assert [decision.reason for decision in door.no_frame()] == ["unknown"]


@pytest.mark.parametrize("cut", [True, False])
def test_the_next_in_line_is_not_held_up(cut):
    door = Entrance().show("a", 1).show("b", 1, cut=cut).show("x", 1, cut=cut).show("c", 1, cut=cut)
    assert door.granted() == ["a", "b", "c"]
    assert (None, "unknown") in door.outcomes()


@pytest.mark.parametrize("cosine", [0.4, 0.6])
def test_a_look_alike_member_next_in_line_gets_their_own_grant(cosine):
    door = Entrance().show("a", 1).show(Visitor("b", like=("a", cosine)), 3)
    assert door.outcomes() == [("a", "granted"), ("b", "granted")]


@pytest.mark.parametrize("hidden", [Visitor("a", flaw=Reason.COVERED), Visitor("x", like=("a", 0.4))])
def test_a_hand_across_the_face_does_not_open_the_door_again(hidden):
    assert Entrance().show("a", 1).show(hidden, 3).show("a", 1).outcomes() == [("a", "granted")]


INTERLUDES = {
    "steps back": lambda door, seconds: door.show(Visitor("a", flaw=Reason.TOO_SMALL), seconds),
    "looks away": lambda door, seconds: door.show(Visitor("a", flaw=Reason.TURNED_AWAY), seconds),
    "is blurred": lambda door, seconds: door.show(Visitor("a", flaw=Reason.BLURRED), seconds),
    "wears a mask": lambda door, seconds: door.show(Visitor("a", masked=True), seconds),
    "is leant across": lambda door, seconds: door.show("x", seconds, track=1, behind=[0]),
    "is missed": lambda door, seconds: door.nobody(min(seconds, 1.3)).show("a", 0.1),
    "the camera freezes": lambda door, seconds: door.freeze(seconds),
}


@given(st.lists(st.tuples(st.sampled_from(list(INTERLUDES)), st.floats(0.1, 30), st.booleans()), max_size=6))
@example([(name, 20, True) for name in INTERLUDES])
def test_someone_who_never_leaves_the_picture_is_let_in_once(interludes):
    door = Entrance(fps=10).show("a", 1)
    for name, seconds, faces_the_door_again in interludes:
        INTERLUDES[name](door, seconds)
        if faces_the_door_again:
            door.show("a", 1)
    assert [outcome for outcome in door.show("a", 1).outcomes() if outcome[0]] == [("a", "granted")]


def test_a_face_that_never_changes_is_refused_once():
    assert Entrance().show("a", 1 / 30).freeze(20).outcomes() == [(None, "stale_frame")]


def test_a_frozen_camera_that_recovers_costs_no_refusal():
    assert Entrance().show("a", 1 / 30).freeze(20).show("a", 1).outcomes() == [("a", "granted")]


def test_the_time_that_a_camera_was_dead_is_no_part_of_a_latency():
    door = Entrance().show("x", 1)
    door.now += 10
    assert door.no_frame()
    back_at = door.now
    detection = Detection(Frame(None, back_at), Visitor("a"), 0, *[back_at - 11] * 3)
    assert (
        door.face.associator.see(Scene(back_at, frozenset({0}), detection), welcome_newcomers=True).first_seen_at
        == back_at
    )


def test_a_far_face_that_inherits_a_members_track_does_not_keep_them_out():
    door = Entrance().show("a", 1).show(Visitor("x", flaw=Reason.TOO_SMALL), 20).show("a", 1, track=1, behind=[0])
    assert door.granted() == ["a", "a"]


def test_two_people_who_take_turns_at_being_nearest_get_one_decision_each():
    door = Entrance()
    for _ in range(5):
        door.show("a", 2, track=0, behind=[1]).show("b", 2, track=1, behind=[0])
    assert door.outcomes() == [("a", "granted"), ("b", "granted")]


def test_a_refusal_never_names_the_nearest_miss():
    door = Entrance().show("x", 1)
    assert door.outcomes() == [(None, "unknown")]
    assert door.decisions[0].name is None


def test_a_stranger_who_lingers_is_refused_once_while_still_there_and_gets_no_late_lucky_frame():
    door = Entrance().show("x", 10)
    assert [decision.reason for decision in door.decisions] == ["unknown"]
    door.show(Visitor("x", false_accept_rate=1e-9), 50, cut=False)
    assert door.outcomes() == [(None, "unknown")]


@given(st.lists(st.tuples(st.floats(0.1, 8), st.floats(1.6, 60)), min_size=1, max_size=11), st.booleans())
def test_a_stranger_who_returns_ten_times_holds_tickets_worth_no_more_than_the_rate(visits, masked):
    door = Entrance(fps=10)
    for stay_seconds, away_seconds in visits:
        door.show(Visitor("x", masked=masked), stay_seconds).nobody(2)
        door.now += away_seconds
    assert sum(door.spent) <= STRANGER_RATE * (1 + 1e-9)


def test_lingering_does_not_earn_a_fresh_first_attempt():
    door = Entrance(fps=10).show("x", 200).nobody().show("x", 10)
    assert sum(door.spent) == pytest.approx(0.64 * STRANGER_RATE)


def test_playing_with_a_mask_buys_only_a_few_more_tickets():
    door = Entrance(fps=10)
    for turn in range(40):
        door.show(Visitor("x", masked=bool(turn % 2)), 8, cut=False)
    assert sum(door.spent) <= 0.72 * STRANGER_RATE * (1 + 1e-9)


@pytest.mark.parametrize("relief", ["a member is let in", "a quiet spell"])
def test_a_hard_face_is_not_held_to_a_retry_for_ever(relief):
    hard = Visitor("b", masked=True, false_accept_rate=STRANGER_RATE / 10)
    door = Entrance().show("x", 1).nobody().show(hard, 1).nobody()
    assert door.granted() == []
    door.show("a", 1) if relief == "a member is let in" else door.nobody(100)
    assert door.show(hard, 1).granted()[-1] == "b"


def test_a_member_behind_a_stranger_who_tried_thirty_times_gets_in():
    door = Entrance(fps=10)
    for _ in range(30):
        door.show("x", 1).nobody()
    assert door.show(Visitor("a", false_accept_rate=1e-5), 1).granted() == ["a"]


def test_a_member_who_lowers_the_mask_at_once_gets_one_decision():
    door = Entrance().show(MASKED_AND_UNRECOGNISED, 2).show("a", 1, cut=False)
    assert door.outcomes() == [("a", "granted")]


def test_a_member_who_is_refused_and_then_lowers_the_mask_gets_in():
    door = Entrance().show(MASKED_AND_UNRECOGNISED, 30).show("a", 2, cut=False)
    assert door.outcomes() == [(None, "unknown"), ("a", "granted")]


def test_a_member_who_comes_into_better_light_gets_in():
    assert Entrance().show(Visitor("a", false_accept_rate=0.1), 4).show("a", 3, cut=False).granted() == ["a"]


def test_taking_off_the_mask_after_a_grant_opens_nothing_more():
    assert Entrance().show(Visitor("a", masked=True), 1).show("a", 5).outcomes() == [("a", "granted")]


def test_one_member_taken_for_two_people_is_let_in_once():
    unlike_herself = Visitor("a", like=("z", 0.99))
    assert Entrance().show("a", 1).show(unlike_herself, 5).outcomes() == [("a", "granted")]


def test_nothing_of_a_face_is_kept_after_its_approach():
    door = Entrance().show("x", 1)
    look = weakref.ref(door.face.associator.approaches[0].pictures[0].features)
    door.nobody()
    gc.collect()
    assert look() is None


@pytest.mark.parametrize(("policy", "masked"), [("required", False), ("forbidden", True)])
def test_the_mask_policy_refuses_until_it_is_met(policy, masked):
    wrong, right = Visitor("a", masked=masked), Visitor("a", masked=not masked)
    assert Entrance({"mask": policy}).show(wrong, 1).show(right, 1).outcomes() == [("a", "granted")]
    slow = Entrance({"mask": policy}).show(wrong, 10).show(right, 2)
    assert slow.outcomes() == [("a", f"mask_{policy}"), ("a", "granted")]


def test_a_refusal_by_rule_is_immediate_once_the_face_is_live():
    door = Entrance()
    door.people.change("a", suspended=True)
    assert [decision.reason for decision in door.show("a", 0.1).decisions] == ["suspended"]
    assert door.nobody().show(PRINT, 1).outcomes()[1:] == [("a", "spoof")]


def test_a_lockdown_or_an_erasure_in_the_middle_of_an_approach_holds():
    doubtful = Visitor("a", liveness=-1)
    locked, erased = Entrance().show(doubtful, 0.5), Entrance().show(doubtful, 0.5)
    locked.locked_down = True
    del erased.people["a"]
    assert locked.show("a", 1).outcomes() == [("a", "lockdown")]
    assert erased.show("a", 1).outcomes() == [(None, "unknown")]


def test_observing_judges_in_full_and_grants_nothing():
    door = Entrance({"observe_only": True}).show("b", 5).nobody().show(PRINT, 1)
    assert door.outcomes() == [("b", "observe_only"), ("a", "spoof")]
    assert door.granted() == []


def test_an_old_frame_never_grants_but_the_next_fresh_one_does():
    door = Entrance()
    door.lag_seconds = 0.6
    assert door.show("a", 1).granted() == []
    door.lag_seconds = 0
    assert door.show("a", 1).outcomes() == [("a", "granted")]
    door.lag_seconds = 0.6
    assert door.show("b", 5).outcomes()[-1] == ("b", "stale_frame")


def test_one_frame_that_is_plainly_a_print_ends_the_attempt():
    door = Entrance().show("a", 1 / 30).show(Visitor("a", liveness=-12), 1 / 30, cut=False).show("a", 10, cut=False)
    assert door.outcomes() == [("a", "spoof")]


def test_a_doubtful_print_is_refused_and_a_few_good_frames_do_not_save_it():
    poor = Visitor("a", liveness=-3)
    door = Entrance().show(poor, 1).show("a", 0.3, cut=False).show(poor, 5, cut=False).show("a", 30, cut=False)
    assert door.outcomes() == [("a", "spoof")]


@pytest.mark.parametrize(
    ("score", "depth_px", "opens"), [(5, 0.13, True), (1, 0.13, False), (1, 0.3, True), (-1, 9, False)]
)
def test_a_thin_margin_of_one_cue_needs_more_of_another(score, depth_px, opens):
    assert Entrance().show(Visitor("a", liveness=score, depth_px=depth_px), 10).granted() == ["a"] * opens


def test_a_room_that_shows_only_far_from_the_head_does_not_clear_a_screen():
    assert Entrance().show(Visitor("a", liveness=4, doorway=0.02, room=0.9), 10).granted() == []


def test_three_lucky_pictures_of_a_paper_mask_are_not_enough():
    door = Entrance(fps=10).show(Visitor("a", liveness=2.5, depth_px=0.2), 0.4)
    assert door.show(Visitor("a", liveness=-2, depth_px=0.2), 5, cut=False).granted() == []


@pytest.mark.parametrize("who", ["a", "x"])
@pytest.mark.parametrize(
    ("cues", "reason"),
    [
        ({"doorway": 0.02}, "spoof"),
        ({"liveness": -8}, "spoof"),
        ({"depth_px": 0.05}, "prompt_unanswered"),
        ({"doorway": None}, "prompt_unanswered"),
    ],
)
def test_a_members_picture_and_a_strangers_get_the_same_answers_at_the_same_times(who, cues, reason):
    door, shown = Entrance(), []
    door.people.change("a", suspended=True)
    while not door.decisions:
        shown.append(door.show(Visitor(who, **cues), 1 / 30, cut=False).face.nearest.refusal)
    assert door.decisions[0].reason == reason
    assert door.decisions[0].latency_ms == {"spoof": 1833, "prompt_unanswered": 5433}[reason]
    assert len(door.prompts) == (reason != "spoof")
    assert not any(shown)


def test_a_live_strangers_answer_is_due_when_a_members_picture_is_refused():
    stranger, picture = Entrance(), Entrance()
    while not picture.decisions:
        stranger.show("x", 1 / 30, cut=False)
        picture.show(Visitor("a", doorway=0.02), 1 / 30, cut=False)
        assert stranger.face.nearest.answer_is_due == bool(picture.decisions)


def follow_prompts(door, visitor, seconds, left=0.3):
    """Turns as told, 0.3 s later or more."""
    earlier, turn = len(door.prompts), 0
    for _ in range(round(seconds / 0.3)):
        code = ["face_camera", *door.prompts[earlier:]][-1]
        door.show(replace(visitor, turn=turn), 0.3, cut=False)
        turn = {"turn_left": left, "turn_right": -left}.get(code, 0)
    return door


@pytest.mark.parametrize(("who", "outcome"), [("a", ("a", "granted")), ("x", (None, "unknown"))])
def test_with_no_doorway_to_go_by_answering_the_prompts_settles_it(who, outcome):
    door = follow_prompts(Entrance(), Visitor(who, doorway=None), 20)
    assert door.outcomes() == [outcome]
    assert len([code for code in door.prompts if code != "face_camera"]) == 3


def test_turning_the_wrong_way_is_no_answer():
    door = follow_prompts(Entrance(), Visitor("a", doorway=None), 20, left=-0.3)
    assert door.outcomes() == [("a", "prompt_unanswered")]


@pytest.mark.parametrize("cues", [{"doorway": 0.02}, {"doorway": None, "depth_px": 0.05}])
def test_answered_prompts_do_not_excuse_a_missing_doorway_or_a_flat_face(cues):
    assert follow_prompts(Entrance(), Visitor("a", **cues), 20).granted() == []


def test_someone_very_still_gets_in_by_a_blink_while_the_prompt_shows():
    door = Entrance().show(Visitor("a", depth_px=0.05), 3).show("a", 0.3, cut=False)
    assert door.prompts
    assert door.outcomes() == [("a", "granted")]


def test_failed_prompts_are_limited_raise_no_alarm_and_keep_nobody_out_who_needs_none():
    door = Entrance(fps=10)
    for _ in range(4):
        door.show(Visitor("a", doorway=None), 6).nobody()
    assert len(door.prompts) == 3
    assert not door.face.spoofs.alarm(door.now)
    follow_prompts(door.show("b", 1).nobody(30), Visitor("a", doorway=None), 25)
    assert door.outcomes()[2:] == [
        ("a", "prompt_unanswered"),
        ("a", "too_many_prompts"),
        ("b", "granted"),
        ("a", "granted"),
    ]


@pytest.mark.parametrize("seconds_a_turn", [1, 2, 3])
def test_a_recording_of_turns_played_for_five_minutes_does_not_fit(seconds_a_turn):
    door = Entrance(fps=10)
    while door.now < 1300:
        for turn in (0.3, -0.3) * 4:
            door.show(Visitor("a", doorway=None), 0.8 * seconds_a_turn, cut=False)
            door.show(Visitor("a", doorway=None, turn=turn), 0.2 * seconds_a_turn, cut=False)
        door.nobody()
    assert door.granted() == []
    assert "too_many_prompts" in {decision.reason for decision in door.decisions}


def test_a_crowd_that_hides_the_doorway_is_no_spoof():
    door = Entrance().show(Visitor("a", doorway=0.02), 3, behind=[1], beside="x")
    assert door.prompts
    assert door.outcomes() == [("a", "one_at_a_time")]


@pytest.mark.parametrize("behind", ["a", "y"])
def test_whoever_stands_behind_a_nearer_stranger_is_told_to_come_one_at_a_time(behind):
    door = Entrance().show("x", 1, behind=[1], beside=behind)
    assert door.face.nearest.refusal == "one_at_a_time"
    assert door.outcomes() == [(None, "one_at_a_time")]


@pytest.mark.parametrize(("who", "granted"), [("a", ["a"]), ("b", []), ("x", [])])
def test_after_a_badge_the_face_is_compared_with_its_holder_alone(who, granted):
    door = Entrance({"allow": [{"credentials": ["face+badge"]}]})
    door.people.change("a", badges=("1",))
    door.controller.handle(BadgeRead("1", door.now))
    assert door.show(who, 2).granted() == granted
    assert set(door.verified) == {"a"}


def test_a_picture_swapped_in_for_a_live_face_is_no_second_factor():
    door = Entrance({"allow": [{"credentials": ["face+badge"]}]})
    door.people.change("a", badges=("1",))
    door.show("a", 1).show(Visitor("a", depth_px=0.02), 20)
    door.controller.handle(BadgeRead("1", door.now))
    assert door.show(Visitor("a", depth_px=0.02), 3, cut=False).granted() == []


def test_a_print_passes_only_where_liveness_is_off():
    assert Entrance(liveness=False).show(PRINT, 1).granted() == ["a"]


def test_a_masked_member_who_does_not_look_live_gets_in_by_lowering_the_mask():
    door = Entrance().show(Visitor("a", liveness=-3, masked=True), 5).show("a", 2, cut=False)
    assert door.outcomes() == [("a", "spoof"), ("a", "granted")]
    assert all(masked == visitor.masked for visitor, masked in door.checked_live)


# Each is perfect but for one cue, which a stranger's face could make up for if it were counted.
PICTURES = [PRINT, Visitor("a", liveness=-1), Visitor("a", depth_px=0.05), Visitor("a", doorway=None)]


@given(
    st.sampled_from(PICTURES),
    st.floats(0, Limits.same_face + 0.14),
    st.lists(st.tuples(st.booleans(), st.integers(1, 20), st.integers(0, 1), st.booleans()), max_size=20),
)
@example(PICTURES[2], 0.44, [(False, 20, 0, False), (True, 20, 0, False)] * 3)
@example(PICTURES[2], 0.59, [(True, 20, 0, True), (False, 20, 0, True)])
@example(PICTURES[1], 0.59, [(False, 4, 0, True), (True, 20, 0, True)])
def test_a_live_stranger_never_lends_liveness_to_a_picture(picture, cosine, turns):
    """Above `same_face` the two pass for one, so the tracker must see the swap. Below it, it need not."""
    stranger = Visitor("x", liveness=50, depth_px=5, doorway=1, like=("a", cosine))
    door, alike = Entrance(), cosine > Limits.same_face - 1e-6
    for is_picture, frames, track, cut in turns:
        door.show(picture if is_picture else stranger, frames / 30, track, behind=[1 - track], cut=cut or alike)
    door.show(picture, 0.5, cut=alike)
    assert picture in [visitor for visitor, _ in door.checked_live] or door.decisions
    assert door.granted() == []


@pytest.mark.parametrize("picture", PICTURES)
def test_not_even_a_live_look_alike_lends_liveness_to_a_picture_that_is_swapped_in(picture):
    assert Entrance().show(Visitor("x", like=("a", 0.6)), 1).show(picture, 10).granted() == []


def test_repeated_spoofs_raise_an_alarm_and_slow_only_the_face_that_was_shown():
    door = Entrance()
    for _ in range(3):
        assert not door.face.spoofs.alarm(door.now)
        door.show(PRINT, 1).nobody()
    assert door.face.spoofs.alarm(door.now)
    door.show("a", 1).nobody().show("b", 1).nobody(15).show("a", 1)
    assert door.outcomes()[3:] == [("a", "too_many_spoofs"), ("b", "granted"), ("a", "granted")]
    assert not door.face.spoofs.alarm(door.now + 300)


@pytest.mark.parametrize("flaw", [Reason.TOO_SMALL, Reason.TURNED_AWAY])
def test_someone_who_passes_by_is_not_matched_and_leaves_no_decision(flaw):
    door = Entrance().show(Visitor("a", flaw=flaw, walking=True), 5)
    assert door.outcomes() == []
    assert not door.spent


@pytest.mark.parametrize("flaw", [Reason.TOO_SMALL, Reason.TURNED_AWAY, Reason.BLURRED, Reason.CLIPPED, Reason.COVERED])
def test_someone_who_waits_with_a_poor_picture_is_told_why_and_gets_in_on_mending_it(flaw):
    assert Entrance().show(Visitor("a", flaw=flaw), 2).outcomes() == [(None, flaw)]
    assert Entrance().show(Visitor("a", flaw=flaw), 30).show("a", 1).outcomes() == [("a", "granted")]


def test_with_a_button_nobody_is_looked_at_until_it_is_pressed_and_a_press_is_good_for_one():
    door = Entrance(needs_button=True).show("a", 5)
    assert not door.encoded
    door.controller.press_button()
    assert door.show("a", 1).show("b", 2).outcomes() == [("a", "granted")]


def test_a_press_runs_out():
    door = Entrance(needs_button=True)
    door.controller.press_button()
    assert door.nobody(11).show("a", 2).outcomes() == []


def test_another_press_is_another_try_for_the_refused_but_no_second_grant():
    door = Entrance(needs_button=True)
    for visitor in (Visitor("a", false_accept_rate=0.1), "a", "a"):
        door.controller.press_button()
        door.show(visitor, 9, cut=False)
    assert door.outcomes() == [(None, "unknown"), ("a", "granted")]


visitors = st.builds(
    Visitor,
    who=st.sampled_from(EVERYONE),
    liveness=st.sampled_from([5.0, -8.0]),
    masked=st.booleans(),
    flaw=st.sampled_from([None, None, None, Reason.BLURRED, Reason.TOO_SMALL]),
)
stays = st.tuples(st.none() | visitors, st.floats(0.03, 4), st.integers(0, 2), st.booleans())


@given(st.lists(stays, max_size=15))
def test_in_any_crowd_a_grant_goes_only_to_the_member_in_view_and_never_twice_running(crowd):
    door = Entrance(fps=15)
    shown_live = set()
    for visitor, seconds, track, cut in crowd:
        before = len(door.granted())
        if visitor is None:
            door.nobody(seconds)
            assert len(door.granted()) == before
            continue
        door.show(visitor, seconds, track, cut=cut)
        if visitor.liveness > 0 and not visitor.flaw:
            shown_live.add(visitor.who)
        assert door.granted()[before:] in ([], [visitor.who])
    door.outcomes()
    assert set(door.granted()) <= shown_live & set(MEMBERS)
    for who in MEMBERS:
        times = [at for (_, at, _), holder in zip(door.lock.pulses, door.granted(), strict=True) if holder == who]
        assert all(later - earlier >= 1.5 for earlier, later in pairwise(times))
    assert not door.face.associator.approaches


@given(
    st.lists(st.tuples(st.sampled_from(EVERYONE), st.floats(0.7, 9), st.booleans()), max_size=10), st.integers(5, 30)
)
def test_each_separate_approach_ends_in_exactly_one_right_decision(queue, fps):
    door = Entrance(fps=fps)
    for who, seconds, masked in queue:
        door.show(Visitor(who, masked=masked), seconds).nobody(2)
    assert door.outcomes() == [(who, "granted") if who in MEMBERS else (None, "unknown") for who, *_ in queue]


def test_a_member_who_stays_gets_a_fresh_unlock_once_the_broker_is_back():
    door = Entrance()
    door.lock.outcome = "broker_offline"
    assert [decision.unlock for decision in door.show("a", 10).decisions] == ["broker_offline"]
    door.lock.outcome, back_at = "sent", door.now
    assert [decision.unlock for decision in door.show("a", 10, cut=False).decisions] == ["broker_offline", "sent"]
    [(_, earned_at, _)] = door.lock.pulses
    assert earned_at >= back_at
