"""Every accuracy figure of a recipe, through the int8 path, real enrolment and default settings, as Markdown.

python benchmarks/accuracy.py [--recipe tuned] [--all] [--only targets strangers ...]
"""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from face_sets import FaceSets, argument_parser, print_table

from mgface_convert.evaluation import door
from mgface_convert.evaluation.door import Search, TrialGallery
from mgface_convert.evaluation.evaluate import Evaluation, Faces, evaluate, mask_head_accuracy
from mgface_convert.evaluation.retrieval import matcher_ranker, retrieve, with_several
from mgface_convert.evaluation.shares import Share, share
from mgface_convert.evaluation.sightings import AnalyzedPhoto
from mgface_convert.training.occlusions import (
    hold_hand,
    wear_cap,
    wear_heavy_frames,
    wear_mask,
    wear_scarf,
    wear_sunglasses,
)
from mgface_edge.people.matcher import Matcher
from mgface_edge.people.settings import MatchingSettings
from mgface_edge.reasons import Reason

SETTINGS = MatchingSettings()
USUAL_PARTS = ["targets", "strangers", "rmfrd", "badge", "sunglasses", "utkface"]
SLOW_PARTS = ["accessories", "occlusions", "float"]
# For each size of gallery below the largest, spread over many random galleries.
SEARCHES = 15_000
CLAIMS = 20_000
ACCESSORIES = {"Heavy frames": wear_heavy_frames, "Cap": wear_cap, "Headscarf": wear_scarf}
WEARERS = 400
# The test photos that show dark or tinted lenses, model-labelled.
SUNGLASSES = Path(__file__).with_name("sunglasses.csv")
UTKFACE_GROUPS = ("white", "black", "asian", "indian")
DISGUISES = {
    "Mask as usual": wear_mask,
    "Mask high": partial(wear_mask, worn="high"),
    "Mask under the nose": partial(wear_mask, worn="under_nose"),
    "Mask under the chin": partial(wear_mask, worn="under_chin"),
    "Hand over the mouth": partial(hold_hand, over="mouth"),
    "Hand over the eyes": partial(hold_hand, over="eyes"),
    "Sunglasses": wear_sunglasses,
    "Sunglasses and mask": lambda portrait, rng: wear_sunglasses(wear_mask(portrait, rng), rng),
}


def firsts_and_rest(analyzed_photos: Sequence[AnalyzedPhoto]) -> tuple[list[AnalyzedPhoto], list[AnalyzedPhoto]]:
    seen = {one.photo: one for one in analyzed_photos}
    firsts = [seen.pop(photo) for photo in door.first_photos(list(seen))]
    return firsts, list(seen.values())


def reasons(counts: dict[str, int]) -> str:
    refusals = Counter(counts)
    del refusals["granted"]
    return ", ".join(f"{reason} {100 * count / sum(counts.values()):.1f}" for reason, count in refusals.most_common(4))


