"""Kill enrolment, erasure and restore at random moments, and check the gallery after each.

    python benchmarks/gallery_kills.py MODELS PEOPLE_FOLDER

A third of the kills come at any moment, and the rest within milliseconds of the gallery's journal appearing.
"""

import argparse
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from mgface_edge.people.store import Store


def start(home: Path, *arguments: object) -> subprocess.Popen:
    command = [Path(sys.executable).with_name("mgface-edge"), *map(str, arguments)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(command, env=os.environ | {"MGFACE_HOME": str(home)}, **quiet)


def held(home: Path) -> dict[str, int]:
    """Each name with its number of photos, once every value has been decrypted."""
    with Store(home).reading() as gallery:
        records = [gallery.record(person) for person in gallery.people()]
    assert all(sample.crop and sample.templates for one in records for sample in one.samples)
    if (home / "gallery.db").exists():
        with closing(sqlite3.connect(home / "gallery.db")) as db:
            assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
    return {one.person.name: len(one.samples) for one in records}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("people", type=Path, help="a folder per person")
    parser.add_argument("--kills", type=int, default=200)
    arguments = parser.parse_args()
    rng, outcomes = random.Random(0), Counter()

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        base, home, phrase = scratch / "base", scratch / "home", scratch / "phrase"
        phrase.write_text("a passphrase for this run")
        folders = [folder for folder in sorted(arguments.people.iterdir()) if 2 <= len(list(folder.iterdir())) <= 3]
        for group, chosen in (("first", folders[:10]), ("second", folders[10:16])):
            for folder in chosen:
                shutil.copytree(folder, scratch / group / folder.name)
        base.mkdir()
        (base / "models").symlink_to(arguments.models.resolve())
        assert start(base, "enroll", scratch / "first").wait() == 0
        shutil.copytree(base, home, symlinks=True)
        assert start(home, "enroll", scratch / "second").wait() == 0
        assert start(home, "backup", scratch / "backup", "--passphrase-file", phrase).wait() == 0
        before, full = held(base), held(home)
        leaver = min(before)
        commands = {
            "enroll": (("enroll", scratch / "second"), full),
            "erase": (("people", "erase", leaver, "--yes"), {k: v for k, v in before.items() if k != leaver}),
            "restore": (("restore", scratch / "backup", "--passphrase-file", phrase), full),
        }
        seconds: dict[str, float] = {}

        while sum(count for (_, end), count in outcomes.items() if end != "finished") < arguments.kills:
            kind, (command, after) = rng.choice(list(commands.items()))
            shutil.rmtree(home)
            shutil.copytree(base, home, symlinks=True)
            journal, started = home / "gallery.db-journal", time.monotonic()
            process = start(home, *command)
            if kind not in seconds:
                process.wait()
                seconds[kind] = time.monotonic() - started
            elif rng.random() < 1 / 3:
                time.sleep(rng.uniform(0, seconds[kind]))
            else:
                while process.poll() is None and not journal.exists():
                    time.sleep(0.0002)
                time.sleep(rng.expovariate(1 / 0.004))
            process.kill()
            finished = process.wait() == 0
            outcomes[kind, "finished" if finished else "mid-write" if journal.exists() else "killed"] += 1
            now = held(home)
            assert all(now.get(who) in (before.get(who), after.get(who)) for who in full), (kind, now)
            assert now == after or not finished, (kind, now)
    print("The gallery opened every time, with everyone whole and every confirmed change in it.")
    for (kind, end), count in sorted(outcomes.items()):
        print(f"{kind:8} {end:10} {count}")


if __name__ == "__main__":
    main()
