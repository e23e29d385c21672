"""Decodes photos, as phones and scanners save them, to upright BGR pixels."""

import hashlib
import io
import threading
import warnings
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mgface_edge.domain import Image
from mgface_edge.errors import UserError

if TYPE_CHECKING:
    import PIL.Image

MAX_FILE_BYTES = 100_000_000
MAX_PIXELS = 70_000_000
MAX_SIDE_PX = 30_000
MAX_DECODED_BYTES = 280_000_000
WORKING_SIDE_PX = 1000
"""A larger photo is shrunk by a whole factor, to no less than this. A 12 MP JPEG then decodes at a quarter scale."""
_MOST_WEBP_PIXELS = MAX_DECODED_BYTES // 16  # its decoder holds four copies
_HUGE_PIXELS = 16_000_000
_one_huge_photo = threading.Lock()
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF")
_RETAKE = "Copy or export it again as a JPEG, PNG, WebP or HEIC."

# Pillow warns of odd metadata and of large pictures; the first does not matter here and the second is refused below.
warnings.filterwarnings("ignore", module=r"PIL\.")


class BadPhoto(UserError):
    """This one photo is of no use. `code` is stable, for programs."""

    def __init__(self, code: str, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.code = code

    def __reduce__(self) -> tuple[type, tuple[str, str, str]]:
        return BadPhoto, (self.code, self.cause, self.remedy)


def read_photo(path: Path) -> Image:
    return decode_photo(read_file(path))[0]


def read_file(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise file_too_large()
        return path.read_bytes()
    except OSError as error:
        raise BadPhoto("unreadable", f"The file cannot be read: {error.strerror}", "Copy it again.") from error


def file_too_large() -> BadPhoto:
    return BadPhoto("too_large", f"The file is larger than {MAX_FILE_BYTES // 10**6} MB", "Save a smaller copy.")


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def decode_photo(data: bytes, side_px: int = WORKING_SIDE_PX) -> tuple[Image, bool]:
    """The picture, and whether it was shrunk. Its bytes decide the format, whatever the file is called."""
    import PIL.Image  # Only when needed: the daemon decodes no photo, and is 3 MB smaller without it.

    if not data:
        raise BadPhoto("unreadable", "The file is empty", _RETAKE)
    most = _MOST_WEBP_PIXELS if (webp_pixels := _webp_pixels(data)) else MAX_PIXELS
    try:
        if webp_pixels > most:
            raise PIL.Image.DecompressionBombError
        with _open(data) as picture:
            longest = max(picture.size)
            most = min(most, _most_pixels(picture))
            if picture.width * picture.height > most or longest > MAX_SIDE_PX:
                raise PIL.Image.DecompressionBombError
            if (factor := longest // side_px) > 1 and picture.format in ("JPEG", "MPO"):
                picture.draft("RGB", (max(picture.width // factor, 1), max(picture.height // factor, 1)))
            with _one_huge_photo if picture.width * picture.height > _HUGE_PIXELS else nullcontext():
                image = _to_bgr(picture, side_px)
            return image, max(image.shape) < longest
    except PIL.Image.DecompressionBombError as error:
        cause = f"The picture has more than {most // 10**6} megapixels, or a side of over {MAX_SIDE_PX:,} pixels"
        raise BadPhoto("too_large", cause, "Save a smaller copy, as a JPEG.") from error
    except MemoryError as error:
        raise BadPhoto("too_large", "There is too little memory for this picture", "Save a smaller copy.") from error
    except PIL.UnidentifiedImageError as error:
        raise BadPhoto("unreadable", "The file is not a photo in a known format", _RETAKE) from error
    except Exception as error:  # Pillow's decoders raise many types for damaged data.
        raise BadPhoto("unreadable", "The photo is truncated or damaged", _RETAKE) from error


def _most_pixels(picture: "PIL.Image.Image") -> int:
    """As many as fit MAX_DECODED_BYTES, going by how many whole copies of 4 bytes a pixel it takes to shrink it."""
    if picture.format in ("JPEG", "MPO"):
        return MAX_PIXELS
    copies = 1 if picture.mode == "RGB" and not picture.has_transparency_data else 2
    return MAX_DECODED_BYTES // (4 * copies)


def _webp_pixels(data: bytes) -> int:
    """From the header, since Pillow takes the memory for a WebP as it opens it. 0 for another format."""
    size = int.from_bytes(data[21:30], "little")
    match data[8:16]:
        case b"WEBPVP8L":
            return (size % 2**14 + 1) * ((size >> 14) % 2**14 + 1)
        case b"WEBPVP8X":
            return ((size >> 24) % 2**24 + 1) * ((size >> 48) + 1)
        case b"WEBPVP8 ":
            return (size >> 40) % 2**14 * ((size >> 56) % 2**14)
    return 0


def _open(data: bytes) -> "PIL.Image.Image":
    import PIL.Image

    if data[4:8] == b"ftyp" and data[8:11] != b"avi":
        import pi_heif  # Only when needed: it is slow to load.

        return pi_heif.HeifImageFile(io.BytesIO(data))
    return PIL.Image.open(io.BytesIO(data), formats=_FORMATS)


def _to_bgr(picture: "PIL.Image.Image", side_px: int) -> Image:
    import PIL.ImageOps

    picture.load()
    if picture.mode.startswith("I;16"):
        picture = picture.point(lambda level: level / 257).convert("L")
    mode = "RGBA" if picture.has_transparency_data else "RGB"
    if picture.mode != mode:
        picture = picture.convert(mode)
    if (factor := max(picture.size) // side_px) > 1:
        picture = picture.reduce(factor)
    PIL.ImageOps.exif_transpose(picture, in_place=True)
    if mode == "RGBA":
        picture = PIL.Image.alpha_composite(PIL.Image.new("RGBA", picture.size, "white"), picture).convert("RGB")
    return np.frombuffer(bytearray(picture.tobytes("raw", "BGR")), np.uint8).reshape(picture.height, picture.width, 3)
