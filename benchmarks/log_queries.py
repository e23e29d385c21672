"""How long the log's searches take over 1,000,000 entries by 10,000 people at 50 doors in 90 days."""

import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from mgface_edge.admin import log
from mgface_edge.admin.context import Admin
from mgface_edge.audit.entries import Entry, append, log_path
from mgface_edge.people.person import Person, new_person_id
from mgface_edge.people.records import PersonRecord
from mgface_edge.people.store import Store

ENTRIES, SPAN = 1_000_000, timedelta(days=90)
PEOPLE = [Person(new_person_id(), f"Person {number}") for number in range(10_000)]
QUERIES = [
    [],
    ["--reason", "granted", "--since", "tue 18:00", "--until", "wed 06:00"],
    ["--person", "Person 7", "--refused"],
    ["--person", "Person 7", "--csv"],
    ["--person", "Person"],
    ["--door", "door-7", "--not-opened"],
    ["--since", "90d"],
    ["--since", "90d", "--until", "1d", "--reason", "spoof"],
    ["--reason", "spoof"],
]

PAGES = [
    {},
    {"person": "person 7"},
    {"person": "son 77"},
    {"person": "Person", "outcome": "refused"},
    {"doors": ("door-7",), "outcome": "let_in"},
    {"outcome": "not_opened"},
    {"kinds": ("alarm",)},
    {"since": "90d"},
    {"until": "45d", "doors": ("door-7",)},
    {"since": "89d", "until": "1d", "kinds": ("admin",)},
    {"since": "80d", "until": "79d", "outcome": "refused"},
]


def entries() -> Iterator[Entry]:
    chance, start = random.Random(0), datetime.now(UTC) - SPAN
    for number in range(ENTRIES):
        [reason] = chance.choices(["granted", "unknown", "outside_schedule"], [90, 8, 2])
        person_id = None if reason == "unknown" else chance.choice(PEOPLE).id
        details = {"id": f"{number:032x}", "masked": True, "route": "patch", "score": 0.7123, "latency_ms": 212}
        details["unlock"] = "sent" if reason == "granted" else None
        details["credentials"] = ["face"]
        if reason == "granted":
            details["lock"] = "no_answer" if number % 5000 == 0 else "pulsed"
        yield Entry(
            "decision",
            reason,
            start + SPAN * number / ENTRIES,
            f"door-{chance.randrange(50)}",
            person_id,
            details=details,
        )


def measure(home: Path, query: list[str]) -> tuple[float, float, int]:
    """Seconds on the wall and of CPU, and lines printed."""
    started, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command, env = [sys.executable, "-m", "mgface_edge", "log", *query], os.environ | {"MGFACE_HOME": str(home)}
    lines = subprocess.run(command, env=env, capture_output=True, check=True).stdout.count(b"\n")
    return time.perf_counter() - started, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu, lines


def time_pages(admin: Admin) -> None:
    """What the console's pages ask for, in a process that is already running."""
    calls = {str(page): partial(log.search, admin, log.LogFilter(**page)) for page in PAGES}
    calls["a person's history"] = partial(log.person_history, admin, PEOPLE[7].id)
    calls["who needs a second try"] = partial(log.second_tries, admin)
    for label, call in calls.items():
        seconds = statistics.median(timeit.repeat(call, timer=time.process_time, number=1, repeat=3))
        print(f"{seconds * 1000:5.0f} ms of CPU: {label}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        with Store(home := Path(folder)).writing() as gallery:
            for person in PEOPLE:
                gallery.put(PersonRecord(person, 1, ()))
        append(home, entries())
        print(f"{ENTRIES:,} entries, {log_path(home).stat().st_size / 1e6:.0f} MB. Medians of 3:")
        time_pages(Admin.local(home))
        for query in QUERIES:
            wall, cpu, lines = map(statistics.median, zip(*(measure(home, query) for _ in range(3)), strict=True))
            print(f"{wall:5.2f} s, {cpu:5.2f} s of CPU, {lines:5} lines: log {' '.join(query)}")
