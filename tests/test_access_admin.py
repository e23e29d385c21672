"""`access check`, the console's rules and an admin's unlock, through the admin layer."""

import pytest

from mgface_edge.admin import door as doors
from mgface_edge.admin import rules
from mgface_edge.admin.context import Actor, Admin, Forbidden, Role
from mgface_edge.admin.people import add_person
from mgface_edge.audit.entries import Query, find
from mgface_edge.config import load_config
from mgface_edge.errors import UserError
from support.kiosk import grant, open_door
from support.waiting import wait_for

CONFIG = '[rules]\ntime_zone = "UTC"\n[[rules.allow]]\ngroups = ["nurses"]\nhours = "07:00-19:00"\n'


@pytest.fixture
def admin(empty_home):
    admin = Admin.local(empty_home)
    for number, (name, group) in enumerate([("Nia", "nurses"), ("Cy", "cleaners")]):
        add_person(Admin.local(empty_home), {"name": name, "groups": frozenset({group}), "badges": (f"1:{number}",)})
    (empty_home / "config.toml").write_text(CONFIG)
    return Admin(admin.home, admin.actor, load_config, admin.ask)


def test_access_check_gives_every_reason(admin, cli):
    assert "Nia would get in at front" in cli("access", "check", "nia", "--at", "2030-01-07 18:59").stdout
    cli("people", "edit", "Nia", "--valid-until", "2030-01-07 12:00")
    found = cli.json("access", "check", "Nia", "--at", "2030-01-07 19:00", "--door", "Front")
    assert (found["allowed"], found["reasons"]) == (False, ["expired", "outside_schedule"])
    assert "Choose from front" in cli("access", "check", "Nia", "--door", "frnot", expect=2).stderr


def test_a_preview_names_who_gains_and_who_loses_and_what_matches_nothing(admin):
    def changes(**fields):
        found, warnings = rules.preview(admin, rules.parse_rules(fields))
        return [([one.name for one in change.gains], [one.name for one in change.loses]) for change in found], warnings

    assert changes(allow=[{"groups": ["cleaners"]}]) == ([(["Cy"], [])], [])
    assert changes(limit=[{"groups": ["nurses"], "hours": "07:00-18:59"}]) == ([([], ["Nia"])], [])
    assert changes(allow=[{"groups": ["nurses"], "hours": "8:00-9:00", "credentials": ["badge+pin"]}])[0] == [
        ([], ["Nia"])
    ]
    assert changes(yearly_holidays=["12-25"])[0] == [([], ["Nia"])]
    found, warnings = changes(allow=[{"groups": ["nurse"], "doors": ["fronnt"]}])
    assert not found and "Did you mean 'nurses'?" in warnings[0] and "Did you mean 'front'?" in warnings[1]


def test_moved_rules_hold_as_before_and_can_then_be_changed(admin):
    before = load_config().rules
    rules.move_config_rules(admin)
    book = rules.saved_rules(admin)
    assert load_config().rules == before and (book.from_file.allow, book.saved.allow) == ((), before.allow)
    rules.save(admin, rules.parse_rules({"allow": [{"groups": ["cleaners"]}]}), book.version)
    assert rules.check_access(admin, "Nia").refusals == ("group_not_allowed",)
    with pytest.raises(UserError, match="Someone else"):
        rules.save(admin, book.saved, book.version)


def test_damaged_rules_never_count_as_none(admin):
    (admin.home / "rules.json").write_bytes(b"")
    with pytest.raises(UserError, match="damaged"):
        load_config()


def test_let_in_waives_the_mask_and_no_other_rule(admin, broker, listener):
    with open_door(broker.url, rules={"mask": "required", "allow": [{"groups": ["nurses"]}]}) as door:
        reception = door.site.admin(Actor("desk", Role.RECEPTION))
        with pytest.raises(UserError, match="no rule lets"):
            doors.let_in(reception, "Cy")
        assert not listener.settle().on("unlock")
        doors.let_in(reception, "Nia")
    assert len(listener.settle().on("unlock")) == 1
    logged = [(entry.door, entry.details["unlock"]) for entry in find(admin.home, Query(reasons=("let_in",)))]
    assert logged == [("front", "group_not_allowed"), ("front", "sent")]


def test_roles_hold_at_the_door(broker, listener):
    with open_door(broker.url) as door:
        for actor in (Actor("v", Role.VIEWER), Actor("r", Role.RECEPTION, frozenset({"back"}))):
            with pytest.raises(Forbidden):
                doors.unlock(door.site.admin(actor))
            with pytest.raises(Forbidden):
                doors.hold_open(door.site.admin(actor), None, 1)
        reception = door.site.admin(Actor("r", Role.RECEPTION))
        doors.set_mode(reception, "lockdown")
        with pytest.raises(Forbidden):
            doors.set_mode(reception, "normal")
    assert not listener.settle().on("unlock")


def test_the_log_has_what_the_lock_did_beside_the_grant(broker, listener, empty_home):
    listener.publish("mgface/front/lock/status", "offline", retain=True)
    with open_door(broker.url) as door:
        wait_for(lambda: "lock_offline" in door.faults())
        door.announce(grant())
        listener.publish("mgface/front/lock/status", "online")
        wait_for(lambda: "lock_offline" not in door.faults())
        door.announce(grant(id="second"))
        listener.publish("mgface/front/lock/result", '{"id": "second", "outcome": "bad_signature"}')
        wait_for(lambda: "lock_refused" in door.faults())
    entries = find(empty_home, Query(kinds=("decision",)))
    assert [(one.reason, one.details["lock"]) for one in entries] == [
        ("granted", "lock_offline"),
        ("granted", "bad_signature"),
    ]


def test_the_lock_boards_alarm_reaches_the_kiosk_and_is_not_published_again(broker, listener, empty_home):
    listener.publish("mgface/front/alarm/forced_open", "ON", retain=True)
    with open_door(broker.url) as door:
        wait_for(lambda: door.site.ask("status")["alarms"] == ["forced_open"])
    assert len(listener.settle().on("alarm/forced_open")) == 1
    assert [entry.reason for entry in find(empty_home, Query(kinds=("alarm",)))] == ["forced_open"]
