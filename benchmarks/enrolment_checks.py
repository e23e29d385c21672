"""How many honest photos enrolment skips, and how many wrong ones it catches.

python benchmarks/enrolment_checks.py HOME PEOPLE_FOLDER [--step 2 --start 1]
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from mgface_edge.people.enrolment.enrol import enrol
from mgface_edge.people.enrolment.plan import Applicant, Plan
from mgface_edge.people.enrolment.settings import EnrolmentSettings


def trial(label: str, home: Path, photos: dict[str, list[Path]], watched: set[Path] | None = None, keep=False) -> None:
    plan = Plan([Applicant(name, tuple(own)) for name, own in photos.items()])
    report = enrol(home, plan, EnrolmentSettings(), dry_run=not keep)
    watched = watched or {photo for own in photos.values() for photo in own}
    skipped = [skip.to_json()["code"] for skip in report.skipped if skip.file in watched]
    print(
        f"{label:38} {len(skipped):4} of {len(watched):4} skipped ({len(skipped) / len(watched):6.1%}), "
        f"{len(report.left_out)} people left out  {dict(Counter(skipped))}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path, help="only its models are used")
    parser.add_argument("people", type=Path, help="a folder per person")
    parser.add_argument("--start", type=int, default=0)
    parser.add_argument("--step", type=int, default=1)
    parser.add_argument("--most", type=int, default=1000)
    arguments = parser.parse_args()
    folders = sorted(arguments.people.iterdir())[arguments.start :: arguments.step][: arguments.most]
    people = {folder.name: sorted(folder.iterdir()) for folder in folders}
    several = {name: own for name, own in people.items() if len(own) > 1}
    others = dict(zip(several, [*several.values()][1:], strict=False))

    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        (home / "models").symlink_to(arguments.home.resolve() / "models")
        trial("honest: a folder each", home, people)
        mixed = {name: [*several[name], others[name][0]] for name in list(others)[::2]}
        trial("wrong: someone else in the folder", home, mixed, {own[-1] for own in mixed.values()})
        trial("honest: one photo each", home, {name: own[:1] for name, own in people.items()}, keep=True)
        trial("honest: a new photo of someone", home, {name: own[1:2] for name, own in several.items()})
        trial("wrong: someone else under their name", home, {name: own[1:2] for name, own in others.items()})
        trial("wrong: their face under a new name", home, {f"{name} 2": own[1:2] for name, own in several.items()})


if __name__ == "__main__":
    main()
