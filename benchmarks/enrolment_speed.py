"""Time and peak memory of `enroll`, `identify`, `people list` and `people erase`.

    python benchmarks/enrolment_speed.py MODELS PEOPLE_FOLDER

Each person's first photo is enlarged to 12 MP and given a sensor's noise, so that it is as costly as a phone's.
If there are too few people some come twice, and are read in full but then skipped as duplicates.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import psutil


def measure(label: str, home: Path, *arguments: object) -> None:
    command = [Path(sys.executable).with_name("mgface-edge"), *map(str, arguments)]
    started = time.monotonic()
    with tempfile.TemporaryFile("w+") as output:
        process = psutil.Popen(command, env=os.environ | {"MGFACE_HOME": str(home)}, stdout=output)
        peak_bytes = 0  # Sampled, since the kernel's own peak starts from this process's size.
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            time.sleep(0.02)
            peak_bytes = max(peak_bytes, process.memory_info().rss)
        output.seek(0)
        usage, last_line = ended[2], output.read().splitlines()[-1][:70]
    print(
        f"{label:34} {time.monotonic() - started:6.2f} s, {usage.ru_utime + usage.ru_stime:6.2f} s of CPU, "
        f"{peak_bytes // 2**20:4} MB   {last_line}",
        flush=True,
    )


def enlarge(photos: list[Path], folder: Path) -> list[Path]:
    noise = np.random.default_rng(0).integers(0, 14, (4000, 3000, 3), np.uint8)
    for number, photo in enumerate(photos):
        square = cv2.resize(cv2.imread(str(photo)), (4000, 4000))
        cv2.imwrite(
            str(folder / f"Person {number}.jpg"), cv2.add(square[:, 500:3500], noise), [cv2.IMWRITE_JPEG_QUALITY, 92]
        )
    return [folder / f"Person {number}.jpg" for number in range(len(photos))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("people", type=Path, help="a folder per person")
    parser.add_argument("--counts", type=int, nargs="+", default=[200, 2000])
    arguments = parser.parse_args()
    folders = sorted(arguments.people.iterdir())
    photos = [min(folder.iterdir()) for folder in folders] + [max(folder.iterdir()) for folder in folders[::-1]]
    with tempfile.TemporaryDirectory() as scratch:
        large = enlarge(photos[: max(arguments.counts)], Path(scratch))
        print(f"{len(large)} photos of 12 MP, {np.mean([file.stat().st_size for file in large]) / 1e6:.1f} MB each")
        for count in arguments.counts:
            home, folder = Path(scratch, f"home {count}"), Path(scratch, f"photos {count}")
            home.mkdir(), folder.mkdir()
            (home / "models").symlink_to(arguments.models.resolve())
            for file in large[:count]:
                (folder / file.name).symlink_to(file)
            measure(f"enroll {count}", home, "enroll", folder)
            measure(f"enroll {count} again", home, "enroll", folder)
            measure("identify 1 small photo", home, "identify", photos[0])
            measure("people list", home, "people", "list")
            measure("people erase", home, "people", "erase", "Person 1", "--yes")


if __name__ == "__main__":
    main()
