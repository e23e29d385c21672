"""What one change costs at each size of gallery: bytes written, CPU time, and the running daemon's memory.

usage: gallery_costs.py [PEOPLE...]        with converted models in $MGFACE_HOME; the camera is the tests' fake

Everyone has a badge, a staff id and one photo, with a synthetic template and 9 kB in place of the crop.
"""

import os
import resource
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import psutil

from mgface_edge.admin import listing, people
from mgface_edge.admin.context import Admin
from mgface_edge.app.bench import synthetic_templates
from mgface_edge.demo.portraits import find_portraits
from mgface_edge.domain import Template
from mgface_edge.face.bundle import Bundle
from mgface_edge.home import find_home
from mgface_edge.people.crops import pack_vector
from mgface_edge.people.index import HNSW_FROM_TEMPLATES
from mgface_edge.people.live import LiveGallery
from mgface_edge.people.person import Person, new_person_id
from mgface_edge.people.records import FaceSample, PersonRecord, Photo
from mgface_edge.people.settings import MatchingSettings
from mgface_edge.people.store import Store
from support.broker import Mosquitto
from support.cameras import PiScene
from support.command import Cli

RUNS = 5


def enrol_synthetic(home: Path, model_id: str, templates: list[Template]) -> None:
    with Store(home).writing() as gallery:
        for template in templates:
            number = template.person_id
            person = Person(new_person_id(), f"Person {number}", staff_id=number, badges=(f"12:{number}",))
            sample = FaceSample(Photo(number, ""), bytes(9000), {model_id: pack_vector(template.vector)})
            gallery.put(PersonRecord(person, 1, (sample,)))


def cpu_ms(job: Callable[[], object], clock: Callable[[], float] = time.thread_time) -> float:
    began = clock()
    job()
    return 1000 * (clock() - began)


def commands(cli: Cli) -> None:
    def run(*arguments: object) -> float:
        return cpu_ms(lambda: cli(*arguments), lambda: sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))

    admin, enrolling, editing, written = Admin.local(cli.home), [], [], []
    for turn in range(RUNS):
        enrolling.append(run("enroll", find_portraits()["Grace Hopper"], "--name", "Grace", "--confirm", "Grace"))
        editing.append(run("people", "edit", f"Person {turn}", "--groups", "nurses"))
        before = psutil.Process().io_counters().write_chars
        people.erase_person(admin, "Grace")
        written.append(psutil.Process().io_counters().write_chars - before)
    print(f"  enroll one: {statistics.median(enrolling):.0f} ms of CPU ({enrolling[0]:.0f} the first time)")
    print(f"  people edit by name: {statistics.median(editing):.0f} ms of CPU")
    print(f"  an erasure writes at most {max(written) / 1e6:.2f} MB")
    searches = [cpu_ms(lambda: listing.list_page(admin, "person 1", limit=50)) for _ in range(RUNS)]
    print(f"  a page of a search: {statistics.median(searches):.0f} ms of CPU ({searches[0]:.0f} the first time)")


def following(home: Path, bundle: Bundle, newcomers: list[Template]) -> None:
    live = LiveGallery(home, bundle, MatchingSettings())
    live.close()  # its steps are taken here, to time them
    live._matcher.index.build_graph()

    def step() -> None:
        live._catch_up(1)
        live._matcher.index.build_graph()

    costs = []
    for turn, template in enumerate(newcomers):
        people.erase_person(Admin.local(home), f"Person {100 + turn}")
        costs.append(cpu_ms(step))
        enrol_synthetic(home, bundle.model_id, [template])
        costs.append(cpu_ms(step))
    print(f"  the daemon after one change: {statistics.median(costs):.0f} ms of CPU, at most {max(costs):.0f}")


def daemon(cli: Cli, scratch: Path, count: int) -> None:
    with Mosquitto(scratch) as broker:
        began = time.monotonic()
        running = cli.start(
            "run", "--broker", broker.url, env=PiScene(scratch).env | {"MGFACE_LIVENESS__ENABLED": "true"}
        )
        running.wait_output("Ready:")
        seconds, process = time.monotonic() - began, psutil.Process(running.process.pid)
        cpu_seconds = sum(process.cpu_times()[:2])
        while (
            count >= HNSW_FROM_TEMPLATES and "index is built" not in running.output and running.process.poll() is None
        ):
            time.sleep(1)
        print(f"  the daemon is ready after {seconds:.1f} s ({cpu_seconds:.1f} s of CPU)")
        print(f"  its peak memory, with the index built: {running.peak_memory_mb:.0f} MB", flush=True)
        running.stop()


def measure(count: int, scratch: Path) -> None:
    with closing(Cli(scratch / "home")) as cli:
        shutil.copytree(find_home() / "models", cli.home / "models")
        bundle = Bundle.open(cli.home)
        templates = synthetic_templates(bundle, count + RUNS)
        enrol_synthetic(cli.home, bundle.model_id, templates[:count])
        print(f"{count} people, {(cli.home / 'gallery.db').stat().st_size / 1e6:.0f} MB")
        commands(cli)
        following(cli.home, bundle, templates[count:])
        daemon(cli, scratch, count)


if __name__ == "__main__":
    for count in sys.argv[1:] or (1000, 10_000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            measure(int(count), Path(folder))
