"""How long `mgface-edge log` takes, start to finish, over 1,000,000 entries by 200 people in 90 days."""

import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from mgface_edge.audit.entries import Entry, append, log_path
from mgface_edge.people.person import Person, new_person_id
from mgface_edge.people.records import PersonRecord
from mgface_edge.people.store import Store

ENTRIES, SPAN = 1_000_000, timedelta(days=90)
PEOPLE = [Person(new_person_id(), f"Person {number}") for number in range(200)]
QUERIES = [
    [],
    ["--reason", "granted", "--since", "tue 18:00", "--until", "wed 06:00"],
    ["--person", "Person 7", "--refused"],
    ["--person", "Person 7", "--csv"],
    ["--person", "Person"],
    ["--since", "90d"],
    ["--since", "90d", "--until", "1d", "--reason", "spoof"],
    ["--reason", "spoof"],
]


def entries() -> Iterator[Entry]:
    chance, start = random.Random(0), datetime.now(UTC) - SPAN
    for number in range(ENTRIES):
        [reason] = chance.choices(["granted", "unknown", "outside_schedule"], [90, 8, 2])
        person_id = None if reason == "unknown" else chance.choice(PEOPLE).id
        details = {"id": f"{number:032x}", "masked": True, "route": "patch", "score": 0.7123, "latency_ms": 212}
        details["unlock"] = "sent" if reason == "granted" else None
        yield Entry("decision", reason, start + SPAN * number / ENTRIES, "front", person_id, details=details)


def measure(home: Path, query: list[str]) -> tuple[float, float, int]:
    """Seconds on the wall and of CPU, and lines printed."""
    started, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command, env = [sys.executable, "-m", "mgface_edge", "log", *query], os.environ | {"MGFACE_HOME": str(home)}
    lines = subprocess.run(command, env=env, capture_output=True, check=True).stdout.count(b"\n")
    return time.perf_counter() - started, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu, lines


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        with Store(home := Path(folder)).writing() as gallery:
            for person in PEOPLE:
                gallery.put(PersonRecord(person, 1, ()))
        append(home, entries())
        print(f"{ENTRIES:,} entries, {log_path(home).stat().st_size / 1e6:.0f} MB. Medians of 3:")
        for query in QUERIES:
            wall, cpu, lines = map(statistics.median, zip(*(measure(home, query) for _ in range(3)), strict=True))
            print(f"{wall:5.2f} s, {cpu:5.2f} s of CPU, {lines:5} lines: log {' '.join(query)}")
