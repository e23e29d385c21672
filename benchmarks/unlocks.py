"""1,000 faces and badges to a lock and a panel, while links, processes and clocks fail. Needs mosquitto."""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from support.simulation import simulate

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        outcome = simulate(Path(folder), approaches=1000, fault_rounds=10, seed=int(sys.argv[1]) if sys.argv[1:] else 0)
    print(f"approaches: {outcome.approaches}, {outcome.badges} of them with a badge")
    print(f"faults: {dict(outcome.faults)}")
    print(f"pulses: {outcome.pulses}; late, repeated or unearned: {outcome.bad_pulses}; left on: {outcome.left_on}")
    print(f"cards at the panel: {outcome.cards}; late, repeated or unearned: {outcome.bad_cards}")
    print(f"grants between faults that reached both: {outcome.calm_grants_opened} of {outcome.calm_grants}")
    print(f"refused by the lock: {dict(outcome.refused_by_lock)}")
    sys.exit(bool(outcome.bad_pulses or outcome.bad_cards or outcome.left_on))
