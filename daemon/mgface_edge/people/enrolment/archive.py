"""Opens zip files, workbooks included, within limits on what they may unpack to."""

import io
import resource
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from mgface_edge.errors import UserError
from mgface_edge.people.enrolment.photos import MAX_FILE_BYTES, BadPhoto, file_too_large

MAX_RATIO = 100
"""Unpacked size over packed size. Photos give about 1, and workbooks 5 to 30."""
ANY_RATIO_BYTES = 2_000_000
MAX_DIRECTORY_BYTES = 10_000_000
"""A zip's list of files: about 100,000 of them."""
MAX_PARSER_BYTES = 300_000_000


class _Bounded(io.BufferedReader):
    """zipfile reads the whole list of files in one call, and then builds an object for each."""

    most: int | None = MAX_DIRECTORY_BYTES

    def read(self, size: int | None = -1, /) -> bytes:
        if self.most and size and size > self.most:
            raise OverflowError
        return super().read(size)


def open_zip(name: Path, file: io.RawIOBase | io.BufferedIOBase) -> zipfile.ZipFile:
    """Raises BadZipFile if it is none."""
    packed, bounded = file.seek(0, io.SEEK_END), _Bounded(file)
    try:
        try:
            archive = zipfile.ZipFile(bounded, metadata_encoding="utf-8")  # macOS writes UTF-8 without saying so
        except UnicodeDecodeError:
            archive = zipfile.ZipFile(bounded)
    except OverflowError:
        raise UserError(f"{name} lists too many files (about 100,000 at most)", "Split it.") from None
    except (ValueError, NotImplementedError) as error:
        raise zipfile.BadZipFile from error
    bounded.most = None
    members = archive.infolist()
    if sum(member.file_size for member in members) > max(ANY_RATIO_BYTES, MAX_RATIO * packed):
        raise UserError(
            f"{name} is too large: it unpacks to more than {MAX_RATIO} times its size",
            "Save it again, with only the people and their photos in it.",
        )
    if any(member.flag_bits & 1 or member.compress_type not in (0, zipfile.ZIP_DEFLATED) for member in members):
        raise UserError(f"{name} has a password or an unusual compression", "Unpack it, and give the folder.")
    return archive


def zipped_files(name: Path, file: io.RawIOBase | io.BufferedIOBase) -> dict[str, Callable[[], bytes]]:
    """A reader for each file, by its path in the zip. Nothing is written to disk."""
    try:
        archive = open_zip(name, file)
    except (zipfile.BadZipFile, OSError) as error:
        raise UserError(f"{name} is damaged, or is not a zip file", "Copy or make it again.") from error
    members = (member for member in archive.infolist() if not member.filename.endswith(("/", "\\")))
    return {member.filename: partial(_unpack, archive, member) for member in members}


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.file_size > MAX_FILE_BYTES:
        raise file_too_large()
    try:
        with archive.open(member) as opened:
            return opened.read(member.file_size + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, NotImplementedError) as error:
        raise BadPhoto("unreadable", "The file is damaged in the zip", "Make the zip again.") from error


@contextmanager
def memory_limit() -> Iterator[None]:
    """Inside, a parser gets MemoryError rather than the board's memory. It binds the process, so never the door's."""
    import psutil

    before = resource.getrlimit(resource.RLIMIT_AS)
    most = psutil.Process().memory_info().vms + MAX_PARSER_BYTES
    with suppress(ValueError, OSError):  # macOS has no such limit
        if before[0] == resource.RLIM_INFINITY or most < before[0]:
            resource.setrlimit(resource.RLIMIT_AS, (most, before[1]))
    try:
        yield
    finally:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_AS, before)
