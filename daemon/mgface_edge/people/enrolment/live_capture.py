"""Enrolment at the camera: a few good and varied frames, asked for one at a time."""

import time
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from pathlib import Path

import cv2

from mgface_edge import control
from mgface_edge.camera.feed import open_feed
from mgface_edge.camera.settings import CameraSettings
from mgface_edge.domain import Frame
from mgface_edge.errors import UserError
from mgface_edge.face.bundle import Bundle
from mgface_edge.face.quality import turn_of
from mgface_edge.people.enrolment.faces import PhotoAnalyzer, fit_to_enrol
from mgface_edge.people.enrolment.photos import BadPhoto, decode_photo
from mgface_edge.people.enrolment.plan import Applicant, Plan
from mgface_edge.people.enrolment.prompts import HINTS, PROMPTS

TURN = 0.06
"""How far the nose must move across the face, as a share of the distance between the eyes, to count as a new pose."""
POSE_SECONDS = 3
"""After this long a good frame is taken whatever its pose, so someone who cannot turn their head is enrolled too."""
GIVE_UP_SECONDS = 30


def sit_at_camera(home: Path, settings: CameraSettings, name: str, say: Callable[[str], None]) -> Plan:
    studio = PhotoAnalyzer(Bundle.open(home))
    with closing(_frames(home, settings)) as frames:
        return sit(frames, studio, name, say)


def _frames(home: Path, settings: CameraSettings) -> Generator[Frame | None, None, None]:
    """From the daemon if it runs, since it holds the camera. None means that no frame came."""
    try:
        png = control.fetch_picture(home)
    except control.NotRunning:
        with open_feed(settings) as feed:
            yield from feed
        return
    while True:
        yield Frame(decode_photo(png)[0], time.monotonic())
        png = control.fetch_picture(home)


def sit(
    frames: Iterable[Frame | None],
    studio: PhotoAnalyzer,
    name: str,
    say: Callable[[str], None],
    clock: Callable[[], float] = time.monotonic,
) -> Plan:
    """The frames stay in memory, and go through the same checks as photos."""
    taken: dict[Path, bytes] = {}
    turns: list[float] = []
    said, problem = "", "the camera gave no picture"
    started = asked = clock()
    for frame in frames:
        if clock() - started > GIVE_UP_SECONDS:
            break
        if frame is None:
            continue
        prompt = PROMPTS[len(taken)]
        try:
            turn = turn_of(fit_to_enrol(studio.subject(frame.image)).face)
        except BadPhoto as bad:
            prompt, problem = HINTS[bad.code].capitalize(), bad.cause.lower()
        else:
            wanted = all(abs(turn - earlier) >= TURN for earlier in turns) if turns else abs(turn) <= 2 * TURN
            if said == prompt and (wanted or clock() - asked > POSE_SECONDS):
                taken[Path(f"camera frame {len(taken) + 1}")] = cv2.imencode(".png", frame.image)[1].tobytes()
                turns.append(turn)
                asked = clock()
                if len(taken) == len(PROMPTS):
                    break
                prompt = PROMPTS[len(taken)]
        if prompt != said:
            say(said := prompt)
    if not taken:
        raise UserError(f"No usable picture was taken: {problem}", "Face the camera in good light, and try again.")
    return Plan([Applicant(name, tuple(taken))], read=taken.__getitem__)
