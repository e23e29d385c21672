"""Decides, for one applicant, which person it is and which of their photos may be taken. It writes nothing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mgface_edge.domain import Floats, Template
from mgface_edge.errors import UserError
from mgface_edge.people.enrolment.changes import Change, ChangeFinder
from mgface_edge.people.enrolment.checks import CHOSEN_PERSON_RATE, RENAMED_RATE, SAME_PERSON_RATE, FaceChecks
from mgface_edge.people.enrolment.details import Applicant
from mgface_edge.people.enrolment.faces import EncodedFace
from mgface_edge.people.enrolment.photos import BadPhoto
from mgface_edge.people.enrolment.report import CONFIRM
from mgface_edge.people.person import Person, text_key


@dataclass(frozen=True, eq=False)
class CheckedPhoto:
    """It has neither `face` nor `problem` if the file is already enrolled for this applicant."""

    file: Path
    digest: str = ""
    face: EncodedFace | None = None
    problem: BadPhoto | None = None
    erased: bool = False


@dataclass(frozen=True)
class ValidationResult:
    """`change` is None if nobody is added or updated, and `objection` is then why, unless the photos say it."""

    change: Change | None = None
    taken: Sequence[CheckedPhoto] = ()
    refused: dict[Path, UserError] = field(default_factory=dict)
    objection: UserError | None = None


class EnrolmentValidator:
    """`templates` are by person id, and `files` are person ids with digests. Without photos it needs no `checks`."""

    def __init__(
        self,
        finder: ChangeFinder,
        checks: FaceChecks | None,
        templates: Mapping[str, list[Floats]],
        files: Collection[tuple[str, str]] = (),
        require_consent: bool = False,
    ) -> None:
        self._finder, self._checks, self._templates, self._files = finder, checks, templates, files
        self._require_consent = require_consent
        self._settled: set[str] = set()

    def has_file(self, applicant: Applicant, digest: str) -> bool:
        people = () if applicant.must_be_new else self._finder.could_be(applicant)
        return any((person.id, digest) in self._files for person in people)

    def validate(self, applicant: Applicant, photos: Sequence[CheckedPhoto], confirmed: bool) -> ValidationResult:
        result = ValidationResult() if applicant.limits_only else self._validate(applicant, photos, confirmed)
        may_be_another = any(getattr(problem, "code", "") == "mismatch" for problem in result.refused.values())
        if not result.change and applicant.row and (limits := self._finder.limits(applicant)):
            same_name = text_key(limits.after.name) == text_key(applicant.name)
            numbered = limits.after.staff_id and applicant.staff_id
            is_theirs = applicant.limits_only or (numbered and (same_name or not may_be_another))
            if is_theirs and (limits.fields or applicant.leaver):
                result = replace(result, change=limits)
        if result.change:
            self._finder.accept(result.change)
            self._settled.add(result.change.after.id)
        return result

    def _validate(self, applicant: Applicant, photos: Sequence[CheckedPhoto], confirmed: bool) -> ValidationResult:
        refused: dict[Path, UserError] = {photo.file: photo.problem for photo in photos if photo.problem}
        fresh = list({photo.digest: photo for photo in photos if photo.face}.values())
        try:
            person = self._whose(applicant, photos)
            change = self._finder.change(applicant, person)
            if change.problems and applicant.row is None:
                raise change.problems[0]
        except UserError as objection:
            return ValidationResult(refused=refused, objection=objection)

        renamed = bool(person and not applicant.person_id and text_key(person.name) != text_key(change.after.name))
        doubts = self._doubts(applicant, person, fresh, renamed)
        if confirmed:
            doubts = self._still_doubted(fresh, doubts)
        if self._require_consent and not change.after.consent_date:
            remedy = "Give the consent date in the roster, or with --consent-date."
            lacking = BadPhoto("no_consent", "This site requires a record of consent", remedy)
            doubts = {photo: doubts.get(photo, lacking) if person or applicant.row else lacking for photo in fresh}
        refused |= {photo.file: doubt for photo, doubt in doubts.items()}
        taken = [photo for photo in fresh if photo not in doubts]
        codes = {doubt.code for doubt in doubts.values()}

        if person is None:
            by_badge = bool(change.after.badges and applicant.row and codes <= {"no_consent"})
            if by_badge and not taken and not confirmed and self._finder.had_erased_badge(applicant):
                erased = BadPhoto("erased", "A person who was erased had this badge", CONFIRM)
                return ValidationResult(refused=refused, objection=erased)
            is_shown = bool(taken) or by_badge
        elif confirmed or any((person.id, photo.digest) in self._files for photo in photos):
            is_shown = True
        else:
            # A row whose photos all failed may be about someone else, unless its id and its name both say who it is.
            failed = bool(photos) or applicant.photo_missing
            named_twice = bool(person.staff_id and applicant.staff_id)
            is_shown = bool(taken) or not (renamed or "mismatch" in codes or (failed and not named_twice))
        if not is_shown:
            return ValidationResult(refused=refused, objection=None if photos else _not_shown(person))

        if self._checks:
            self._checks.add([Template(change.after.id, photo.face.template) for photo in taken if photo.face])
        return ValidationResult(change, taken, refused)

    def _whose(self, applicant: Applicant, photos: Sequence[CheckedPhoto]) -> Person | None:
        """None for someone new."""
        if applicant.must_be_new:
            self._finder.require_new(applicant)
            return None
        people = [person for person in self._finder.could_be(applicant) if person.id not in self._settled]
        if applicant.person_id and not people:
            raise UserError(f"{applicant.name} has been erased meanwhile", "Add them again as a new person.")
        numbered, faces = bool(applicant.staff_id), [photo.face for photo in photos if photo.face]
        if not people:
            return None
        if len(people) == 1:
            if applicant.person_id or (numbered and people[0].staff_id):
                return people[0]
            if self._finder.is_only_one_called_so(applicant) and not (numbered and faces):
                return people[0]
        # The name alone does not say, so the face must.
        fitting = [one for one in people if any((one.id, photo.digest) in self._files for photo in photos)] or [
            one for one in people if self._checks and self._checks.same_person(self._templates.get(one.id, []), faces)
        ]
        if len(fitting) == 1:
            return fitting[0]
        if numbered and not fitting:
            return None
        raise BadPhoto(
            "namesakes",
            f"{len(people)} enrolled people are called {applicant.name}, and no photo shows which this is",
            "Give their id in a roster or with --staff-id, or use `mgface-edge people add-look ID`.",
        )

    def _doubts(
        self, applicant: Applicant, person: Person | None, photos: Sequence[CheckedPhoto], renamed: bool
    ) -> dict[CheckedPhoto, BadPhoto]:
        faces = {photo.face: photo for photo in photos if photo.face}
        if not (faces and self._checks):
            return {}
        erased = BadPhoto("erased", "These photos are of a person or a face that was erased", CONFIRM)
        own = self._templates.get(person.id, []) if person else []
        if not own and (any(photo.erased for photo in photos) or (person and self._finder.lost(person, "photo"))):
            return dict.fromkeys(photos, erased)
        doubts = {photo: erased for photo in photos if photo.erased}

        if person and (own or renamed):
            rate = RENAMED_RATE if renamed else CHOSEN_PERSON_RATE if applicant.person_id else SAME_PERSON_RATE
            agreeing = self._checks.same_person(own, list(faces), rate)
            cause = f"The face does not match the {person.name} who is enrolled"
            remedy = f"Give a different person an id of their own, in a roster or with --staff-id. {CONFIRM}"
        elif agreeing := self._checks.majority(list(faces)):
            cause, remedy = "The face does not match this person's other photos", f"Remove it. {CONFIRM}"
        else:
            cause = "The photos under this name do not show one person"
            remedy = "Keep one good photo; if each is named after a person, enrol their folder itself."
        doubts |= {photo: BadPhoto("mismatch", cause, remedy) for face, photo in faces.items() if face not in agreeing}

        for face in agreeing:
            if other_id := self._checks.someone_else(face.features, person.id if person else None, len(agreeing)):
                other = self._finder.name_of(other_id)
                twice = BadPhoto(
                    "duplicate",
                    f"This face is already enrolled as {other} ({other_id})",
                    f"Check the file's name, or rename them with `mgface-edge people edit`. {CONFIRM}",
                )
                # Under a new name, even their weaker photos would be a way round a suspension.
                doubts |= {faces[one]: twice for one in ([face] if person else agreeing)}
        return doubts

    def _still_doubted(
        self, photos: Sequence[CheckedPhoto], doubts: dict[CheckedPhoto, BadPhoto]
    ) -> dict[CheckedPhoto, BadPhoto]:
        """An admin's yes is for one face, so that a folder of several people never becomes one person."""
        faces = {photo.face: photo for photo in photos if photo.face and photo in doubts}
        agreeing = self._checks.majority(list(faces)) if self._checks and faces else []
        remedy = "Remove the wrong ones, or add and confirm the photos one at a time."
        several = BadPhoto("several_people", "The doubted photos do not show one person", remedy)
        return {photo: several for face, photo in faces.items() if face not in agreeing}


def _not_shown(person: Person | None) -> UserError:
    remedy = 'Add one called after them, or name it under "photo".'
    if person is None:
        return BadPhoto("no_photo", "There is no photo of this person, and no badge", remedy)
    cause = f"No photo shows that this is the {person.name} who is enrolled"
    return BadPhoto("renamed", cause, f"{remedy} {CONFIRM}")
