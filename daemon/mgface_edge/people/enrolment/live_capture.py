"""Takes a few good and varied pictures at a camera, asking for one pose at a time."""

import time
from collections.abc import Callable, Iterable

from mgface_edge.errors import UserError
from mgface_edge.face.quality import turn_of
from mgface_edge.people.enrolment.faces import PhotoAnalyzer, fit_to_enrol
from mgface_edge.people.enrolment.photos import BadPhoto
from mgface_edge.people.enrolment.prompts import HINTS, PROMPTS

TURN = 0.06
"""How far the nose must move across the face, as a share of the distance between the eyes, to count as a new pose."""
POSE_SECONDS = 3
"""After this long a good frame is taken whatever its pose, so someone who cannot turn their head is enrolled too."""
GIVE_UP_SECONDS = 30


def head_turn(analyzer: PhotoAnalyzer, picture: bytes) -> float:
    """Raises BadPhoto if the picture is not fit to enrol."""
    return turn_of(fit_to_enrol(analyzer.subject_of_photo(picture)).face)


def capture(
    pictures: Iterable[bytes | None],
    measure: Callable[[bytes], float],
    say: Callable[[str], None],
    clock: Callable[[], float] = time.monotonic,
) -> list[tuple[str, bytes]]:
    """Names and image files. `measure` is `head_turn`, and a picture is None when no frame came."""
    taken: list[tuple[str, bytes]] = []
    turns: list[float] = []
    said, problem = "", "the camera gave no picture"
    started = asked = clock()
    for picture in pictures:
        if clock() - started > GIVE_UP_SECONDS:
            break
        if picture is None:
            continue
        prompt = PROMPTS[len(taken)]
        try:
            turn = measure(picture)
        except BadPhoto as bad:
            prompt, problem = HINTS.get(bad.code, prompt).capitalize(), bad.cause.lower()
        else:
            wanted = all(abs(turn - earlier) >= TURN for earlier in turns) if turns else abs(turn) <= 2 * TURN
            if said == prompt and (wanted or clock() - asked > POSE_SECONDS):
                taken.append((f"camera frame {len(taken) + 1}", picture))
                turns.append(turn)
                asked = clock()
                if len(taken) == len(PROMPTS):
                    break
                prompt = PROMPTS[len(taken)]
        if prompt != said:
            say(said := prompt)
    if not taken:
        raise UserError(f"No usable picture was taken: {problem}", "Face the camera in good light, and try again.")
    return taken
