"""What lingering and returning buy a stranger, and what the allowance for them costs members.

python benchmarks/retries.py

LFW photos stand in for frames. They differ far more than the frames of one visit, so a stranger draws more distinct
tickets here than at a door, and a member who shows one photo gains nothing from pooling.
"""

from itertools import count, cycle, islice
from types import SimpleNamespace

from face_sets import FaceSets, argument_parser, print_table

from mgface_convert.evaluation import door
from mgface_edge.credentials import FaceCredential, FaceRequest
from mgface_edge.domain import FaceFeatures, Frame
from mgface_edge.face.authenticator import FaceAuthenticator
from mgface_edge.face.bundle import Limits
from mgface_edge.face.scene import Detection, Scene
from mgface_edge.people.matcher import Matcher
from mgface_edge.people.settings import MatchingSettings
from mgface_edge.reasons import Reason

FPS = 5
FOLDS = 10


class Still(SimpleNamespace):
    """Stands for a detected face, and carries its features."""

    confidence = 1


def granted(matcher: Matcher, rate: float, visits) -> list[str]:
    """Each visit is a list of features, one a frame."""
    analyzer = SimpleNamespace(detector=None, analyze=lambda seen: seen.face.features, cues=None, limits=Limits())
    face, clock, events = FaceAuthenticator(analyzer, matcher, rate, lambda: 0), count(0, 1 / FPS), []
    for visit in visits:
        began = next(clock)
        for features, at in zip(visit, clock, strict=False):
            detection = Detection(Frame(None, at), Still(features=features), 0, *[began] * 3)
            events += face.process_scene(Scene(at, frozenset({0}), detection), FaceRequest())
        for at in islice(clock, 2 * FPS):
            events += face.process_scene(Scene(at), FaceRequest())
    return [event.person_id for event in events if isinstance(event, FaceCredential) and not event.refusal]


def main() -> None:
    sets = FaceSets(argument_parser(__doc__).parse_args(), "tuned")
    bare, firsts = sets.lfw(), set(door.first_photos(sets.lfw_photos))
    templates = door.enrol(sets.bundle, [one for one in bare if one.photo in firsts]).templates

    def matcher(without=()):
        return Matcher(
            sets.bundle, [t for name, own in templates.items() if name not in without for t in own], settings
        )

    settings, strangers, members = MatchingSettings(), [], []
    for kind, sightings in (("Bare", bare), ("Masked", sets.lfw_masked())):
        looks, probes = {}, {}
        for original, one in zip(bare, sightings, strict=True):
            if one.features and not one.refusal:
                looks.setdefault(one.photo.person, []).append(one.features)
                if original.photo not in firsts:
                    probes.setdefault(one.photo.person, []).append(one.features)
        names = [name for name, own in looks.items() if len(own) >= 3]
        apart = {
            name: found
            for fold in range(FOLDS)
            for found in [matcher(names[fold::FOLDS])]
            for name in names[fold::FOLDS]
        }
        for rate in (1e-1, 1e-2, 1e-3):
            tallies = [0] * 4
            for name in names:
                own, found = looks[name], apart[name]
                linger = list(islice(cycle(look for look in own for _ in range(FPS)), 60 * FPS))
                returns = [[look] * 7 * FPS for look in islice(cycle(own), 11)]
                tallies[0] += found.match(own[0]).verdict(rate) is Reason.GRANTED
                tallies[1] += found.match(FaceFeatures.pool(own[:5])).verdict(rate) is Reason.GRANTED
                tallies[2] += bool(granted(found, rate, [linger]))
                tallies[3] += bool(granted(found, rate, returns))
            strangers.append((kind, f"1 in {1 / rate:.0f}", len(names), *tallies))
        everyone, rate = matcher(), settings.stranger_rate
        twice = {name: own for name, own in probes.items() if len(own) >= 2 and templates.get(name)}
        tallies = [0] * 4
        for name, own in twice.items():
            match = everyone.match(own[0])
            tallies[0] += match.verdict(rate) is Reason.GRANTED and match.candidates[0].person_id == name
            tallies[1] += name in granted(everyone, rate, [[own[0]] * FPS])
            tallies[2] += name in granted(everyone, rate, [[own[0]] * FPS + [own[1]] * FPS])
            tallies[3] += name in granted(everyone, rate, [[own[0]] * FPS, [own[1]] * FPS])
        members.append((kind, len(twice), *(f"{100 * tally / len(twice):.1f}" for tally in tallies)))
    ways = ("One look", "Up to 5 pooled, once", "Lingers 60 s", "Returns 10 times")
    print_table("Strangers admitted", ("Faces", "Rate set", "Strangers", *ways), strangers)
    ways = ("`identify`", "`run`, one photo", "`run`, then a second", "`run`, a second as a retry")
    print_table("Members granted, percent", ("Faces", "Members", *ways), members)


if __name__ == "__main__":
    main()