class Accuracy:
    def __init__(self, sets: FaceSets) -> None:
        self.sets, self.bundle = sets, sets.bundle

    @cached_property
    def lfw(self) -> Evaluation:
        return evaluate(self.bundle, Faces(self.sets.lfw(), self.sets.lfw_masked(), False), SETTINGS)

    def among_lfw(self, gallery: TrialGallery, size: int) -> TrialGallery:
        """Filled up with LFW's people, but for those whom it has already. mfr2 writes names without spaces."""
        present = {name.replace(" ", "") for name in gallery.templates}
        fill = [item for item in self.lfw.gallery.templates.items() if item[0].replace(" ", "") not in present]
        return replace(gallery, templates={**gallery.templates, **dict(fill[: size - len(gallery.templates)])})

    def tally(self, gallery: TrialGallery, probes: Sequence[AnalyzedPhoto]) -> door.DoorFigures:
        return door.tally(door.search_all(self.bundle, gallery, probes, SETTINGS))

    def targets(self) -> None:
        bare, masked = self.lfw.results.values()
        real_bare, real_masked = self.sets.mfr2("bare"), self.sets.mfr2("masked")
        real = self.tally(self.among_lfw(door.enrol(self.bundle, firsts_and_rest(real_bare)[0]), 1000), real_masked)
        several = set(with_several(self.sets.lfw_photos))
        fit = [replace(one, template=None) if one.unfit else one for one in self.lfw.faces.bare if one.photo in several]
        from_fit = retrieve(fit, self.lfw.faces.masked, matcher_ranker(self.bundle, fit, SETTINGS))
        rows = [
            ("Masked P@1", 91.4, 95.7, masked.retrieval.p_at_1),
            ("Masked P@1, among only the photos fit to enrol", None, None, from_fit.p_at_1),
            ("Masked members granted at 1% strangers", 63.5, 82, masked.door.granted_at_1_in_100),
            ("Masked members granted at 0.1% strangers", 48.0, 74, masked.door.granted_at_1_in_1000),
            ("Masked members granted at default settings", None, 74, masked.door.granted),
            ("Bare members granted at 1% strangers", 95.3, 97, bare.door.granted_at_1_in_100),
            ("Bare members granted at 0.1% strangers", 91.7, 95, bare.door.granted_at_1_in_1000),
            ("Bare members granted at default settings", None, 95, bare.door.granted),
            ("Bare strangers admitted at default settings", 51.1, 0.1, bare.door.strangers_admitted),
            ("Masked strangers admitted at default settings", 36.0, 0.1, masked.door.strangers_admitted),
            ("Bare members taken for another", None, None, bare.door.taken_for_another),
            ("Masked members taken for another", None, None, masked.door.taken_for_another),
            ("Bare rank 1", 98.3, None, bare.door.rank_1),
            ("Masked rank 1", 86.4, None, masked.door.rank_1),
            ("Real masks (mfr2), rank 1", 79.0, 89.5, real.rank_1),
            ("Real masks, granted at default settings", None, None, real.granted),
            ("Real masks, strangers admitted at default settings", 28.1, 0.1, real.strangers_admitted),
            ("Mask head, lfw_test bare", None, 99.5, bare.mask_head),
            ("Mask head, lfw_test masked", None, 99.5, masked.mask_head),
            ("Mask head, real masks", None, 98, mask_head_accuracy(real_masked, masked=True)),
            ("Mask head, mfr2 bare", None, None, mask_head_accuracy(real_bare, masked=False)),
        ]
        columns = ("Percent", "Peer", "Target", "Ours (95% interval)", "Searches")
        print_table("Targets", columns, [(*row, row[3] and row[3].out_of) for row in rows])
        refused = Counter(getattr(problem, "code", "other") for problem in self.lfw.gallery.refused.values())
        print(f"\nOf {len(self.lfw.gallery.templates)} first photos, enrolment refused: {dict(refused)}")
        for kind, result in self.lfw.results.items():
            took = [one for one in result.searches.members if self.lfw.gallery.templates[one.photo.person]]
            figures = door.tally(door.Searches(took, result.searches.strangers))
            print(f"Of those whom it took, {kind}: granted {figures.granted}, rank 1 {figures.rank_1}")
        for kind, result in (("bare", bare.door), ("masked", masked.door), ("real masks", real)):
            print(f"Members refused, {kind}, percent: {reasons(result.member_reasons)}")

    def in_galleries(self, pool: TrialGallery, size: int, probes: Sequence[AnalyzedPhoto]) -> list[Search]:
        """Random probes against random galleries of `size` people from `pool`, or all against the whole of it."""
        people = [person for person, templates in pool.templates.items() if templates]
        if size >= len(people):
            return door.as_strangers(self.bundle, pool, probes, SETTINGS)
        rng, searches = np.random.default_rng(size), []
        while len(searches) < min(SEARCHES, len(probes) * len(people) // size):
            chosen = {person: pool.templates[person] for person in rng.choice(people, size, replace=False).tolist()}
            asking = [probes[row] for row in rng.permutation(len(probes))[: 50 + 5 * size]]
            outsiders = [probe for probe in asking if probe.photo.person not in chosen]
            searches += door.as_strangers(self.bundle, TrialGallery(chosen, {}), outsiders, SETTINGS)
        return searches

    def strangers(self) -> None:
        def rows(
            label: str, pool: TrialGallery, sizes: Sequence[int], *kinds: Sequence[AnalyzedPhoto]
        ) -> Iterator[tuple]:
            for size in sizes:
                gallery = self.among_lfw(pool, size) if size > len(pool.templates) else pool
                bare, masked = (door.admitted(self.in_galleries(gallery, size, probes)) for probes in kinds)
                yield label, min(size, len(gallery.templates)), bare, masked, bare and bare.out_of

        def all_rows() -> Iterator[tuple]:
            faces = self.lfw.faces
            spent = {one.photo.key for one in firsts_and_rest(faces.bare)[0]}
            rest = [[one for one in kind if one.photo.key not in spent] for kind in (faces.bare, faces.masked)]
            yield from rows("LFW, one photo", self.lfw.gallery, (1, 2, 200, 1000), *rest)
            several = set(with_several(self.sets.lfw_photos))
            albums = door.enrol(self.bundle, [one for one in faces.bare if one.photo in several])
            yield from rows("LFW, 2 to 12 photos", albums, (1, 2, 200), *rest)
            yield from rows("LFW, 1 to 12 photos", albums, (1000,), *rest)
            bare = self.sets.rmfrd()
            kinds = bare, self.sets.disguised("rmfrd_masked", bare, wear_mask)
            firsts = door.enrol(self.bundle, firsts_and_rest(bare)[0])
            yield from rows("RMFRD, one photo", firsts, (1, 2, len(firsts.templates)), *kinds)
            yield from rows("RMFRD, filled up with LFW", firsts, (200, 1000), *kinds)
            yield from rows(
                "RMFRD, up to 5 photos", door.enrol(self.bundle, bare), (1, 2, len(firsts.templates)), *kinds
            )

        columns = ("Gallery", "People", "Bare", "Masked", "Searches of each")
        print_table("Strangers admitted at default settings, percent (95% interval)", columns, all_rows())

    def rmfrd(self) -> None:
        bare = self.sets.rmfrd()
        firsts, rest = firsts_and_rest(bare)
        gallery, others = door.enrol(self.bundle, firsts), {one.photo for one in rest}
        masked = [one for one in self.sets.disguised("rmfrd_masked", bare, wear_mask) if one.photo in others]
        results = {"Bare": self.tally(gallery, rest), "Drawn masks": self.tally(gallery, masked)}
        print_table(
            f"RMFRD's {len(firsts)} test people, of whom enrolment refused {len(gallery.refused)}",
            ("Percent", "Rank 1", "Granted at 1%", "Granted (target 20)", "Strangers admitted", "Refused as"),
            [
                (kind, r.rank_1, r.granted_at_1_in_100, r.granted, r.strangers_admitted, reasons(r.member_reasons))
                for kind, r in results.items()
            ],
        )

    def badge(self) -> None:
        """1:1. Members show their own badge. Strangers, who are not enrolled, show random members' badges."""

        def granted(gallery: TrialGallery, claims: Sequence[tuple[AnalyzedPhoto, str]]) -> Share | None:
            matcher = Matcher(self.bundle, [one for own in gallery.templates.values() for one in own], SETTINGS)
            outcomes = [
                not one.refusal
                and matcher.verify(one.features, person).verdict(SETTINGS.stranger_rate) is Reason.GRANTED
                for one, person in claims
            ]
            return share(outcomes, [one.photo.person for one, _ in claims])

        def row(label: str, gallery: TrialGallery, probes: Sequence[AnalyzedPhoto]) -> tuple:
            members = [(one, one.photo.person) for one in probes if one.photo.person in gallery.templates]
            own_badge = granted(gallery, members)
            outsiders = [one for one in probes if one.photo.person not in gallery.templates]
            if not outsiders:  # all of them are members, so they play the strangers at a door that lacks them
                outsiders, known = probes, {person for _, person in members}
                gallery = TrialGallery({name: own for name, own in gallery.templates.items() if name not in known}, {})
            claims = [(one, person) for one in outsiders for person, own in gallery.templates.items() if own]
            chosen = [claims[place] for place in np.random.default_rng(0).permutation(len(claims))[:CLAIMS]]
            return label, own_badge, len(members), granted(gallery, chosen), len(chosen)

        def rows() -> Iterator[tuple]:
            spent = {one.photo.key for one in firsts_and_rest(self.lfw.faces.bare)[0]}
            for label, probes in (("Bare", self.lfw.faces.bare), ("Masked", self.lfw.faces.masked)):
                yield row(label, self.lfw.gallery, [one for one in probes if one.photo.key not in spent])
            real = door.enrol(self.bundle, firsts_and_rest(self.sets.mfr2("bare"))[0])
            yield row("Real masks", self.among_lfw(real, 1000), self.sets.mfr2("masked"))
            firsts, rest = firsts_and_rest(self.sets.rmfrd())
            yield row("RMFRD, half enrolled", door.enrol(self.bundle, firsts[::2]), rest)

        print_table("With a badge first", ("Percent", "Members granted", "Of", "Strangers admitted", "Of"), rows())

    def sunglasses(self) -> None:
        with SUNGLASSES.open() as file:
            worn = {self.sets.data / row["photo"]: row["accessory"] for row in csv.DictReader(file)}
        kinds = {
            kind or "the rest": [one for one in self.sets.lfw() if worn.get(one.photo.file) == kind and one.features]
            for kind in ("sunglasses", "tinted_lenses", None)
        }
        rows = [(kind, len(own), sum(one.features.eyes_covered for one in own)) for kind, own in kinds.items()]
        print_table("Real sunglasses in lfw_test", ("Photos of", "Photos", "Eyes called covered"), rows)
        wearers = self.sets.with_templates([*kinds["sunglasses"], *kinds["tinted_lenses"]])
        gallery = door.enrol(self.bundle, wearers)
        admitted = sum(one.granted for one in door.as_strangers(self.bundle, gallery, wearers, SETTINGS))
        taken = len(wearers) - len(gallery.refused)
        print(f"\nEnrolment took {taken} of their {len(wearers)} photos. As strangers, {admitted} were then admitted.")

    def accessories(self) -> None:
        """Everyone wears the same kind of thing, when enrolled and at the door, and is searched as a stranger."""
        firsts = firsts_and_rest(self.sets.lfw())[0][:WEARERS]

        def row(label: str, wearers: Sequence[AnalyzedPhoto]) -> tuple:
            gallery = door.enrol(self.bundle, wearers)
            searches = door.as_strangers(self.bundle, gallery, wearers, SETTINGS)
            reaching = [sum(one.evidence >= evidence for one in searches) for evidence in (1, 2, 3)]
            return label, len(gallery.refused), len(searches), *reaching

        rows = [row("Nothing", firsts)]
        for label, disguise in ACCESSORIES.items():
            rows.append(row(label, self.sets.with_templates(self.sets.disguised(label.lower(), firsts, disguise))))
        columns = ("Everyone wears", "Refused at enrolment", "Searches", "Admitted at 1 in 10", "100", "1,000")
        print_table("Strangers who wear what the members wear", columns, rows)

    def utkface(self) -> None:
        def row(group: str) -> tuple:
            analyzed_photos = self.sets.utkface(group)
            people = [one.photo.person for one in analyzed_photos]
            searches = door.as_strangers(
                self.bundle, door.enrol(self.bundle, analyzed_photos[::2]), analyzed_photos, SETTINGS
            )
            return (
                group.capitalize(),
                share([one.unfit is None for one in analyzed_photos], people),
                share([one.refusal is None for one in analyzed_photos], people),
                mask_head_accuracy(analyzed_photos, masked=False),
                door.admitted(searches),
            )

        print_table(
            "UTKFace: each photo against every second one of its group. People recur, so strangers are an upper bound",
            ("Percent", "Fit to enrol", "Fit to judge", "Mask head right", "Strangers admitted"),
            map(row, UTKFACE_GROUPS),
        )

    def occlusions(self) -> None:
        firsts, rest = firsts_and_rest(self.sets.lfw())
        gallery = door.enrol(self.bundle, firsts)

        def rows() -> Iterator[tuple]:
            for label, disguise in DISGUISES.items():
                variants = {"What shows": self.sets.disguised(label.lower().replace(" ", "_"), rest, disguise)}
                if label.startswith("Mask"):
                    variants["Fixed upper crop"] = [
                        replace(
                            one,
                            features=one.features
                            and replace(one.features, mask_probability=1, nose_covered_probability=1),
                        )
                        for one in variants["What shows"]
                    ]
                for region, probes in variants.items():
                    r = self.tally(gallery, probes)
                    yield label, region, r.rank_1, r.granted, r.strangers_admitted, reasons(r.member_reasons)

        columns = ("Percent", "Region", "Rank 1", "Granted", "Strangers admitted", "Members refused as")
        print_table("Drawn occlusions on lfw_test, door protocol, default settings", columns, rows())

    def against(self, floating: "Accuracy") -> None:
        def rows() -> Iterator[tuple]:
            for kind in ("bare", "masked"):
                pairs = zip(*(getattr(each.lfw.faces, kind) for each in (self, floating)), strict=True)
                cosines = [
                    one.features.embedding @ other.features.embedding
                    for one, other in pairs
                    if one.features and other.features
                ]
                results = [each.lfw.results[kind] for each in (self, floating)]
                shares = [*(r.door.rank_1 for r in results), *(r.retrieval.p_at_1 for r in results)]
                yield kind, f"{np.mean(cosines):.4f}", f"{min(cosines):.4f}", *(f"{s.percent:.2f}" for s in shares)

        columns = ("lfw_test", "Mean cosine", "Worst", "Rank 1, int8", "float", "P@1, int8", "float")
        print_table("int8 against float", columns, rows())


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--recipe", default="tuned", help="a shipped recipe's name, or a folder")
    parser.add_argument("--only", nargs="+", choices=[*USUAL_PARTS, *SLOW_PARTS], default=USUAL_PARTS)
    parser.add_argument("--all", action="store_true", help="also the slow parts")
    arguments = parser.parse_args()
    accuracy = Accuracy(FaceSets(arguments, arguments.recipe))
    print(f"Recipe {arguments.recipe}, model {accuracy.bundle.model_id}")
    for part in [*USUAL_PARTS, *SLOW_PARTS] if arguments.all else arguments.only:
        if part == "float":
            accuracy.against(Accuracy(FaceSets(arguments, arguments.recipe, int8=False)))
        else:
            getattr(accuracy, part)()


if __name__ == "__main__":
    main()
