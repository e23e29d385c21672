"""Workbooks, zips, folders and pictures that are small to store and huge to read."""

import io
import struct
import zipfile
import zlib
from pathlib import Path

import openpyxl
import pytest
from PIL import Image

from mgface_edge.errors import UserError
from mgface_edge.people.enrolment import archive, photos
from mgface_edge.people.enrolment.faces import PhotoAnalyzer
from mgface_edge.people.enrolment.photos import BadPhoto, decode_photo
from mgface_edge.people.enrolment.plan import plan_folder
from mgface_edge.people.enrolment.table import read_tables


def workbook(rows: str, sheets=1, compression=zipfile.ZIP_DEFLATED) -> bytes:
    book = openpyxl.Workbook()
    for _ in range(sheets - 1):
        book.create_sheet()
    book.save(blank := io.BytesIO())
    sheet = f'<worksheet xmlns="{openpyxl.xml.constants.SHEET_MAIN_NS}"><sheetData>{rows}</sheetData></worksheet>'
    with zipfile.ZipFile(blank) as source, zipfile.ZipFile(made := io.BytesIO(), "w", compression) as out:
        for name in source.namelist():
            out.writestr(name, sheet if "worksheets/" in name else source.read(name))
    return made.getvalue()


def png(width, height, colour=2):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, colour, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\0IDAT"


def webp(side):
    """Lossless, of one colour."""
    Image.new("RGB", (8, 8)).save(small := io.BytesIO(), "WEBP", lossless=True)
    return small.getvalue()[:21] + struct.pack("<I", (side - 1) * (1 + (1 << 14))) + small.getvalue()[25:]


@pytest.mark.parametrize(
    ("rows", "sheets"),
    [
        (lambda: f"<row>{'<c/>' * 2_000_000}</row>", 1),
        (lambda: "<a>" * 500_000 + "</a>" * 500_000, 1),
        (lambda: '<row r="199999"><c r="A199999"><v>1</v></c></row>', 30),
    ],
    ids=["one long row", "deeply nested", "many long sheets"],
)
def test_an_oversize_workbook_is_refused(rows, sheets):
    with pytest.raises(UserError, match="too large"):
        read_tables(Path("roster.xlsx"), workbook(rows(), sheets))


def test_a_workbook_with_too_many_cells_is_refused_unread_even_if_it_is_not_compressed():
    with pytest.raises(UserError, match="2 million cells"):
        read_tables(Path("roster.xlsx"), workbook("<" * 8_000_001, 1, zipfile.ZIP_STORED))


def test_rows_past_the_limit_are_never_dropped_in_silence():
    with pytest.raises(UserError, match="too large"):
        read_tables(Path("roster.csv"), b"name" + b"\n" * 300_000 + b"Ann")


@pytest.mark.parametrize(("mode", "lossless"), [("RGB", False), ("RGB", True), ("RGBA", False)])
def test_each_kind_of_webp_is_measured_from_its_header(monkeypatch, mode, lossless):
    Image.new(mode, (300, 21)).save(file := io.BytesIO(), "WEBP", lossless=lossless)
    monkeypatch.setattr(photos, "_MOST_WEBP_PIXELS", 6300)
    assert decode_photo(file.getvalue())[0].shape == (21, 300, 3)
    monkeypatch.setattr(photos, "_MOST_WEBP_PIXELS", 6299)
    monkeypatch.setattr(photos, "_open", None)
    with pytest.raises(BadPhoto, match="megapixels"):
        decode_photo(file.getvalue())


def test_a_parser_that_passes_the_memory_limit_gives_a_refusal(cli, tmp_path):
    (tmp_path / "roster.xlsx").write_bytes(workbook(f"<row>{'<c/>' * 4_500_000}</row>", 1, zipfile.ZIP_STORED))
    assert "too large" in cli("enroll", tmp_path / "roster.xlsx", expect=1).stderr


@pytest.mark.parametrize("data", [png(1, 69_000_000), png(8000, 8000, colour=6), webp(8300)], ids=range(3))
def test_a_picture_that_would_take_too_much_memory_is_refused_unread(data):
    with pytest.raises(BadPhoto, match="megapixels"):
        decode_photo(data)


@pytest.mark.parametrize("size", [(1, 30_000), (30_000, 1), (1, 1)])
def test_a_thin_picture_within_the_limits_has_no_face(bundle, size):
    Image.new("RGB", size).save(thin := io.BytesIO(), "PNG")
    assert PhotoAnalyzer(bundle).subject_of_photo(thin.getvalue()) is None


def test_folders_that_link_to_each_other_in_many_ways_are_refused(tmp_path):
    for depth in range(12):
        (tmp_path / str(depth)).mkdir()
        for link in range(6 * (depth < 11)):
            (tmp_path / f"{depth}/{link}").symlink_to(tmp_path / str(depth + 1))
    with pytest.raises(UserError, match="links lead to"):
        plan_folder(tmp_path / "0")


def test_a_bad_zip_says_why(tmp_path, monkeypatch):
    def refusal(*members):
        with zipfile.ZipFile(tmp_path / "photos.zip", "w") as made:
            for member in members:
                made.writestr(*member)
        with pytest.raises(UserError) as caught:
            plan_folder(tmp_path / "photos.zip")
        return caught.value.cause

    assert "100 times" in refusal(("Ann.jpg", bytes(5_000_000), zipfile.ZIP_DEFLATED))
    assert "unusual compression" in refusal(("Ann.jpg", b"x", zipfile.ZIP_BZIP2))
    assert "two files called" in refusal(("Ann.jpg", b"x"), ("../Ann.jpg", b"y"))
    assert "deep" in refusal(("d/" * 20 + "Ann.jpg", b"x"))
    assert "no photos" in refusal()
    (tmp_path / "cut.zip").write_bytes(b"PK\3\4")
    with pytest.raises(UserError, match="damaged"):
        plan_folder(tmp_path / "cut.zip")
    monkeypatch.setattr(archive._Bounded, "most", 1000)
    assert "too many files" in refusal(*((f"{n}.jpg", b"") for n in range(50)))
