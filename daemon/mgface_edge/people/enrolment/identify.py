"""What the door's matcher makes of still photos. It checks no liveness and opens nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mgface_edge.domain import Match
from mgface_edge.errors import UserError
from mgface_edge.face.bundle import Bundle
from mgface_edge.people.enrolment.faces import PhotoAnalyzer, flawed
from mgface_edge.people.enrolment.folder import list_files
from mgface_edge.people.enrolment.known import reembed_missing
from mgface_edge.people.enrolment.parallel import in_order
from mgface_edge.people.enrolment.photos import BadPhoto, read_file
from mgface_edge.people.matcher import Matcher
from mgface_edge.people.person import Person, printable
from mgface_edge.people.settings import MatchingSettings
from mgface_edge.people.store import Store
from mgface_edge.people.template_cache import read_index
from mgface_edge.reasons import Reason


@dataclass(frozen=True)
class Identification:
    """`match` is there whenever a face was found, and `candidates` are its people, best first."""

    file: Path
    reason: str
    match: Match | None = None
    candidates: tuple[Person, ...] = ()
    problem: BadPhoto | None = None
    pass_mark: float | None = None

    @property
    def person(self) -> Person | None:
        return self.candidates[0] if self.reason == Reason.GRANTED else None

    @property
    def was_read(self) -> bool:
        return self.match is not None or self.reason == Reason.NO_FACE

    def __str__(self) -> str:
        said = self.person.name if self.person else str(self.problem or f"refused ({self.reason})")
        if self.match and self.candidates:
            nearest = "" if self.person else f"nearest {self.candidates[0].name}, "
            mark = "" if self.pass_mark is None else f", pass mark {self.pass_mark:.2f}"
            face = "masked" if self.match.masked else "bare"
            said += f" [{nearest}score {self.match.candidates[0].score:.2f}{mark}, {face}]"
        return printable(f"{self.file}: {said}")

    def to_json(self) -> dict[str, Any]:
        scores = [round(float(candidate.score), 4) for candidate in self.match.candidates] if self.match else []
        return {
            "file": str(self.file),
            "masked": self.match and bool(self.match.masked),
            "route": self.match and self.match.route,
            "match": self.person and self.person.name,
            "person_id": self.person and self.person.id,
            "score": scores[0] if scores else None,
            "pass_mark": self.pass_mark and round(self.pass_mark, 4),
            "reason": self.reason,
            "candidates": [
                {"name": person.name, "id": person.id, "score": score}
                for person, score in zip(self.candidates, scores, strict=True)
            ],
        }


def photos_in(paths: Sequence[Path]) -> list[Path]:
    photos = [photo for path in paths for photo in list_files(path).photos]
    if not photos:
        raise UserError(f"There are no photos in {', '.join(map(str, paths))}", "Give a photo, or a folder of photos.")
    return photos


def identify(home: Path, paths: Sequence[Path], settings: MatchingSettings) -> Iterator[Identification]:
    photos = photos_in(paths)
    bundle = Bundle.open(home)
    analyzer = PhotoAnalyzer(bundle)
    store = Store(home)
    reembed_missing(store, bundle.model_id, analyzer)
    with store.reading() as gallery:
        people = {person.id: person for person in gallery.people()}
        matcher = Matcher(bundle, read_index(gallery, bundle.model_id), settings)

    def identify_one(file: Path) -> Identification:
        try:
            subject = analyzer.subject_of_photo(read_file(file))
        except BadPhoto as problem:
            return Identification(file, problem.code, problem=problem)
        if subject is None:
            return Identification(file, Reason.NO_FACE, problem=flawed(Reason.NO_FACE))
        match = matcher.match(subject.features)
        candidates = tuple(people[candidate.person_id] for candidate in match.candidates)
        reason = subject.flaw or match.verdict(settings.stranger_rate)
        if reason == Reason.GRANTED and candidates[0].suspended:
            reason = Reason.SUSPENDED
        mark = match.pass_mark(settings.stranger_rate) if match.pass_mark else None
        return Identification(file, reason, match, candidates, flawed(subject.flaw) if subject.flaw else None, mark)

    return in_order(identify_one, photos)
