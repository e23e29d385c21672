"""Random histories of an owner and two doors: no revocation is undone, the doors converge, and nobody is lost.

usage: revocation_histories.py [HISTORIES [FIRST_SEED]]

The owner's and the doors' code, their galleries, `backup` and `restore` are real. The broker, the clock and the full
and read-only disks are fakes. tests/support/histories.py has the model.
"""

import sys
import time
import traceback
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from support.histories import run_history


def main(histories: int = 2000, first_seed: int = 0) -> int:
    events: Counter = Counter()
    failures = 0
    for seed in range(first_seed, first_seed + histories):
        try:
            events += run_history(seed)
        except Exception:
            failures += 1
            traceback.print_exc(limit=-2)
    print(dict(events.most_common()))
    print(f"{histories:,} histories, {failures} failed, in {time.process_time():.0f} s of CPU")
    return failures


if __name__ == "__main__":
    sys.exit(bool(main(*map(int, sys.argv[1:]))))
