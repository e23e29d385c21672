"""Makes door videos that are harder than those of presentations.py, for `mgface-edge spoof-test`.

usage: hard_scenes.py SHARED OUT [KIND...]
"""

import itertools
import sys
from pathlib import Path

import cv2
import numpy as np

FPS, SECONDS = 10, 6
DOWN, ACROSS = np.mgrid[:480, :640].astype(np.float32)
WHITE_WALL = np.full((480, 640, 3), 215, np.uint8)


def frames_of(clip):
    video = cv2.VideoCapture(str(clip))
    while (frame := video.read()[1]) is not None:
        yield frame


def laid_over(picture, cover, room):
    share = cover.astype(np.float32) / 255
    return cv2.blendLinear(picture, room, share, 1 - share)


def bent(picture, cover, room, rng):
    """Paper on a cylinder whose radius changes, turned and tilted in a jerky hand, with shading and motion blur."""
    phases, radius_px, shake = rng.uniform(0, 6, 3), rng.uniform(200, 400), np.zeros(2)
    along = np.linspace(-400, 400, 161)
    for seconds in np.arange(SECONDS * FPS) / FPS:
        yaw, flex, pitch = np.array([0.35, 0.6, 0.15]) * np.sin(phases + np.array([2.5, 4, 3]) * seconds)
        curve, jerk = (1 + flex) / radius_px, rng.normal(0, 5, 2)
        shake = 0.8 * shake + jerk
        place = (np.sin(curve * along) + 1j * (1 - np.cos(curve * along))) / curve
        turned = place * np.exp(-1j * yaw)
        scale = 900 / (900 + turned.imag)
        facing = abs(curve * along - yaw) < 1.2
        column = np.interp(ACROSS[0] - 320 - shake[0], (turned.real * scale)[facing], along[facing], -999, 999)
        row = (DOWN - 250 - shake[1]) / np.interp(column, along, scale) / np.cos(pitch)
        row += np.interp(column, along, place.imag) * np.sin(pitch)
        maps = np.float32(np.broadcast_to(column + 320, row.shape)), np.float32(row + 240)
        sheet, share = (cv2.remap(layer, *maps, cv2.INTER_LINEAR) for layer in (picture, cover))
        shaded = np.clip(sheet * (1 + 0.25 * np.sin(curve * column + yaw))[:, None], 0, 255).astype(np.uint8)
        yield cv2.blur(laid_over(shaded, share, room), (2 * int(abs(jerk[0]) / 2) + 1, 1))


def wobbled(picture, rng):
    """Filling the view, nearly still."""
    for _ in range(SECONDS * FPS):
        matrix = cv2.getRotationMatrix2D((320, 240), rng.normal(0, 0.2), 1)
        matrix[:, 2] += rng.normal(0, 1.5, 2)
        yield cv2.warpAffine(picture, matrix, (640, 480), borderMode=cv2.BORDER_REFLECT)


def on_a_screen(frames, room, width_px, scale):
    """A perfect video, on a screen with a bezel and no hand, and the real room round it."""
    for frame in frames:
        shown = cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        margin = (shown.shape[1] - width_px) // 2
        device = cv2.copyMakeBorder(
            shown[:, margin : margin + width_px], *[10] * 4, cv2.BORDER_CONSTANT, value=[25] * 3
        )
        (top, left), picture = (np.array([500, 640]) - device.shape[:2]) // 2, room.copy()
        picture[top : top + device.shape[0], left : left + device.shape[1]] = device
        yield picture


def scenes(data):
    """Kind, name, empty doorway and frames."""
    sys.path.insert(0, str(data.parent / "tools"))
    from conditions import night
    from presentations import worn

    doorways = sorted(data.glob("nuaa/doorway/*.jpg"))
    for number, (person, doorway) in enumerate(zip(sorted(data.glob("msu/*")), itertools.cycle(doorways))):
        picture, outline = cv2.imread(str(person / "print.jpg")), cv2.imread(str(person / "outline.png"), 0)
        picture, outline, room = picture[:, 40:680], outline[:, 40:680], cv2.imread(str(doorway))
        rng, on_white = np.random.default_rng(number), laid_over(picture, outline, WHITE_WALL)
        yield "bent_cut_out", person.name, room, bent(picture, outline, room, rng)
        yield "white_print", person.name, WHITE_WALL, bent(on_white, np.full_like(outline, 255), WHITE_WALL, rng)
    for number, doorway in enumerate(doorways):
        room, clip = cv2.imread(str(doorway)), data / f"nuaa/live/{doorway.stem}.mp4"
        yield "viewpoint_print", doorway.stem, room, wobbled(next(frames_of(clip)), np.random.default_rng(number))
        elsewhere = cv2.imread(str(next(one for one in doorways if one.stem[-2:] != doorway.stem[-2:])))
        yield "tablet_video", doorway.stem, elsewhere, on_a_screen(frames_of(clip), elsewhere, 420, 0.7)
        yield "phone_video", doorway.stem, elsewhere, on_a_screen(frames_of(clip), elsewhere, 210, 0.7)
    for number, (clip, doorway) in enumerate(zip(sorted(data.glob("nuaa/print/*")), itertools.cycle(doorways[::-1]))):
        room, wearer = cv2.imread(str(doorway)), data / f"nuaa/live/{doorway.stem}.mp4"
        yield "every_paper_mask", clip.stem, room, itertools.islice(worn(clip, wearer), 0, None, 3)
        if number % 3 == 0:
            frames = map(night, itertools.islice(worn(clip, wearer), 0, None, 3))
            yield "night_paper_mask", clip.stem, night(room), frames
    for clip in sorted(data.glob("clips/*/*.mkv")):
        first, person = next(frames_of(clip)), np.zeros((480, 640), np.uint8)
        person[190:, 200:450] = person[40:200, 270:390] = 255
        painted = cv2.inpaint(*(cv2.resize(layer, (160, 120)) for layer in (first, person)), 3, cv2.INPAINT_TELEA)
        room = laid_over(cv2.resize(painted, (640, 480)), person, first)
        yield "far_live", clip.parent.name + clip.stem, room, frames_of(clip)


def main(shared, out, *kinds):
    noise = np.random.default_rng(0).integers(0, 6, (600, 640, 3), np.uint8)
    for kind, name, room, frames in scenes(Path(shared, "data")):
        if kind in kinds or not kinds:
            (folder := Path(out, kind, name)).mkdir(parents=True, exist_ok=True)
            fps = 30 if kind == "far_live" else FPS
            video = cv2.VideoWriter(str(folder / "door.avi"), cv2.VideoWriter.fourcc(*"MJPG"), fps, (640, 480))
            for number, frame in enumerate(itertools.chain([room] * 2 * fps, frames)):
                video.write(cv2.add(frame, noise[number % 100 :][:480]))
            video.release()


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 2 else sys.exit(__doc__)
