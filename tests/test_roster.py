"""Rosters as HR saves them, and how their rows find their photos."""

import io
import unicodedata
import zipfile
from contextlib import nullcontext, suppress
from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mgface_edge.errors import UserError
from mgface_edge.people.enrolment.columns import ColumnMapping
from mgface_edge.people.enrolment.details import parse_date
from mgface_edge.people.enrolment.plan import plan_folder
from mgface_edge.people.enrolment.roster import read_roster
from mgface_edge.people.enrolment.table import HEADINGS
from mgface_edge.people.person import clean_name

JOSE = {"staff_id": "007", "name": "José O'Brien", "groups": {"nurses", "night"}, "valid_until": date(2030, 6, 25)}


def read(text, **mapping):
    return read_roster(Path("roster.csv"), text.encode() if isinstance(text, str) else text, ColumnMapping(**mapping))


def workbook(*sheets, dress=lambda sheet: None):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
        dress(sheet)
    book.save(buffer := io.BytesIO())
    return read_roster(Path("roster.xlsx"), buffer.getvalue())


def plan(folder, roster, *photos):
    for photo in photos:
        (folder / photo).parent.mkdir(parents=True, exist_ok=True)
        (folder / photo).touch()
    if roster:
        (folder / "Staff list.csv").write_text(roster)
    made = plan_folder(folder)
    found = [
        (one.name, [str(photo.relative_to(folder)) for photo in one.photos])
        for one in made.applicants
        if not one.faulty
    ]
    return found, [str(skip) for skip in made.skipped]


@pytest.mark.parametrize(
    "text",
    [
        'id,name,groups,valid until\n007,José O\'Brien,"nurses,night",2030-06-25\n',
        "\ufeffID;Full Name;Groups;Valid_Until\r\n007;José O'Brien;nurses, night;25.06.2030\r\n;;;",
        "sep=;\nid;name;groups;valid until\n007;José O'Brien;nurses|night;6/25/2030",
        "All, 2030\n\nStaff ID\tName\tGroup\tEnd date\n007\t José\u00a0O'Brien \tnight;nurses\t25 June 2030\n",
        "Surname,First name,Staff no.,Groups,Expires\rO'Brien,Jose\u0301,007,nurses;night,2030-06-25 00:00:00\r",
        'id, name, groups, until (inclusive)\n007, José O\'Brien, "nurses\nnight", "Jun 25, 2030"\n',
    ],
)
def test_a_roster_reads_the_same_however_it_was_saved(text):
    roster = read(text)
    assert ([row.details for row in roster.rows], roster.skipped) == ([JOSE], [])


def test_a_workbook_gives_what_its_cells_show():
    def dress(sheet):
        sheet["A3"].number_format = "000"

    rows = [
        ["Staff"],
        ["id", "name", "groups", "valid until"],
        [7, "José O'Brien", "nurses,night", datetime(2030, 6, 25)],
    ]
    roster = workbook([["Read me first"]], [*rows, [12.0, "=1+1"]], dress=dress)
    assert roster.rows[0].details == JOSE
    assert (roster.rows[1].staff_id, roster.rows[1].name, roster.rows[1].row) == ("12", "=1+1", 4)


@pytest.mark.parametrize(
    ("rows", "number", "message"),
    [
        (",Ann,01/02/2030", 3, "could be 01 February 2030 or 02 January 2030"),
        (",Ann,June 2030", 3, "not a whole date"),
        (",Ann,47658", 3, "a number, not a date"),
        (",Ann,2030-02-30", 3, "not a whole date"),
        (",Ann,2030-13-01", 3, "not a whole date"),
        (",Ann,\n,ann,", 4, "Rows 3, 4 have the same name"),
        ("5,Ann,\n5,Bo,", 4, "Rows 3, 4 have the same id"),
        ("5,,", 3, "name is empty"),
        ("5,Smith, Ann,2030-01-01", 3, "more cells than there are headings"),
        ("5,p_0123456789ab,", 3, "form of a person's id"),
        ("5,Ann\x1b[2J,", 3, "not text"),
    ],
)
def test_a_doubtful_row_is_named_and_the_others_are_kept(rows, number, message):
    roster = read(f"id,name,valid until\n1,Good,2030-01-01\n{rows}\n")
    assert [row.name for row in roster.rows if not row.faulty] == ["Good"]
    assert f"row {number}" in str(roster.skipped[-1]) and message in str(roster.skipped[-1])


