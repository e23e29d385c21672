"""People without a face: their badges, PINs and passes, from the commands to what a door looks up."""

from datetime import date, datetime

import cv2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mgface_edge.admin import credentials, people
from mgface_edge.admin.context import Actor, Admin, Forbidden, Role
from mgface_edge.admin.listing import list_groups, list_page
from mgface_edge.errors import UserError
from mgface_edge.people.backup import back_up
from mgface_edge.people.credentials import is_pass_code, parse_badge, parse_badges, pin_matches
from mgface_edge.people.directory import Directory
from mgface_edge.people.person import Person, new_person_id
from mgface_edge.people.restore import restore
from mgface_edge.people.store import Store
from support.people import PHRASE, everyone, home_bytes, names, put

LATER = datetime(2099, 1, 4, 17, 30)


def directory(home, known=None):
    known = Directory() if known is None else known
    with Store(home).reading() as gallery:
        known.catch_up(gallery)
    return known


@given(st.text() | st.from_regex(r" ?\d{1,4} ?:? ?\d{0,6}", fullmatch=True))
def test_a_badge_has_one_spelling_or_is_refused(text):
    try:
        badge = parse_badge(text)
    except UserError:
        return
    assert badge == parse_badge(badge) == ":".join(str(int(part)) for part in badge.split(":"))


def test_a_number_with_a_thousands_separator_is_not_two_badges():
    assert parse_badges("012:0034; 7, 7") == ("12:34", "7")
    for text in ("12,345", "1.2E+11", "0"):
        with pytest.raises(UserError):
            parse_badges(text)


def test_credentials_made_by_the_commands_work_after_a_restore_and_are_not_readable(cli, empty_home, tmp_path):
    ann = cli.json("people", "add", "Ann", "--groups", "nurses", "--badge", "012:034567")["id"]
    cli("people", "set-pin", "Ann", input="86420975\r\n")
    cli("people", "pass", "Ann", tmp_path / "pass.png", "--door", "front", "--one-use")
    code = cv2.QRCodeDetector().detectAndDecode(cv2.imread(str(tmp_path / "pass.png")))[0]
    assert is_pass_code(code)
    assert not [secret for secret in ("12:34567", "86420975", code) if secret.encode() in home_bytes(empty_home)]
    shown = cli("people", "show", "Ann", "--json").stdout
    assert "12:34567" in shown and "pin_hash" not in shown and "digest" not in shown

    back_up(empty_home, tmp_path / "b", PHRASE)
    restore(card := tmp_path / "card", tmp_path / "b", PHRASE)
    people.add_person(Admin.local(card), {"name": "Bo"})
    bo = credentials.set_pin(Admin.local(card), "Bo", "86420975")
    known = directory(card)
    holder, qr_pass = known.person_by_pass(code)
    assert known.person_by_badge("12:34567").id == holder.id == ann and known.person_by_badge("34567") is None
    assert (qr_pass.doors, qr_pass.one_use) == (("front",), True)
    assert {person.id for person in known.people_with_pin("86420975")} == {ann, bo.id}
    assert pin_matches(holder, "86420975") and not pin_matches(holder, "8642") and not known.people_with_pin("8642")


def test_a_lost_badge_is_revoked_alone_and_can_then_be_anothers(cli, empty_home):
    put(empty_home, Person(new_person_id(), "Ann", badges=("1:1", "1:2")), "Bo")
    known = directory(empty_home)
    assert "Ann" in cli("people", "edit", "Bo", "--badge", "1:1", expect=1).stderr
    cli("people", "revoke-badge", "Ann", "1:1")
    assert directory(empty_home, known).person_by_badge("1:1") is None and known.person_by_badge("1:2").name == "Ann"
    cli("people", "edit", "Bo", "--badge", "1:1")
    assert directory(empty_home, known).person_by_badge("1:1").name == "Bo"


