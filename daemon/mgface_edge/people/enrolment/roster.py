"""The roster: a spreadsheet with a row for each person."""

import io
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from mgface_edge.errors import UsageError, UserError
from mgface_edge.files import write_private
from mgface_edge.people.enrolment.details import Details, parse_details
from mgface_edge.people.enrolment.report import Skip
from mgface_edge.people.enrolment.table import Rows, read_tables
from mgface_edge.people.person import printable, text_key, tidy

HEADINGS = ("id", "name", "photo", "groups", "valid from", "valid until", "consent date", "consent reference")
HEADING_WITHIN_ROWS = 30
_SPELLINGS = {
    "staff_id": r"id|(staff|employee|personnel|person|badge)(id|no|number)",
    "name": r"(full|staff|employee|person|display)?name",
    "first_name": r"(first|given|fore)names?",
    "last_name": r"(last|family|sur)name",
    "photo": r"(photo|picture|image)s?(file|filename|path)?|file|filename",
    "groups": r"(access)?groups?",
    "valid_from": r"validfrom(date)?|from|start(date)?",
    "valid_until": r"valid(until|to|till|through)(date)?|until|end(date)?|expir(es|y|ation)(date|on)?|leavingdate",
    "consent_date": r"consent(date|ed|edon|given|givenon)?|dateofconsent",
    "consent_reference": r"consent(reference|ref|form)|reference",
}


@dataclass(frozen=True)
class Row:
    """`details` is None in a row that has a fault. Its photos are still spoken for."""

    number: int
    name: str
    staff_id: str
    photo: str
    details: Details | None


@dataclass(frozen=True)
class Roster:
    file: Path
    rows: list[Row] = field(default_factory=list)
    skipped: list[Skip] = field(default_factory=list)
    unused_headings: list[str] = field(default_factory=list)


def read_roster(file: Path, data: bytes, date_order: str = "unknown") -> Roster:
    rows, heading = _find_heading(file, read_tables(file, data))
    titles = rows[heading]
    columns = _columns(titles)
    for meaning, places in columns.items():
        if len(places) > 1:
            both = " and ".join(f'"{titles[place]}"' for place in places)
            raise UserError(f"In {file}, {both} both give the {meaning.replace('_', ' ')}", "Remove or rename one.")
    roster = Roster(file, unused_headings=[tidy(title) for title in titles if tidy(title) and not _columns([title])])

    filled, seen = {}, set()
    for number, cells in enumerate(rows[heading + 1 :], heading + 2):
        texts = {meaning: cells[place] if place < len(cells) else "" for meaning, (place,) in columns.items()}
        if any(map(tidy, texts.values())) and _columns(cells) != columns:
            first, last = texts.pop("first_name", ""), texts.pop("last_name", "")
            if not tidy(texts.get("name", "")) or (last and not first):
                texts["name"] = f"{first or texts.get('name', '')} {last}"
            if whole := re.fullmatch(r"\s*(\d+)[.,]0\s*", texts.get("staff_id", "")):  # As pandas exports numbers.
                texts["staff_id"] = whole[1]
            if tuple(cells) not in seen or not tidy(texts.get("staff_id", "")):  # A row pasted twice counts once.
                seen.add(tuple(cells))
                filled[number] = texts
    clashes = _clashes(filled)
    for number, texts in filled.items():
        photo, name = texts.pop("photo", "").strip(), printable(tidy(texts["name"]))
        details = None
        try:
            _check_shape(rows[number - 1], titles)
            if number in clashes:
                raise clashes[number]
            details = parse_details(texts, date_order)
        except UserError as problem:
            roster.skipped.append(Skip(file, problem, name[:80] or None, number))
        roster.rows.append(Row(number, name, tidy(texts.get("staff_id", "")), photo, details))
    return roster


def write_blank_roster(file: Path) -> None:
    if file.exists():
        raise UserError(f"{file} already exists", "Give another name, or remove it first.")
    if file.suffix.lower() == ".csv":
        data = (",".join(HEADINGS) + "\r\n").encode("utf-8-sig")
    elif file.suffix.lower() == ".xlsx":
        data = _blank_workbook()
    else:
        raise UsageError(f"{file} is not a name for a roster", "End it in .xlsx or .csv.")
    write_private(file, data)


def _blank_workbook() -> bytes:
    import openpyxl

    workbook = openpyxl.Workbook()
    sheet = workbook.active
    sheet.append(HEADINGS)
    sheet.freeze_panes = "A2"
    for cell in sheet[1]:
        cell.font = openpyxl.styles.Font(bold=True)
        column = sheet.column_dimensions[cell.column_letter]
        column.width = 22
        # As text, an id keeps its leading zeros and a name is never a formula.
        column.number_format = "yyyy-mm-dd" if cell.value.endswith(("from", "until", "date")) else "@"
    workbook.save(buffer := io.BytesIO())
    return buffer.getvalue()


def _columns(titles: list[str]) -> dict[str, list[int]]:
    columns = defaultdict(list)
    for place, title in enumerate(titles):
        word = re.sub(r"\(.*\)|\[.*\]|[\W_]", "", text_key(title[:80]))
        for meaning, spellings in _SPELLINGS.items():
            if re.fullmatch(spellings, word):
                columns[meaning].append(place)
    return columns


def _find_heading(file: Path, tables: list[Rows]) -> tuple[Rows, int]:
    """The row that names the most columns, wherever titles and notes have pushed it."""
    found = []
    for rows in tables:
        headings = [(_columns(cells), place) for place, cells in enumerate(rows[:HEADING_WITHIN_ROWS])]
        named = [
            (len(cols), -place)
            for cols, place in headings
            if "name" in cols or {"first_name", "last_name"} <= set(cols)
        ]
        if named:
            width, place = max(named)
            found.append((width, rows, -place))
    if not found:
        raise UserError(
            f'{file} has no row of headings with a "name" column',
            "`mgface-edge roster new` writes a roster to fill in. If this file is not one, give --no-roster.",
        )
    widest = max(width for width, _, _ in found)
    best = [(rows, place) for width, rows, place in found if width == widest]
    filled = [(rows, place) for rows, place in best if any(map(any, rows[place + 1 :]))]
    if len(filled) > 1 and file.suffix.lower().startswith(".xls"):
        raise UserError(f"{file} has {len(filled)} sheets that look like the roster", "Keep one, or hide the others.")
    return (filled or best)[0]


def _check_shape(cells: list[str], titles: list[str]) -> None:
    if any(map(tidy, cells[len(titles) :])):
        raise UserError(
            "The row has more cells than there are headings", "Put quotes round a value with a comma, or add a heading."
        )


def _clashes(rows: dict[int, dict[str, str]]) -> dict[int, UserError]:
    """Rows that cannot be told apart. None of them is taken, since either might be the wrong one."""
    by_id, by_name = defaultdict(list), defaultdict(list)
    for number, texts in rows.items():
        by_id[text_key(texts.get("staff_id", ""))].append(number)
        by_name[text_key(texts["name"])].append(number)
    without_id = set(by_id.pop("", []))
    by_name.pop("", None)
    clashes: dict[int, UserError] = {}
    for groups, what, remedy in (
        (by_id, "id", "Give each person one row and an id of their own."),
        (by_name, "name", "Give each of them an id, or remove the extra row."),
    ):
        for numbers in groups.values():
            if len(numbers) > 1:
                problem = UserError(f"Rows {', '.join(map(str, numbers[:10]))} have the same {what}", remedy)
                clashes |= {number: problem for number in numbers if what == "id" or number in without_id}
    return clashes
