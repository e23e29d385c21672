"""What the screen and the console cost the door, and how fast the console is at a large site.

usage: pages.py unlock | load | memory | imports PEOPLE_FOLDER COUNT
with converted models in $MGFACE_HOME, on a quiet machine

The camera is the tests' fake, and shows a portrait, so liveness is off. The crowd's templates are random.
The other doors have joined and are then stopped, so no figure holds a wait for one of them. Exports and the
event stream are left out.
"""

import re
import shutil
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import log_queries
from enrolment_speed import enlarge
from playwright.sync_api import expect, sync_playwright

from mgface_edge.admin import rules, tokens
from mgface_edge.admin.context import Role
from mgface_edge.app.bench import synthetic_templates
from mgface_edge.audit.entries import append
from mgface_edge.demo.portraits import find_portraits
from mgface_edge.face.bundle import Bundle
from mgface_edge.home import find_home
from mgface_edge.people.crops import pack_vector
from mgface_edge.people.records import FaceSample, PersonRecord, Photo
from mgface_edge.people.store import Store
from mgface_edge.web.console.routes import ROUTES
from support import site as many_doors
from support.broker import Mosquitto
from support.command import Cli
from support.pages import ConsoleRig, path_of, press
from support.scenes import room

MEMBER, STRANGER = "Grace Hopper", "Eileen Collins"
ROUNDS, APPROACHES = 4, 8
GROUPS, LIMIT_MS = 40, 200
PORTRAITS = find_portraits()
PAGES = [route for route in ROUTES if "GET" in route.methods]


@contextmanager
def site_of(people: int, doors: int = 1) -> Iterator[ConsoleRig]:
    with (
        tempfile.TemporaryDirectory() as scratch,
        Mosquitto(Path(scratch)) as broker,
        closing(Cli(Path(scratch) / "home")) as cli,
    ):
        shutil.copytree(find_home() / "models", cli.home / "models")
        cli("enroll", PORTRAITS[MEMBER], "--name", MEMBER)
        with closing(many_doors.Site(Path(scratch), broker)) as others:
            invited = {f"door-{n}": others.invite(f"door-{n}") for n in range(1, doors)}
            others.owner.start()
            for name, token in invited.items():
                others.add(name, token)
            others.wait_settled()
        add_crowd(cli.home, people - 1)
        yield ConsoleRig(cli, broker, PORTRAITS, Path(scratch))


def add_crowd(home: Path, size: int) -> None:
    """One in ten has an end date, and one in a hundred is past it."""
    bundle, today = Bundle.open(home), date.today()
    crowd = log_queries.PEOPLE[:size]
    with Store(home).writing() as gallery:
        crop = gallery.record(gallery.people()[0]).samples[0].crop
        for number, (person, template) in enumerate(zip(crowd, synthetic_templates(bundle, size), strict=True)):
            until = None if number % 10 else today + timedelta(days=30 if number % 100 else -2)
            person = replace(person, groups=frozenset({f"group {number % GROUPS}"}), valid_until=until)
            sample = FaceSample(Photo(person.id, "made up"), crop, {bundle.model_id: pack_vector(template.vector)})
            gallery.put(PersonRecord(person, 1, (sample,)))


def cpu_seconds(site: ConsoleRig) -> float:
    return sum(psutil.Process(site.daemon.process.pid).cpu_times()[:2])


def approach(site: ConsoleRig) -> int:
    """Milliseconds from the member's first frame to the decision."""
    site.show()
    time.sleep(2)
    count = len(site.heard.on("decision"))
    site.show(MEMBER)
    return site.heard.wait("decision", count + 1)[-1].json["latency_ms"]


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
                latencies[watched] += [approach(site) for _ in range(APPROACHES)]
                shares[watched].append((cpu_seconds(site) - cpu) / (time.monotonic() - began))
    for watched, title in ((False, "Nobody looking"), (True, "Both pages open in Chromium")):
        median, slow = np.percentile(latencies[watched], [50, 95])
        print(f"{title}: unlock in {median:.0f} ms, 95% in {slow:.0f}; {np.mean(shares[watched]):.1%} of a core")
    print(f"The median rises by {np.median(latencies[True]) / np.median(latencies[False]) - 1:.1%}")