def test_adding_never_changes_someone_who_is_enrolled(empty_home):
    admin = Admin.local(empty_home)
    people.add_person(admin, {"name": "Ann", "staff_id": "7", "badges": ("5",)})
    before = everyone(empty_home)
    for details in ({"name": "Bo", "staff_id": "7"}, {"name": "Bo", "badges": ("5",)}):
        with pytest.raises(UserError, match="already"):
            people.add_person(admin, details)
    with pytest.raises(UserError, match="4 to 12"):
        credentials.set_pin(admin, "Ann", "12")
    assert everyone(empty_home) == before
    assert "also called" in people.warnings_for(admin, people.add_person(admin, {"name": "ann"}), is_new=True)[0]
    assert names(empty_home) == ["Ann", "ann"]


def test_withdrawing_consent_erases_the_face_and_keeps_the_badge(cli, empty_home):
    (ann,) = put(empty_home, Person(new_person_id(), "Ann", badges=("5",), consent_date=date(2026, 1, 1)))
    cli("people", "erase-face", "Ann", "--yes")
    after = everyone(empty_home)[ann.person.id]
    assert (after.samples, after.person.badges, after.person.consent_date) == ((), ("5",), None)
    with Store(empty_home).reading() as gallery:
        assert gallery.erasures.file_test()(ann.samples[0].photo.digest)


def test_reception_makes_and_withdraws_visitors_passes_at_its_own_doors_only(empty_home):
    admin = Admin.local(empty_home)
    reception = Admin.local(empty_home, actor=Actor("rita", Role.RECEPTION, frozenset(["front"])))
    put(empty_home, Person(new_person_id(), "Ann", badges=("5",)))
    staff_pass = credentials.make_pass(admin, "Ann", doors=["front"])
    issued = credentials.make_visitor_pass(reception, "Vi", doors=["front"], valid_until=LATER)
    visitor, _ = directory(empty_home).person_by_pass(issued.code)
    assert (visitor.groups, visitor.valid_until) == ({"visitors"}, LATER)
    for forbidden in (
        lambda: credentials.make_visitor_pass(reception, "Vi", doors=["front", "pharmacy"], valid_until=LATER),
        lambda: credentials.make_pass(reception, "Ann"),
        lambda: credentials.withdraw_pass(reception, "Ann", staff_pass.qr_pass.id),
        lambda: people.erase_person(reception, "Vi"),
        lambda: people.export_person(reception, "Vi"),
    ):
        with pytest.raises(Forbidden):
            forbidden()
    with pytest.raises(UserError, match="Choose from front"):
        credentials.make_pass(admin, "Ann", doors=["frnot"])
    with pytest.raises(UserError, match="has passed"):
        credentials.make_visitor_pass(reception, "Vi", doors=["front"], valid_until=date(2020, 1, 1))
    assert people.show_person(reception, "Ann")["badges"] == ["****"]
    credentials.withdraw_pass(reception, "Vi", issued.qr_pass.id)
    assert directory(empty_home).person_by_pass(issued.code) is None


def test_the_list_is_searched_filtered_and_paged(empty_home):
    admin, nurses = Admin.local(empty_home), frozenset(["Nurses"])
    put(
        empty_home,
        Person(new_person_id(), "José", nurses),
        Person(new_person_id(), "Josie", nurses, suspended=True),
        Person(new_person_id(), "Lee", valid_until=date(2020, 1, 1)),
    )
    people.add_person(admin, {"name": "New", "valid_from": LATER})

    def found(*text, **filters):
        return [row["name"] for row in list_page(admin, *text, **filters).people]

    assert (found("JOSE"), found(group="nurses"), list_groups(admin)) == (["José"], ["Josie", "José"], {"Nurses": 2})
    statuses = ("active", "suspended", "expired", "not_yet_valid", "no_face")
    assert [found(status=status) for status in statuses] == [["José"], ["Josie"], ["Lee"], ["New"], ["New"]]
    assert (found(offset=1, limit=2), list_page(admin, limit=1).total) == (["José", "Lee"], 4)
