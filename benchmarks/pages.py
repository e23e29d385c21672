"""What the screen and the console cost the door, and how fast the console is at a large site.

usage: pages.py [unlock] [load] [memory]        with converted models in $MGFACE_HOME, on a quiet machine

The camera is the tests' fake, and shows a portrait, so liveness is off. The crowd's templates are random.
"""

import re
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import log_queries
from playwright.sync_api import expect, sync_playwright

from mgface_edge.audit.entries import append
from mgface_edge.demo.portraits import find_portraits
from mgface_edge.domain import unit
from mgface_edge.home import find_home
from mgface_edge.people.crops import pack_vector
from mgface_edge.people.person import Person, new_person_id
from mgface_edge.people.records import FaceSample, PersonRecord, Photo
from mgface_edge.people.store import Store
from support.broker import Mosquitto
from support.command import Cli
from support.pages import Site

MEMBER, STRANGER = "Grace Hopper", "Eileen Collins"
ROUNDS, APPROACHES = 4, 8
PORTRAITS = find_portraits()


@contextmanager
def site_of(people: int) -> Iterator[Site]:
    with (
        tempfile.TemporaryDirectory() as scratch,
        Mosquitto(Path(scratch)) as broker,
        closing(Cli(Path(scratch) / "home")) as cli,
    ):
        shutil.copytree(find_home() / "models", cli.home / "models")
        cli("enroll", PORTRAITS[MEMBER], "--name", MEMBER)
        crowd = [*log_queries.PEOPLE, *(Person(new_person_id(), f"Person {n}") for n in range(200, people - 1))]
        with Store(cli.home).writing() as gallery:
            (real,) = gallery.dossier(gallery.people()[0]).portraits
            ((model_id, packed),), rng = real.templates.items(), np.random.default_rng(0)
            for person in crowd:
                vector = np.frombuffer(packed, "<f4").copy()
                for route in np.split(vector[1:], 2):
                    route[1:] = unit(rng.normal(size=len(route) - 1))
                portrait = FaceSample(Photo(person.id, "made up"), real.crop, {model_id: pack_vector(vector)})
                gallery.put(PersonRecord(person, 1, (portrait,)))
        yield Site(cli, broker, PORTRAITS, Path(scratch))


def cpu_seconds(site: Site) -> float:
    return sum(psutil.Process(site.daemon.process.pid).cpu_times()[:2])


def unlock() -> None:
    latencies: dict[bool, list[int]] = {False: [], True: []}
    shares: dict[bool, list[float]] = {False: [], True: []}
    with site_of(1000) as site, sync_playwright() as playwright:
        site.start(screen=True, admin=True)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for watched in [False, True] * ROUNDS:
            with browser.new_context(viewport={"width": 800, "height": 480}) as context:
                if watched:
                    site.sign_in(context.new_page())
                    (screen := context.new_page()).goto(site.screen)
                    expect(screen.locator("#view")).to_be_visible()
                began, cpu = time.monotonic(), cpu_seconds(site)
                for _ in range(APPROACHES):
                    site.show()
                    time.sleep(2)
                    count = len(site.heard.on("decision"))
                    site.show(MEMBER)
                    latencies[watched].append(site.heard.wait("decision", count + 1)[-1].json["latency_ms"])
                shares[watched].append((cpu_seconds(site) - cpu) / (time.monotonic() - began))
    for watched, title in ((False, "Nobody looking"), (True, "Both pages open in Chromium")):
        median, slow = np.percentile(latencies[watched], [50, 95])
        print(f"{title}: unlock in {median:.0f} ms, 95% in {slow:.0f}; {np.mean(shares[watched]):.1%} of a core")
    print(f"The median rises by {np.median(latencies[True]) / np.median(latencies[False]) - 1:.1%}")


def load() -> None:
    with site_of(10_000) as site:
        append(site.home, log_queries.entries())
        site.start(screen=True, admin=True, log__max_megabytes=1000)
        client, csrf = site.client()
        time.sleep(15)  # the index is being built
        paths = ["/", "/health", "/people", "/people?search=person+77", "/people?skip=9900", "/people/new"]
        paths += [f"/people/{log_queries.PEOPLE[7].id}", "/shortlist", "/log", "/log?before=500000"]
        paths += ["/log?person=Person+7&show=refused", "/log?person=Person", "/log?since=90d", "/log?show=alarm"]
        paths += ["/log?since=90d&until=30d&show=granted", site.screen, f"{site.screen}/state"]
        photo = {"data": {"csrf": csrf}, "files": {"photo": ("a.jpg", PORTRAITS[MEMBER].read_bytes())}}
        print(f"10,000 people and {log_queries.ENTRIES:,} log rows. Milliseconds until the whole answer:")
        for method, path, body in [*(("GET", path, {}) for path in paths), ("POST", "/shortlist", photo)]:
            time.sleep(3 * (method == "POST"))  # the admin chooses a photo, while the helper starts
            cpu = cpu_seconds(site)
            ms = [
                1000 * client.request(method, path, **body).raise_for_status().elapsed.total_seconds() for _ in range(5)
            ]
            cpu_ms = 1000 * (cpu_seconds(site) - cpu) / len(ms)
            print(f"first {ms[0]:4.0f}, median {statistics.median(ms):4.0f}, CPU {cpu_ms:4.0f}: {method} {path}")


def memory() -> None:
    with site_of(1000) as site:
        site.start(screen=True, admin=True, liveness__enabled=True)

        def report(title: str) -> None:
            peak_kb = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{site.daemon.process.pid}/status").read_text())[0]
            print(f"Peak memory {title}: {int(peak_kb) / 1000:.0f} MB")

        site.show(MEMBER)
        site.heard.wait("decision")
        report("with nobody looking")
        client, csrf = site.client()
        for path in (site.screen, f"{site.screen}/state", "/", "/people", "/log", "/health") * 3:
            client.get(path).raise_for_status()
        report("with both pages in use")
        photo = ("a.png", PORTRAITS[STRANGER].read_bytes())
        assert client.post("/people/new", data={"csrf": csrf, "name": STRANGER}, files={"photos": photo}).is_redirect
        for _ in range(5):
            client.post("/shortlist", data={"csrf": csrf}, files={"photo": photo}).raise_for_status()
        report("after an enrolment and shortlists")
        (helper,) = psutil.Process(site.daemon.process.pid).children()
        print(f"The console's helper, until it is idle: {helper.memory_full_info().uss / 1e6:.0f} MB of its own")


if __name__ == "__main__":
    for part in (unlock, load, memory):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