def load() -> None:
    with site_of(10_000, doors=50) as site:
        append(site.home, log_queries.entries())
        site.start(screen=True, admin=True, log__max_megabytes=1000)
        limits = [
            {"groups": [f"group {n}"], "doors": [f"door-{n + 1}"], "hours": f"{n % 9}:00-18:00"} for n in range(20)
        ]
        rules.save(site.admin, rules.parse_rules({"limit": limits, "holiday_calendars": ["FR"]}))
        client, csrf = site.client()
        client.headers["Authorization"] = f"Bearer {tokens.add_token(site.admin, 'bench', Role.ADMIN)}"
        time.sleep(15)  # the index is being built
        person = log_queries.PEOPLE[7].id
        paths = [path_of(route, person) for route in PAGES] + [site.screen, f"{site.screen}/state"]
        paths += [f"/people?{query}" for query in ("search=person+77", "skip=9900", "group=group+7", "status=active")]
        paths += [f"/log?{query}" for query in ("before=500000", "person=Person+7&show=refused", "person=Person")]
        paths += [f"/log?{query}" for query in ("since=90d", "show=alarm", "door=door-7")] + ["/doors/door-7"]
        paths += ["/log?since=90d&until=30d&show=granted", "/metrics"]
        for path, methods in client.get("/api/v1/openapi.json").json()["paths"].items():
            if "get" in methods and not any(word in path for word in ("events", "export", ".csv", "{door}")):
                paths.append(re.sub(r"{.*?}", person, path))
        hours = {"csrf": csrf, "kind": "limit", "groups": "group 30", "mon": "08:00-12:00"}
        visitor = {"name": "Visitor", "doors": ["front"], "valid_until": str(date.today() + timedelta(days=2))}
        posts = {
            f"/people/{person}/suspend": {"data": {"csrf": csrf}},
            f"/api/v1/people/{person}/badges": {"json": {"badge": "12:3456"}},
            "/api/v1/visitors": {"json": visitor},
            "/api/v1/rules/preview": {"json": {"rules": {}}},
            "/rules/schedule": {"data": hours},
            "/rules/holidays": {"data": {"csrf": csrf, "day": str(date.today() + timedelta(days=9))}},
            "/shortlist": {"data": {"csrf": csrf}, "files": {"photo": ("a.jpg", PORTRAITS[MEMBER].read_bytes())}},
        }
        print(f"10,000 people, 50 doors and {log_queries.ENTRIES:,} log rows. Milliseconds until the whole answer:")
        slow = 0
        for path, body in [*((path, {}) for path in paths), *posts.items()]:
            method, cpu = "POST" if body else "GET", cpu_seconds(site)
            answers = [client.request(method, path, **body) for _ in range(5)]
            ms = [1000 * answer.elapsed.total_seconds() for answer in answers]
            cpu_ms, status = 1000 * (cpu_seconds(site) - cpu) / len(ms), answers[-1].status_code
            slow += (median := statistics.median(ms)) > LIMIT_MS
            print(f"first {ms[0]:4.0f}, median {median:4.0f}, CPU {cpu_ms:4.0f}: {status} {method} {path}")
        print(f"{slow} have a median over {LIMIT_MS} ms.")


def memory() -> None:
    with site_of(1000) as site:
        site.camera.show(room())
        site.start(screen=True, admin=True, liveness__enabled=True)

        def report(title: str) -> None:
            print(f"Peak memory {title}: {site.daemon.peak_memory_mb:.0f} MB")

        site.daemon.wait_output("Learned the doorway")
        site.show(MEMBER, height_px=360, on=room())
        time.sleep(5)
        site.camera.show(room())
        site.heard.wait("decision")
        report("with nobody looking")
        client, csrf = site.client()
        for path in [
            site.screen,
            f"{site.screen}/state",
            *(path_of(one, log_queries.PEOPLE[7].id) for one in PAGES),
        ] * 3:
            client.get(path)
        report("with the screen and every page in use")
        (large,) = enlarge([PORTRAITS[STRANGER]], site.home.parent)
        photo = ("a.jpg", large.read_bytes())
        assert client.post("/people/new", data={"csrf": csrf, "name": STRANGER}, files={"photos": photo}).is_redirect
        for _ in range(5):
            client.post("/shortlist", data={"csrf": csrf}, files={"photo": photo}).raise_for_status()
        report("after an enrolment and shortlists from a phone's photo")
        bearer = {"Authorization": f"Bearer {tokens.add_token(site.admin, 'bench', Role.VIEWER)}"}
        for path in ("/api/v1/people", "/api/v1/openapi.json", "/metrics"):
            client.get(path, headers=bearer).raise_for_status()
        report("with the API in use too")
        site.client()
        report("during another sign-in")
        workers = sum(child.memory_full_info().uss for child in psutil.Process(site.daemon.process.pid).children())
        print(f"The worker process, until it is idle: {workers / 2**20:.0f} MB of its own")


def imports(people: str, count: str) -> None:
    """If there are too few people some come twice, and are read in full but then listed as failures."""
    folders = sorted(Path(people).iterdir())
    photos = [min(one.iterdir()) for one in folders] + [max(one.iterdir()) for one in folders[::-1]]
    with site_of(1) as site, sync_playwright() as playwright:
        (folder := site.home.parent / "photos").mkdir()
        size = sum(file.stat().st_size for file in enlarge(photos[: int(count)], folder))
        site.start(admin=True)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        site.sign_in(page)
        page.goto(f"{site.console}/people/import")
        before = [approach(site) for _ in range(APPROACHES)]
        print(f"{count} photos of 12 MP, {size / 1e6:.0f} MB. Before: unlock in {np.median(before):.0f} ms")
        page.set_default_timeout(0)
        page.locator("input[webkitdirectory]").set_input_files(folder)
        for button, end in (("Upload and preview", "Check the import"), ("Confirm the import", "has finished")):
            began, latencies = time.monotonic(), []
            press(page, button)
            while not page.get_by_text(end).count():
                latencies.append(approach(site))
            print(
                f"{button}: {time.monotonic() - began:.0f} s. {len(latencies)} unlocks, in {np.median(latencies):.0f} "
                f"ms and {max(latencies)} at most. Peak memory {site.daemon.peak_memory_mb:.0f} MB"
            )
        print(*page.locator(".totals").inner_text().split())
        print("Decisions:", Counter(one.json["reason"] for one in site.heard.on("decision")))


if __name__ == "__main__":
    {part.__name__: part for part in (unlock, load, memory, imports)}[sys.argv[1]](*sys.argv[2:])
