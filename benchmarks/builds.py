"""Every build of the backbone against templates that the int8 build made, on LFW bare and masked.

python benchmarks/builds.py [--people 100] [--builds int8 float npu]
"""

from dataclasses import replace

import numpy as np
from accuracy import SETTINGS, firsts_and_rest
from face_sets import FaceSets, argument_parser, print_table

from mgface_convert.build import checked_backbone
from mgface_convert.evaluation import door
from mgface_convert.evaluation.sightings import AnalyzedPhoto
from mgface_convert.targets import build_targets
from mgface_edge.face.align import align
from mgface_edge.face.encoder import Encoder
from mgface_edge.face.runtime import Model
from mgface_edge.people.enrolment.photos import read_photo


def seen_again(analyzed: AnalyzedPhoto, encoder: Encoder) -> AnalyzedPhoto:
    """The face stays where it was found, so the backbone is all that differs."""
    if analyzed.face is None:
        return analyzed
    return replace(analyzed, features=encoder.encode_still(align(read_photo(analyzed.photo.file), analyzed.face)))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--builds", nargs="+", default=["int8", "float", "npu"])
    arguments = parser.parse_args()
    sets = FaceSets(arguments, "tuned")
    builds = build_targets(checked_backbone(sets.backbone, sets.recipe)[0], sets.recipe.ranges, ["float", "npu"])
    contents = {name: build.content for name, build in builds.items()} | {
        "backbone_int8": sets.bundle.files["backbone"]
    }
    firsts, rest = firsts_and_rest(sets.lfw())
    gallery = door.enrol(sets.bundle, firsts)
    kinds = {"bare": rest, "masked": sets.lfw_masked([one.photo for one in rest])}

    def rows():
        for build in arguments.builds:
            encoder = Encoder(sets.bundle, Model(contents[f"backbone_{build}"]))
            for kind, seen in kinds.items():
                probes = seen if build == "int8" else [seen_again(one, encoder) for one in seen]
                pairs = [
                    (one.features, other.features) for one, other in zip(seen, probes, strict=True) if one.features
                ]
                cosine = np.mean([one.embedding @ other.embedding for one, other in pairs])
                result = door.tally(door.search_all(sets.bundle, gallery, probes, SETTINGS))
                strangers = result.strangers_admitted
                yield build, kind, f"{cosine:.3f}", result.rank_1, result.granted, strangers, strangers.out_of

    columns = ("Build", "Faces", "Cosine to int8", "Rank 1", "Granted", "Strangers admitted", "Searches")
    print_table(f"Model {sets.bundle.model_id}, {len(firsts)} people, percent (95% interval)", columns, rows())


if __name__ == "__main__":
    main()
