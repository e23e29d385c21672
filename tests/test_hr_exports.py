"""HR's and directories' exports: leavers, mapped columns, `--sync`, badges and PINs. They need no photo or model."""

from datetime import date, datetime

import pytest

from mgface_edge.admin import credentials, enrolment, people
from mgface_edge.admin.context import Admin
from mgface_edge.errors import UserError
from mgface_edge.people.credentials import pin_matches
from mgface_edge.people.enrolment.columns import ColumnMapping
from mgface_edge.people.person import Person, new_person_id
from mgface_edge.people.store import Store
from support.people import put


@pytest.fixture
def take(empty_home, tmp_path):
    def take_roster(text, **mapping):
        (file := tmp_path / "export/hr.csv").parent.mkdir(exist_ok=True)
        file.write_bytes(text.encode() if isinstance(text, str) else text)
        admin = Admin.local(empty_home)
        return enrolment.enrol_plan(admin, enrolment.plan_path(admin, file, ColumnMapping(**mapping), None, None, True))

    return take_roster


@pytest.fixture
def staff(empty_home):
    """Gives the enrolled people by first name."""
    put(
        empty_home,
        Person(new_person_id(), "Ann Lee", staff_id="0041"),
        Person(new_person_id(), "Bo Roy", staff_id="1042"),
    )
    return lambda: {person.name.split()[0]: person for person in Store(empty_home).people()}


@pytest.mark.parametrize(
    "text",
    [
        "displayName,id,employeeId,accountEnabled\nAnn Lee,a-1,41,True\nBo Roy,b-2,1042,False\n",
        "First Name [Required],Last Name [Required],Status [READ ONLY]\nAnn,Lee,Active\nBo,Roy,Suspended\n",
        'Employee #,Name,Employment Status\n41,Ann Lee,ACTIVE\n"1,042",Bo Married-Name,Terminated\n',
        "Name,Staff no,Suspended\nAnn Lee,41,no\nBo Roy,1042,yes\n",
        "id,name,status,photo,valid until\n41,Ann Lee,,,\n1042,Bo Roy,Left,gone.jpg,some day\n",
        "id,name,status,job\n41,Ann Lee,active,\n1042,Bo Roy,left,porter\n1042,Bo Roy,left,driver\n",
    ],
)
def test_a_leaver_is_suspended_and_the_member_is_not(take, staff, text):
    assert [person.name for person in take(text).suspended] == ["Bo Roy"]
    assert [(staff()[name].suspended, staff()[name].staff_id) for name in ("Ann", "Bo")] == [
        (False, "0041"),
        (True, "1042"),
    ]


def test_each_field_roster_keeps_its_leaver_out(shared, take, empty_home):
    for file in (shared / "field/rosters").glob("[!z]*.csv"):
        for person in Store(empty_home).people():
            people.erase_person(Admin.local(empty_home), person.id)
        put(empty_home, "Member One", "Leaver Two")
        take(file.read_bytes().replace(b"4660", b""))
        member, leaver = (people.find_person(empty_home, name) for name in ("Member One", "Leaver Two"))
        assert leaver.suspended or leaver.valid_until == datetime(2026, 6, 30)
        assert (member.suspended, member.valid_until) == (False, None)


@pytest.mark.parametrize("enrolled_as", ["Müller, Cy", "Cy Muller", "00077 Müller Cy", "77"])
def test_a_leaver_who_was_enrolled_under_a_photos_name_is_suspended(take, staff, empty_home, enrolled_as):
    put(empty_home, enrolled_as)
    assert [person.name for person in take("id,name,status\n77,Cy Müller,Left\n").suspended] == [enrolled_as]


def test_a_leaver_with_a_namesake_under_another_id_is_no_all_clear(take, staff):
    report = take("id,name,status\n41,Ann Lee,Active\n77,Bo Roy,Left\n")
    assert not (report.leavers or report.suspended) and "staff id 1042 keeps their access" in report.notes[0]


def test_the_earliest_of_several_end_dates_counts_and_an_active_row_lifts_no_suspension(take, staff, empty_home):
    people.suspend_person(Admin.local(empty_home), "Ann Lee")
    report = take("id,name,status,end date,termination date\n41,Ann Lee,Active,2099-01-01,2098-01-01 17:30\n")
    assert (staff()["Ann"].suspended, staff()["Ann"].valid_until) == (True, datetime(2098, 1, 1, 17, 30))
    assert "stays suspended" in report.notes[0]


def test_a_row_that_cannot_be_read_says_that_its_person_keeps_access(take, staff):
    assert "Bo Roy keeps the access" in take("id,name,end date\n1042,Bo Roy,01/02/2030\n").notes[0]


def test_ids_that_differ_only_by_zeros_stay_two_people(take, staff, empty_home):
    take("id,name,badge\n0041,Ann Lee,\n41,Cy New,7\n")
    take("id,name,groups\n41,Cy New,ward\n")
    assert [staff()[name].groups for name in ("Ann", "Cy")] == [set(), {"ward"}]
    assert [people.find_person(empty_home, who).name for who in ("41", "0041", "01042")] == [
        "Cy New",
        "Ann Lee",
        "Bo Roy",
    ]
    with pytest.raises(UserError, match="already has staff id 1042"):
        people.add_person(Admin.local(empty_home), {"name": "Di", "staff_id": "001042"})