def test_the_date_order_can_be_given():
    assert parse_date("01/02/2030", "", "day-first") == date(2030, 2, 1)
    assert parse_date("01/02/2030", "", "month-first") == date(2030, 1, 2)
    assert parse_date("2030-01-02", "", "day-first") == date(2030, 1, 2)
    with pytest.raises(UserError, match="not day-first"):
        parse_date("6/25/2030", "", "day-first")


def test_an_id_exported_as_a_float_is_the_same_id():
    assert read("id,name\n1001.0,Ann").rows[0].details["staff_id"] == "1001"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("name\nJosé".encode("cp1252"), r"not UTF-8 text \(line 2\)"),
        (b"", "no row of headings"),
        (b"1,Ann\n2,Bo", "no row of headings"),
        (b"name,valid until,expires\nAnn,,", "both give the valid until"),
        (b'name,groups\n"Ann,nurses\nBo,porters\n', "quote"),
        (b"PK\x03\x04 cut short", "damaged"),
        (b"name\n" + b"x\n" * 200_001, "too large"),
    ],
    ids=range(7),
)
def test_a_roster_that_cannot_be_read_says_why(data, message):
    with pytest.raises(UserError, match=message):
        read(data)


def test_a_workbook_that_unpacks_to_too_much_is_refused():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(101_000_000))
    with pytest.raises(UserError, match="too large"):
        read(buffer.getvalue())


def test_two_sheets_of_people_are_not_chosen_between():
    with pytest.raises(UserError, match="2 sheets"):
        workbook([["name"], ["Current"]], [["name"], ["Leaver"]])


