"""Photos as they come, through the real models."""

import io
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter

from mgface_edge.people.enrolment.photos import BadPhoto, decode_photo, read_photo
from support.people import EILEEN, GRACE, codes, names, opened, save

# What a camera stores for each EXIF orientation, given the upright picture.
T = Image.Transpose
STORED = {2: T.FLIP_LEFT_RIGHT, 3: T.ROTATE_180, 4: T.FLIP_TOP_BOTTOM, 5: T.TRANSPOSE, 6: T.ROTATE_90}
STORED |= {7: T.TRANSVERSE, 8: T.ROTATE_270}


def turned(picture, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return picture.transpose(STORED[orientation]) if orientation in STORED else picture, exif.tobytes()


def difference(image, picture):
    return np.abs(image[..., ::-1].astype(int) - np.asarray(picture.resize(image.shape[1::-1]))).mean()


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("suffix", "scale"), [("jpg", 1), ("jpg", 4), ("png", 1), ("webp", 1), ("heic", 1)])
def test_every_exif_orientation_comes_out_upright_and_bgr(portraits, tmp_path, orientation, suffix, scale):
    upright = opened(portraits[GRACE]).resize((512 * scale, 600 * scale) if scale > 1 else (128, 150))
    stored, exif = turned(upright, orientation)
    file = tmp_path / f"photo.{suffix}"
    pillow_heif.from_pillow(stored).save(file, exif=exif, quality=90) if suffix == "heic" else stored.save(
        file, exif=exif
    )
    assert difference(read_photo(file), upright) < 8


def test_a_shrunk_png_keeps_its_orientation(portraits, tmp_path):
    upright = opened(portraits[GRACE]).resize((1800, 2100))
    stored, exif = turned(upright, 6)
    assert (
        difference(read_photo(save(stored.convert("RGBA"), tmp_path / "a.png", exif=exif, compress_level=1)), upright)
        < 8
    )


def test_every_kind_of_photo_is_the_same_person(cli, home, portraits, tmp_path):
    grace, folder = opened(portraits[GRACE]), tmp_path / "people" / GRACE
    save(grace.convert("L"), folder / "grey.JPG")
    save(grace.convert("CMYK"), folder / "cmyk.jpeg")
    save(grace.convert("RGBA"), folder / "alpha.PNG")
    save(grace.quantize(), folder / "palette.png")
    save(Image.fromarray(np.asarray(grace.convert("L")).astype(np.uint16) * 257), folder / "16 bit.png")
    save(grace, folder / "web.webp")
    save(grace, folder / "progressive.jpg", progressive=True)
    save(grace.rotate(90, expand=True), folder / "sideways without exif.jpg")
    save(grace.crop((140, 40, 380, 360)).resize((3000, 4000)), folder / "12 MP close-up.jpg")
    far = Image.new("RGB", (8000, 6000), "grey")
    far.paste(grace.resize((1024, 1200)), (3500, 2000))
    save(far, folder / "48 MP.jpg")
    pillow_heif.from_pillow(grace).save(folder / "really heic.jpg")
    (folder / "._grey.JPG").write_bytes(b"\0\5\26\7")

    report = cli.json("enroll", folder.parent)
    assert (report["enrolled"], report["skipped"]) == (1, [])
    assert cli.json("people", "list")[0]["looks"] == 11
    assert [line["match"] for line in cli.json_lines("identify", folder)] == [GRACE] * 11


def test_each_bad_photo_gets_a_reason_and_a_remedy_and_the_rest_enrol(cli, home, portraits, tmp_path):
    grace, eileen, folder = opened(portraits[GRACE]), opened(portraits[EILEEN]), tmp_path / "photos"
    whole = save(eileen, folder / f"{EILEEN}.jpg").read_bytes()
    (folder / "truncated.jpg").write_bytes(whole[: len(whole) // 2])
    (folder / "empty.jpg").touch()
    (folder / "text.jpg").write_text("<html>Not found</html>")
    header = b"IHDR" + struct.pack(">IIBBBBB", 9000, 9000, 8, 2, 0, 0, 0)
    chunk = struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header))
    (folder / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunk + b"\0\0\0\0IDAT")
    save(Image.new("RGB", (400, 400), "tan"), folder / "wall.jpg")
    save(grace.resize((85, 100)), folder / "tiny.png")
    save(grace.filter(ImageFilter.GaussianBlur(10)), folder / "blurred.jpg")
    save(grace.crop((235, 0, 512, 600)), folder / "clipped.jpg")
    pair = Image.new("RGB", (1024, 600))
    pair.paste(grace)
    pair.paste(eileen.crop((80, 0, 370, 340)).resize((512, 600)), (512, 0))
    save(pair, folder / "pair.jpg")

    report = cli.json("enroll", folder)
    found = codes(report)
    assert found.pop("blurred.jpg") in ("blurred", "unclear_face", "no_face")
    assert found.pop("clipped.jpg") in ("clipped", "unclear_face", "no_face")
    assert found == {
        **dict.fromkeys(["truncated.jpg", "empty.jpg", "text.jpg"], "unreadable"),
        **{"huge.png": "too_large", "wall.jpg": "no_face", "tiny.png": "too_small", "pair.jpg": "two_faces"},
    }
    assert all(skip["reason"] and skip["remedy"] for skip in report["skipped"])
    assert names(home) == [EILEEN]


def test_a_bystander_is_not_the_one_enrolled(cli, home, portraits, tmp_path):
    scene = opened(portraits[GRACE])
    scene.paste(opened(portraits[EILEEN]).crop((150, 30, 300, 220)).resize((110, 140)), (5, 100))
    cli("enroll", save(scene, tmp_path / "Grace_Hopper.jpg"))
    assert [line["match"] for line in cli.json_lines("identify", portraits[GRACE], portraits[EILEEN])] == [GRACE, None]


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.sampled_from(["JPEG", "PNG", "WEBP", "TIFF"]), st.integers(0, 400), st.binary(max_size=8), st.booleans())
def test_damaged_bytes_give_a_picture_or_a_message(kind, place, noise, cut):
    Image.radial_gradient("L").resize((40, 30)).convert("RGB").save(buffer := io.BytesIO(), kind)
    data = buffer.getvalue()
    try:
        image, _ = decode_photo(data[:place] + noise + (b"" if cut else data[place + len(noise) :]))
    except BadPhoto as problem:
        assert problem.code in ("unreadable", "too_large")
    else:
        assert (image.dtype, image.shape[2]) == (np.uint8, 3)
