"""Reads a roster: a spreadsheet with a row for each person."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, tzinfo
from pathlib import Path
from typing import Any

from mgface_edge.errors import UserError
from mgface_edge.people.credentials import check_pin, parse_badges
from mgface_edge.people.enrolment.columns import ColumnMapping, plain_heading
from mgface_edge.people.enrolment.details import NO_VALUE, Applicant, parse_date, parse_details
from mgface_edge.people.enrolment.report import Skip
from mgface_edge.people.enrolment.sheet import Sheet
from mgface_edge.people.person import check_period, end_of, printable, text_key, tidy

_TEXT_FIELDS = {"id": "staff_id", "groups": "groups", "department": "department"}
_TEXT_FIELDS |= {"consent date": "consent_date", "consent reference": "consent_reference"}


@dataclass(frozen=True)
class Roster:
    """Its applicants have no photos yet: `photo_cells` says, by row, what each names."""

    file: Path
    rows: list[Applicant] = field(default_factory=list)
    photo_cells: dict[int, str] = field(default_factory=dict)
    skipped: list[Skip] = field(default_factory=list)
    unused_headings: list[str] = field(default_factory=list)


def read_roster(file: Path, data: bytes, mapping: ColumnMapping | None = None, zone: tzinfo | None = None) -> Roster:
    sheet = Sheet(file, data, mapping or ColumnMapping())
    if problem := sheet.problem():
        raise problem
    roster = Roster(file, unused_headings=sheet.unused_headings())
    seen, problems = set(), {}
    for number, cells in sheet.rows.items():
        if tuple(cells) in seen and tidy(sheet.cell(cells, "id")):  # A row pasted twice counts once.
            continue
        seen.add(tuple(cells))
        applicant, found = _read_row(sheet, number, cells, zone)
        roster.rows.append(applicant)
        roster.photo_cells[number], problems[number] = sheet.cell(cells, "photo").strip(), found
    rows = {one.row or 0: one for one in roster.rows}
    _mark_clashes(rows, problems)
    roster.rows[:] = rows.values()
    roster.skipped.extend(
        Skip(file, problem, rows[number].name[:80] or None, number)
        for number, found in problems.items()
        for problem in found
    )
    return roster


def _read_row(sheet: Sheet, number: int, cells: list[str], zone: tzinfo | None) -> tuple[Applicant, list[UserError]]:
    texts = {key: sheet.cell(cells, name) for name, key in _TEXT_FIELDS.items() if name in sheet.places}
    texts["name"] = _name(*(tidy(sheet.cell(cells, name)) for name in ("name", "first name", "last name")))
    limits: dict[str, Any] = {}
    if "staff_id" in texts:
        texts["staff_id"] = limits["staff_id"] = _whole(texts["staff_id"])
    applicant = Applicant(printable(texts["name"]), (), limits, number, faulty=True)
    if any(map(tidy, cells[len(sheet.headings) :])):
        remedy = "Put quotes round a value with a comma, or add a heading."
        return applicant, [UserError("The row has more cells than there are headings", remedy)]

    applicant = replace(applicant, leaver=sheet.is_leaver(cells))
    try:
        if re.fullmatch(r"\d[.,]\d+E\+\d+", texts.get("staff_id", ""), re.IGNORECASE):
            raise UserError("The spreadsheet has rounded the id", "Format its column as text, and export it again.")
        if places := sheet.places.get("valid until"):
            ends = [when for place in places if (when := _when(sheet, cells, place, "valid until", zone))]
            limits["valid_until"] = min(ends, key=lambda when: end_of(when, zone), default=None)
        details = parse_details(texts, sheet.date_order, zone) | {k: v for k, v in limits.items() if k != "staff_id"}
        for place in sheet.places.get("valid from", ()):
            details["valid_from"] = _when(sheet, cells, place, "valid from", zone)
    except UserError as problem:
        return applicant, [problem]
    try:
        check_period(details.get("valid_from"), details.get("valid_until"))
    except UserError as problem:  # as for someone rehired, whose old leaving date is still there
        del limits["valid_until"]
        return applicant, [problem]

    problems = []  # A bad badge or PIN costs only itself.
    for name, key, parse in (("badge", "badges", parse_badges), ("pin", "pin", check_pin)):
        text, facility = _whole(sheet.cell(cells, name)), _whole(sheet.cell(cells, "facility code"))
        if text.lower() not in NO_VALUE and not applicant.leaver:
            try:
                details[key] = parse(f"{facility}:{text}" if name == "badge" and facility else text)
            except UserError as problem:
                problems.append(UserError(f"The {name} is left out. {problem.cause}", problem.remedy))
    return replace(applicant, details=details, faulty=False), problems


def _name(whole: str, first: str, last: str) -> str:
    if whole and (first or text_key(last) in text_key(whole).replace(",", " ").split() or whole.endswith(last)):
        return whole
    return f"{first or whole} {last}".strip()


def _whole(cell: str) -> str:
    """Without the ".0" that pandas adds to numbers, or the marks that keep them text in Excel."""
    marked = re.fullmatch(r"""(\d+)[.,]00?|'(\d+)|="(\d+)\"""", tidy(cell))
    return marked[marked.lastindex or 0] if marked else tidy(cell)


def _when(sheet: Sheet, cells: list[str], place: int, what: str, zone: tzinfo | None) -> date | None:
    text = cells[place] if place < len(cells) else ""
    when = parse_date(text, what, sheet.date_order, zone)
    if when and plain_heading(sheet.headings[place]) == "accountexpirationdate":  # the first moment without access
        return when if isinstance(when, datetime) else datetime.combine(when, time())
    # Spreadsheets write a day as its midnight.
    return when.date() if isinstance(when, datetime) and when.time() == time() else when


def _mark_clashes(rows: dict[int, Applicant], problems: dict[int, list[UserError]]) -> None:
    """Rows that can't be told apart. None of them is taken, since either might be the wrong one."""
    sharing: dict[tuple[str, str], list[int]] = defaultdict(list)
    for number, row in rows.items():
        keys = [("id", text_key(row.staff_id)), ("name", text_key(row.name))]
        for key in (*keys, *(("badge", badge) for badge in row.details.get("badges", ()))):
            sharing[key].append(number)
    for (what, text), numbers in sharing.items():
        if not text or len(numbers) == 1:
            continue
        cause = f"Rows {', '.join(map(str, numbers[:10]))} have the same {what}"
        all_leavers = all(rows[number].leaver for number in numbers)
        for number in numbers:
            row = rows[number]
            if what == "badge":
                rows[number] = replace(row, details={k: v for k, v in row.details.items() if k != "badges"})
                problems[number].append(UserError(f"The badge is left out. {cause}", "Correct one of them."))
            elif what == "id" or not row.staff_id:
                rows[number] = replace(row, details={"staff_id": row.staff_id}, faulty=True, leaver=all_leavers)
                problems[number] = [UserError(cause, "Give each person one row and an id of their own.")]
