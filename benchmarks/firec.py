"""The figures of the shortlist and FIREC in docs/figures/papers.md, as Markdown.

python benchmarks/firec.py [--recipe tuned] [--only targets probabilities experiments]

`experiments` fits attribute heads on utkface. They stay in memory.
"""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from face_sets import FaceSets, argument_parser, print_table

from mgface_convert.evaluation import firec
from mgface_convert.evaluation.evaluate import Faces, try_firec
from mgface_convert.evaluation.ranking import find_places, measure
from mgface_convert.evaluation.retrieval import matcher_ranker, with_several
from mgface_convert.evaluation.sightings import AnalyzedPhoto, LabelledPhoto, list_photos
from mgface_convert.training.attribute_heads import fit_heads, list_labelled
from mgface_convert.training.fusion_fit import Training
from mgface_convert.training.occlusions import wear_mask
from mgface_edge.domain import Floats, Template
from mgface_edge.people.matcher import Matcher
from mgface_edge.people.scoring import scoring_of
from mgface_edge.people.settings import MatchingSettings
from mgface_edge.people.shortlist.odds import odds_of, rarity

SETTINGS = MatchingSettings()
PARTS = ["targets", "probabilities", "experiments"]
BINS = (0, 0.01, 0.1, 0.5, 0.9, 0.99, 1.001)


class FirecSets(FaceSets):
    def both(
        self, name: str, photos: list[LabelledPhoto], for_gallery: Sequence[LabelledPhoto] = ()
    ) -> tuple[list[AnalyzedPhoto], ...]:
        bare = self._see(name, self._few(photos), for_gallery)
        return bare, self.disguised(f"{name}_masked", bare, wear_mask)


class Shortlists:
    def __init__(self, sets: FirecSets) -> None:
        self.sets, self.bundle = sets, sets.bundle

    @cached_property
    def lfw(self) -> Faces:
        return Faces(self.sets.lfw(), self.sets.lfw_masked(), False)

    @cached_property
    def real(self) -> tuple[list[AnalyzedPhoto], list[AnalyzedPhoto]]:
        """mfr2's people among LFW's, and their photos in real masks. mfr2 writes names without spaces."""
        own = [one for one in self.sets.mfr2("bare") if one.template is not None]
        present = {one.photo.person.replace(" ", "") for one in own}
        fill = [one for one in self.lfw.listed() if one.photo.person.replace(" ", "") not in present]
        return [*own, *fill][:1000], self.sets.mfr2("masked")

    def targets(self) -> None:
        listed = self.lfw.listed()
        trials = {"Bare": (listed, self.lfw.bare), "Masked": (listed, self.lfw.masked), "Real masks": self.real}

        def rows() -> Iterator[tuple]:
            for label, (gallery, queries) in trials.items():
                found = find_places(gallery, queries, matcher_ranker(self.bundle, gallery, SETTINGS))
                r = measure(found)
                yield label, len(found.places), r.people, r.hit_at_10_among_50, r.hit_at_10, r.hit_at_1

        print_table("Targets", ("Percent", "Searches", "People", "Hit@10 of 50", "Hit@10", "Hit@1"), rows())

    def searched(
        self, gallery: Sequence[AnalyzedPhoto], queries: Sequence[AnalyzedPhoto], size: int
    ) -> tuple[Floats, Floats]:
        """(searches, 10): probabilities, and which is the right person. Each photo is tried enrolled and not."""
        templates = {one.photo.person: Template(one.photo.person, one.template) for one in gallery}
        spent, theirs = {one.photo.key for one in gallery}, defaultdict(list)
        for one in queries:
            if one.features and one.photo.person in templates and one.photo.key not in spent:
                theirs[one.photo.person].append(one.features)
        rng, calibrations, given, right = np.random.default_rng(0), scoring_of(self.bundle).calibrations, [], []
        for person, looks in theirs.items():
            others = [templates[name] for name in rng.permutation(list(templates))[: size + 1] if name != person]
            for chosen in (others[:size], [templates[person], *others[: size - 1]]):
                for match in map(Matcher(self.bundle, chosen, SETTINGS).match, looks):
                    scores = np.array([candidate.score for candidate in match.candidates])
                    rarities = rarity(calibrations[match.route], scores)
                    given.append(odds_of(self.bundle, match.route).probabilities(rarities, size))
                    right.append([candidate.person_id == person for candidate in match.candidates])
        return np.array(given), np.array(right)

    def probabilities(self) -> None:
        listed, most = self.lfw.listed(), len(self.lfw.listed()) - 1
        trials = [
            ("Bare", 50, listed, self.lfw.bare),
            ("Masked", 50, listed, self.lfw.masked),
            ("Bare", most, listed, self.lfw.bare),
            ("Masked", most, listed, self.lfw.masked),
            ("Real masks", len(self.real[0]) - 1, *self.real),
        ]
        summary, everything = [], []
        for label, size, gallery, queries in trials:
            given, right = self.searched(gallery, queries, size)
            nobody, absent = given.sum(1) <= 0.5, ~right.any(1)
            shares = (f"{100 * nobody[rows].mean():.1f}" for rows in (absent, ~absent))
            summary.append((label, size, len(given), *shares))
            everything.append(np.c_[given[:, 0], right[:, 0]])
        columns = ("Faces", "People", "Searches", "When nobody listed is right", "When somebody is")
        print_table('"Probably nobody enrolled" is said, percent', columns, summary)
        said, true = np.concatenate(everything).T
        bins = (np.digitize(said, BINS) == number for number in range(1, len(BINS)))
        rows = [(f"{100 * said[b].mean():.1f}", f"{100 * true[b].mean():.1f}", b.sum()) for b in bins if b.any()]
        print_table("The first person's probability, over all those", ("Mean said", "Right", "Searches"), rows)

    def experiments(self) -> None:
        photos = with_several(list_photos(self.sets.data / "lfw_train"))
        labelled = list_labelled(self.sets.data / "utkface")
        random.Random(0).shuffle(labelled)  # so that --people takes some of each group
        heads = fit_heads(*self.sets.both("utkface", labelled))
        training = Training(*self.sets.both("lfw_train", photos), heads)
        experiment = try_firec(self.bundle, training, self.lfw, SETTINGS)
        people = {one.photo.person for one in training.bare}
        print(f"\nTrained on {len(training.bare)} photos of {len(people)} people. Heads: {heads.checks}")
        for kind in experiment.trials:
            print_table(f"{kind.capitalize()} faces", ("Percent", *firec.COLUMNS), experiment.rows(kind))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--recipe", default="tuned", help="a shipped recipe's name, or a folder")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    shortlists = Shortlists(FirecSets(arguments, arguments.recipe))
    print(f"Recipe {arguments.recipe}, model {shortlists.bundle.model_id}")
    for part in arguments.only:
        getattr(shortlists, part)()


if __name__ == "__main__":
    main()
