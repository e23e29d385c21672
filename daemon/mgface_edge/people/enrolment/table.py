"""Reads a CSV or XLSX file as rows of text, and writes a blank roster."""

import csv
import gc
import io
import warnings
import zipfile
from contextlib import suppress
from datetime import date, datetime, time
from itertools import islice
from pathlib import Path
from typing import Any

from mgface_edge.errors import UsageError, UserError
from mgface_edge.files import write_private
from mgface_edge.people.enrolment.archive import memory_limit, open_zip

MAX_TABLE_BYTES = 20_000_000
MAX_UNPACKED_BYTES = 100_000_000
MAX_XML_TAGS = 8_000_000
"""About 2 million filled cells."""
MAX_ROWS = 200_000
MAX_WORKBOOK_ROWS = 3 * MAX_ROWS
"""Over all its sheets, counting the empty rows between."""
MAX_COLUMNS = 200
HEADINGS = "id,name,photo,groups,valid from,valid until,consent date,consent reference,badge,pin"
_SAVE_AGAIN = 'Save it as "Excel Workbook (.xlsx)" or as "CSV UTF-8".'

Rows = list[list[str]]


def read_tables(file: Path, data: bytes, encoding: str | None = None) -> list[Rows]:
    """Each way to read the file: a workbook's visible sheets, or text under each usual separator."""
    if len(data) > MAX_TABLE_BYTES:
        raise _too_large(file)
    if file.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise UserError(f"{file} is in a format that is not read", _SAVE_AGAIN)
    with suppress(MemoryError), memory_limit():
        is_workbook = data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))
        tables = _sheets(file, data) if is_workbook else _texts(file, _decoded(file, data, encoding))
        if not any(len(rows) > MAX_ROWS and any(rows[-1]) for rows in tables):
            return tables
    gc.collect()  # a parser that ran out of memory still holds it
    raise _too_large(file)


def _decoded(file: Path, data: bytes, encoding: str | None) -> str:
    """UTF-8 comes first: a saved encoding must not garble a later file that is UTF-8."""
    for codec in ("utf-8-sig", encoding or "utf-8-sig"):
        try:
            return data.decode(codec)
        except UnicodeError as error:
            line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
    raise UserError(
        f"{file} is not {encoding or 'UTF-8'} text (line {line}), so names could be misread",
        f"{_SAVE_AGAIN} Or give its encoding, such as --encoding windows-1252 or utf-16.",
    )


def _texts(file: Path, text: str) -> list[Rows]:
    tables = []
    for separator in (mark for mark in ",;\t|" if mark == "," or mark in text):
        reader = csv.reader(io.StringIO(text + "\n\n", newline=""), delimiter=separator, skipinitialspace=True)
        try:
            tables.append([row[:MAX_COLUMNS] for row in islice(reader, MAX_ROWS + 1)])
            if any(map(any, filter(None, reader))):
                raise _too_large(file)
        except csv.Error as error:
            raise UserError(
                f"{file} cannot be read near line {reader.line_num} ({error})", "Look for a quote that is not closed."
            ) from error
        if tables[-1][-1] and len(tables[-1]) <= MAX_ROWS:  # The empty line added above was swallowed.
            raise UserError(f"In {file}, a quote in row {len(tables[-1])} is never closed", "Close or remove it.")
    return tables


def _sheets(file: Path, data: bytes) -> list[Rows]:
    import openpyxl  # Only when needed: it is slow to load.

    def cells(sheet: Any) -> Any:
        sheet.reset_dimensions()  # Some programs record the wrong size.
        return islice(sheet.iter_rows(), MAX_ROWS + 1)

    try:
        with open_zip(file, io.BytesIO(data)) as archive:
            unpacked_bytes = sum(part.file_size for part in archive.infolist())
            if unpacked_bytes > MAX_UNPACKED_BYTES or _count_tags(archive) > MAX_XML_TAGS:
                raise _too_large(file)
        with warnings.catch_warnings(action="ignore"):
            results, formulas = (
                openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=computed)
                for computed in (True, False)
            )
            tables: list[Rows] = []
            for sheet in (sheet for sheet in results.worksheets if sheet.sheet_state == "visible"):
                pairs = zip(cells(sheet), cells(formulas[sheet.title]), strict=True)
                tables.append([list(map(_text, shown[:MAX_COLUMNS], typed)) if shown else [] for shown, typed in pairs])
                if sum(map(len, tables)) > MAX_WORKBOOK_ROWS:
                    raise _too_large(file)
            return tables
    except (UserError, MemoryError):
        raise
    except Exception as error:  # openpyxl passes on whatever zipfile and its XML parser raise.
        raise UserError(f"{file} is damaged, has a password, or is not an XLSX workbook", _SAVE_AGAIN) from error


def _count_tags(workbook: zipfile.ZipFile) -> int:
    """A hundred times quicker than parsing them."""
    count = 0
    for part in workbook.infolist():
        with workbook.open(part) as opened:
            while chunk := opened.read(1 << 20):
                count += chunk.count(b"<")
    return count


def _text(result: Any, formula: Any) -> str:
    """What the cell shows. A formula is never worked out here: without a saved result it stays text."""
    value = result.value
    if value is None:
        return "" if formula.value is None or result.data_type == "str" else str(formula.value)
    if isinstance(value, datetime | date):
        has_time = isinstance(value, datetime) and value.time() != time()
        return value.isoformat()[: 19 if has_time else 10]
    if isinstance(value, int | float) and not isinstance(value, bool) and float(value).is_integer():
        digits = result.number_format or ""
        return str(int(value)).zfill(len(digits) if set(digits) == {"0"} else 0)
    return str(value)


def _too_large(file: Path) -> UserError:
    return UserError(
        f"{file} is too large for a roster "
        f"(at most {MAX_TABLE_BYTES // 10**6} MB, {MAX_ROWS:,} rows and 2 million cells)",
        "Remove pictures and other sheets from it, or split it.",
    )


def write_blank_roster(file: Path) -> None:
    if file.exists():
        raise UserError(f"{file} already exists", "Give another name, or remove it first.")
    if file.suffix.lower() == ".csv":
        data = f"{HEADINGS}\r\n".encode("utf-8-sig")
    elif file.suffix.lower() == ".xlsx":
        data = _blank_workbook()
    else:
        raise UsageError(f"{file} is not a name for a roster", "End it in .xlsx or .csv.")
    write_private(file, data)


def _blank_workbook() -> bytes:
    import openpyxl

    workbook = openpyxl.Workbook()
    sheet = workbook.active
    sheet.append(HEADINGS.split(","))
    sheet.freeze_panes = "A2"
    for cell in sheet[1]:
        cell.font = openpyxl.styles.Font(bold=True)
        column = sheet.column_dimensions[cell.column_letter]
        column.width = 22
        # As text, an id keeps its leading zeros and a name is never a formula.
        column.number_format = "yyyy-mm-dd" if cell.value.endswith(("from", "until", "date")) else "@"
    workbook.save(buffer := io.BytesIO())
    return buffer.getvalue()