@given(
    st.dates(date(1990, 1, 1), date(2060, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d-%b-%y", "%d.%m.%y", "%Y%m%d"]),
)
def test_a_date_is_read_rightly_or_refused(day, form):
    try:
        assert parse_date(day.strftime(form), "date") == day
    except UserError as error:
        assert "could be" in error.cause and day.day <= 12 and form[1] != "Y" and "%b" not in form


@given(st.text(alphabet='ab1,;"\n\r\t /-é\x00', max_size=60))
def test_any_text_gives_clean_rows_or_a_message(text):
    with suppress(UserError):
        for row in read(f"id,name,valid from\n{text}").rows:
            assert row.faulty or row.details["name"] == clean_name(row.name)


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_the_blank_roster_has_every_column_and_overwrites_nothing(cli, tmp_path, suffix):
    file = tmp_path / f"roster.{suffix}"
    cli("roster", "new", file)
    roster = read_roster(file, file.read_bytes())
    assert (roster.rows, roster.unused_headings, len(HEADINGS.split(","))) == ([], [], 10)
    assert "already exists" in cli("roster", "new", file, expect=1).stderr


def test_names_come_from_files_and_folders_and_clutter_is_ignored(tmp_path):
    clutter = ["._Ann_Lee.JPG", ".Trashes/x.jpg", "System Volume Information/x.jpg", "$RECYCLE.BIN/x.jpg", "Thumbs.db"]
    photos = ["Ann_Lee.JPG", "ann lee (2).jpg.jpeg", "Ward 3/Bo/1.png", "Ward 3/Bo/old/2.png", "Photos/Dr. Cy.HEIC"]
    found, skipped = plan(tmp_path, None, *clutter, *photos, "IMG_0042.JPG", "Di.pdf")
    assert found == [("Ann Lee", photos[:2]), ("Dr. Cy", photos[4:]), ("Bo", photos[2:4])]
    assert "Di.pdf" in skipped[0] and "camera's name" in skipped[1] and len(skipped) == 2


def test_a_folder_that_may_be_a_groups_is_pointed_out(tmp_path):
    plan(tmp_path, None, "Bob.jpg", "Nurses/Alice.jpg", "Ann Lee/Ann.jpg", "Cy/front.jpg", "Di/Photo 1.jpg")
    (note,) = plan_folder(tmp_path).notes
    assert '"Nurses"' in note and "Alice.jpg" in note


def test_an_unrelated_spreadsheet_is_passed_over_but_a_roster_with_odd_headings_is_not(tmp_path):
    assert plan(tmp_path, "item,price\ntea,2\n", "Ann_Lee.jpg") == ([("Ann Lee", ["Ann_Lee.jpg"])], [])
    assert plan_folder(tmp_path).notes == ["Staff list.csv was not used as a roster."]
    with pytest.raises(UserError, match="no row of headings"):
        plan(tmp_path, "nom,fin\nLEE Ann,2020-01-01\n")


def test_rows_find_their_photos_by_cell_id_or_name(tmp_path):
    decomposed = unicodedata.normalize("NFD", "José.jpg")
    roster = "id,name,photo\n1,A/B,C:\\HR\\pics\\img_1.jpg\n22,#,\n3,José,\n4,=1+1,a; b.png\n5,Gone,../../etc/passwd\n"
    found, skipped = plan(tmp_path, roster, "pics/IMG_1.JPG", "22.jpg", decomposed, "a.jpg", "b.png", "stray.jpg")
    assert found[:4] == [
        ("A/B", ["pics/IMG_1.JPG"]),
        ("#", ["22.jpg"]),
        ("José", [decomposed]),
        ("=1+1", ["a.jpg", "b.png"]),
    ]
    assert "row 6" in skipped[0] and "no photo" in skipped[0]
    assert "stray.jpg: No row" in skipped[1]


def test_one_photo_is_not_given_to_two_namesakes(tmp_path):
    found, skipped = plan(tmp_path, "id,name\n1,Maria Garcia\n2,Maria Garcia\n", "Maria Garcia.jpg")
    assert not found and len(skipped) == 2 and all("fits another row" in line for line in skipped)


def test_the_photo_of_a_faulty_row_is_not_enrolled_without_its_dates(tmp_path):
    found, skipped = plan(tmp_path, "name,valid until\nAnn,01/02/2030\n", "Ann.jpg")
    assert not found and len(skipped) == 1


def test_folders_nested_too_deep_are_refused_and_a_loop_ends(tmp_path):
    (tmp_path / "loop").symlink_to(tmp_path)
    assert plan(tmp_path, None, "Ann.jpg") == ([("Ann", ["Ann.jpg"])], [])
    with pytest.raises(UserError, match="deep"):
        plan(tmp_path, None, "d/" * 20 + "Bo.jpg")


@pytest.mark.parametrize(
    ("text", "until"),
    [
        ("2030-06-25 12:00", datetime(2030, 6, 25, 12)),
        ("6/25/2030 5:30:00 PM", datetime(2030, 6, 25, 17, 30)),
        ("2030-06-25T10:00:00Z", datetime(2030, 6, 25, 12)),
        ("2030-06-25 00:00", datetime(2030, 6, 25)),
        ("2030-06-25 09:00-17:00", None),
        ("2030-06-25 12:00 IST", None),
    ],
)
def test_a_time_of_day_is_kept_or_refused_and_never_dropped(text, until):
    with nullcontext() if until else pytest.raises(UserError, match="not a whole date"):
        assert parse_date(text, "date", zone=ZoneInfo("Europe/Paris")) == until


def test_a_workbooks_times_are_kept_and_its_midnight_is_a_day():
    roster = workbook([["name", "until"], ["Ann", datetime(2030, 6, 25, 12)], ["Bo", datetime(2030, 6, 25)]])
    assert [row.details["valid_until"] for row in roster.rows] == [datetime(2030, 6, 25, 12), date(2030, 6, 25)]


@pytest.mark.parametrize(("other", "until"), [("25/06/2020", date(2030, 2, 1)), ("6/25/20", date(2030, 1, 2))])
def test_other_rows_settle_the_order_of_a_date(other, until):
    text = f"name,hire date,end date\nAnn,,01/02/2030\nBo,{other},\n"
    assert read(text).rows[0].details["valid_until"] == until
    with pytest.raises(UserError, match="first is set"):
        read(text, date_order="month-first" if until.month == 2 else "day-first")


def test_photos_are_found_by_the_words_of_their_names(tmp_path):
    roster = "id,name\n101,Ann Lee\n102,José O'Brien\n103,Kim Park\n104,Park Kim\n105,Di Roy\n1,Ed Fox\n"
    photos = ["00101_Lee_Ann.jpg", "Ward 3/OBrien, Jose.jpg", "Park Kim.jpg", "000105.jpg", "Gus/1.jpg", "1_Al_Ng.jpg"]
    found, skipped = plan(tmp_path, roster, *photos)
    assert [own for _, own in found] == [photos[:1], photos[1:2], [], photos[2:3], photos[3:4], []]
    assert len(skipped) == 2


def test_photos_that_fit_no_row_get_one_hint(tmp_path):
    plan(tmp_path, "id,name\n7,Ann Lee\n", "alee.jpg", "bsmith.jpg")
    assert '"Ann Lee.jpg" or "7.jpg"' in plan_folder(tmp_path).notes[0]
