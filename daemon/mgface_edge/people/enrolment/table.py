"""A CSV or XLSX file as rows of text."""

import csv
import io
import warnings
import zipfile
from datetime import date, datetime
from itertools import islice
from pathlib import Path
from typing import Any

from mgface_edge.errors import UserError

MAX_TABLE_BYTES = 20_000_000
MAX_UNPACKED_BYTES = 100_000_000
MAX_ROWS = 200_000
MAX_COLUMNS = 200
_SAVE_AGAIN = 'Save it as "Excel Workbook (.xlsx)" or as "CSV UTF-8".'

Rows = list[list[str]]


def read_tables(file: Path, data: bytes) -> list[Rows]:
    """Each way to read the file: a workbook's visible sheets, or text under each usual separator."""
    if len(data) > MAX_TABLE_BYTES:
        raise _too_large(file)
    if file.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise UserError(f"{file} is in a format that is not read", _SAVE_AGAIN)
    tables = _sheets(file, data) if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")) else _texts(file, data)
    if any(len(rows) > MAX_ROWS and any(rows[-1]) for rows in tables):
        raise _too_large(file)
    return tables


def _texts(file: Path, data: bytes) -> list[Rows]:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"{file} is not UTF-8 text (line {line}), so names could be misread", _SAVE_AGAIN) from error
    tables = []
    for separator in (mark for mark in ",;\t|" if mark == "," or mark in text):
        reader = csv.reader(io.StringIO(text + "\n\n", newline=""), delimiter=separator, skipinitialspace=True)
        try:
            tables.append([row[:MAX_COLUMNS] for row in islice(reader, MAX_ROWS + 1)])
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
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise _too_large(file)
        with warnings.catch_warnings(action="ignore"):
            results, formulas = (
                openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=computed)
                for computed in (True, False)
            )
            return [
                [
                    [_text(*pair) for pair in islice(zip(*rows, strict=True), MAX_COLUMNS)]
                    for rows in zip(cells(sheet), cells(formulas[sheet.title]), strict=True)
                ]
                for sheet in results.worksheets
                if sheet.sheet_state == "visible"
            ]
    except UserError:
        raise
    except Exception as error:  # openpyxl passes on whatever zipfile and its XML parser raise.
        raise UserError(f"{file} is damaged, has a password, or is not an XLSX workbook", _SAVE_AGAIN) from error


def _text(result: Any, formula: Any) -> str:
    """What the cell shows. A formula is never worked out here: without a saved result it stays text."""
    value = result.value
    if value is None:
        return "" if formula.value is None or result.data_type == "str" else str(formula.value)
    if isinstance(value, datetime | date):
        return value.isoformat()[:10]
    if isinstance(value, int | float) and not isinstance(value, bool) and float(value).is_integer():
        digits = result.number_format or ""
        return str(int(value)).zfill(len(digits) if set(digits) == {"0"} else 0)
    return str(value)


def _too_large(file: Path) -> UserError:
    return UserError(
        f"{file} is too large for a roster (at most {MAX_TABLE_BYTES // 10**6} MB and {MAX_ROWS:,} rows)",
        "Remove pictures and other sheets from it, or split it.",
    )
