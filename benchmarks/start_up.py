"""From the start of `run` to its Ready line, and its peak memory by then, with small and large galleries.

usage: start_up.py [PEOPLE...]        with converted models in $MGFACE_HOME; the camera is the tests' fake
"""

import re
import shutil
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from mgface_edge.app.bench import synthetic_templates
from mgface_edge.face.bundle import Bundle
from mgface_edge.home import find_home
from mgface_edge.people.crops import pack_vector
from mgface_edge.people.person import Person, new_person_id
from mgface_edge.people.records import FaceSample, PersonRecord, Photo
from mgface_edge.people.store import Store
from support.broker import Mosquitto
from support.cameras import PiScene
from support.command import Cli


def measure(people: int, scratch: Path) -> None:
    with Mosquitto(scratch) as broker, closing(Cli(scratch / "home")) as cli:
        shutil.copytree(find_home() / "models", cli.home / "models")
        bundle, camera = Bundle.open(cli.home), PiScene(scratch)
        with Store(cli.home).writing() as gallery:
            for template in synthetic_templates(bundle, people):
                sample = FaceSample(Photo("", ""), b"", {bundle.model_id: pack_vector(template.vector)})
                gallery.put(PersonRecord(Person(new_person_id(), f"Person {template.person_id}"), 1, (sample,)))
        began = time.monotonic()
        daemon = cli.start("run", "--broker", broker.url, env=camera.env | {"MGFACE_LIVENESS__ENABLED": "true"})
        daemon.wait_output(f"{people} enrolled")
        seconds = time.monotonic() - began
        peak_kb = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{daemon.process.pid}/status").read_text())[0]
        print(f"{people} people: ready after {seconds:.1f} s, {int(peak_kb) / 1000:.0f} MB", flush=True)


if __name__ == "__main__":
    for count in sys.argv[1:] or (1000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            measure(int(count), Path(folder))