@pytest.mark.parametrize(
    ("heading", "value", "stops"),
    [
        ("Offboarding ticket", "IT-17", True),
        ("Austritt", "31.12.2026", True),
        ("Konto", "FALSE", True),
        ("Notes", "resigned in June", True),
        ("Status", "On leave", True),
        ("Logon disabled", "yes", True),
        ("Estado", "Inactivo", True),
        ("userAccountControl", "514", True),
        ("Austritt", "46387", True),
        ("Austritt", "20261231", True),
        ("PasswordExpired", "True", False),
        ("Date of birth", "1980-02-13", False),
        ("Last Sign In [READ ONLY]", "2026/12/30 10:00:00", False),
        ("Job title", "Porter", False),
        ("Gender", "M", False),
        ("Leaving reason", "", False),
    ],
)
def test_a_column_that_could_end_access_stops_the_import_until_it_is_dismissed(take, staff, heading, value, stops):
    text = f"id,name,groups,{heading}\n41,Ann Lee,ward,{value}\n"
    if stops:
        with pytest.raises(UserError, match=f'--ignore "{heading}"'):
            take(text)
        assert not staff()["Ann"].groups
        take(text, columns={heading: "ignore"})
    assert not take(text).failed and staff()["Ann"].groups == {"ward"}


def test_the_mapping_and_the_encoding_are_saved_for_next_month(cli, take, staff, tmp_path):
    (file := tmp_path / "hr.csv").write_bytes("Nr;Person;Büro;Austritt;Stand\n41;Ann Lee;Küche;;da\n".encode("cp1252"))
    assert "--encoding" in cli("enroll", file, expect=1).stderr
    columns = ["Nr=id", "Person=name", "Büro=department", "Austritt=valid-until", "Stand=status"]
    statuses = ["--status", "da=active", "--status", "weg=suspended"]
    cli("enroll", file, "--encoding", "windows-1252", *statuses, *(f"--map={column}" for column in columns))
    assert staff()["Ann"].groups == {"Küche"}
    for encoding in ("cp1252", "utf-8"):
        take("Nr;Person;Büro;Austritt;Stand\n41;Ann Lee;Café;25.06.2098;da\n1042;Bo Roy;;;weg\n".encode(encoding))
        assert (staff()["Ann"].groups, staff()["Ann"].valid_until) == ({"Café"}, date(2098, 6, 25))
    assert staff()["Bo"].suspended


def test_a_department_is_one_group_and_leaves_other_groups_alone(take, staff, empty_home):
    take('id,name,department\n41,Ann Lee,"Admin, Finance & HR"\n')
    people.edit_person(Admin.local(empty_home), "Ann Lee", {"groups": staff()["Ann"].groups | {"wardens"}})
    assert staff()["Ann"].groups == {"Admin, Finance & HR", "wardens"}
    take("id,name,department\n41,Ann Lee,Pharmacy\n")
    assert staff()["Ann"].groups == {"Pharmacy", "wardens"}


def test_sync_shows_and_suspends_the_unlisted_and_refuses_a_large_cut(cli, staff, empty_home, tmp_path):
    put(empty_home, *(f"Porter{n} X" for n in range(6)), Person(new_person_id(), "Guest X", frozenset(["visitors"])))
    (file := tmp_path / "hr.csv").write_text("id,name,valid until\n41,Ann Lee,unreadable\n1042,Bo Roy,\n")
    refusal = cli("enroll", file, "--sync", expect=1).stderr
    assert "Not in the roster: Porter0 X" in refusal and "--max-suspend 6" in refusal
    assert cli.json("enroll", file, "--sync", "--max-suspend", 6, "--dry-run")["suspended"] == 6
    assert not any(person.suspended for person in staff().values())
    file.write_text(file.read_text() + "".join(f",Porter{n} X,\n" for n in range(5)))
    assert "Suspended: Porter5 X" in cli("enroll", file, "--sync").stdout
    assert [name for name, person in staff().items() if person.suspended] == ["Porter5"]


def test_badges_and_pins_need_no_photo_and_a_second_run_changes_nothing(take, staff):
    text = "Employee Number,Badge Number,Facility code,Name,PIN\n41,7,12,Ann Lee,\n43,8,,Cy New,0420\n44,,,Di None,\n"
    report = take(text)
    assert (staff()["Ann"].badges, staff()["Cy"].badges, report.left_out) == (("12:7",), ("8",), ["Di None"])
    assert pin_matches(staff()["Cy"], "0420") and "0420" not in str(report.to_json())
    assert take(text).counts() == {"added": 0, "updated": 0, "unchanged": 2, "suspended": 0}


@pytest.mark.parametrize("badges", [("7", ""), ("8", "8"), ("A-1", "")])
def test_a_badge_that_is_anothers_or_unreadable_costs_only_itself(take, staff, empty_home, badges):
    credentials.add_badge(Admin.local(empty_home), "Bo Roy", "7")
    report = take("id,name,groups,badge\n41,Ann Lee,ward,{}\n1042,Bo Roy,,{}\n".format(*badges))
    assert "badge" in str(report.skipped[0])
    assert (staff()["Ann"].groups, staff()["Ann"].badges, staff()["Bo"].badges) == ({"ward"}, (), ("7",))


def test_an_old_roster_brings_back_neither_a_lost_badge_nor_an_erased_person(take, staff, empty_home):
    text, admin = "id,name,badge\n41,Ann Lee,7\n43,Cy New,8\n", Admin.local(empty_home)
    take(text)
    credentials.revoke_badge(admin, "Ann Lee", "7")
    credentials.add_badge(admin, "Ann Lee", "9")
    people.erase_person(admin, "Cy New")
    assert [skip.code for skip in take(text).skipped] == ["erased"]
    assert (staff()["Ann"].badges, "Cy" in staff()) == (("9",), False)
