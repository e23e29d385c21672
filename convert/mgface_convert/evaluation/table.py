"""An evaluation's figures as rows, for the terminal and the report."""

from collections.abc import Iterator
from operator import attrgetter

from rich import box
from rich.table import Table

from mgface_convert.evaluation.evaluate import Evaluation
from mgface_convert.evaluation.firec import BASE, COLUMNS, Experiment

NOT_MEASURED = "too few photos"
SECTIONS = {
    "Door, as set: 1 in {one_stranger_in:,}": {
        "Strangers admitted": "door.strangers_admitted",
        "Members granted": "door.granted",
        "Members taken for another": "door.taken_for_another",
    },
    "Door, threshold swept": {
        "Granted at 1% strangers": "door.granted_at_1_in_100",
        "Granted at 0.1% strangers": "door.granted_at_1_in_1000",
        "Right person first": "door.rank_1",
    },
    "Retrieval": {"P@1": "retrieval.p_at_1", "RP": "retrieval.r_precision", "MAP@R": "retrieval.map_at_r"},
    "Shortlist": {
        "Hit@1": "shortlist.hit_at_1",
        "Hit@5": "shortlist.hit_at_5",
        "Hit@10": "shortlist.hit_at_10",
        "Hit@10 among 50 people": "shortlist.hit_at_10_among_50",
        "MRR": "shortlist.mrr",
        "Mean rank (not percent)": "shortlist.mean_rank",
    },
    "Mask head": {"Right": "mask_head"},
}


def sections(evaluation: Evaluation) -> Iterator[tuple[str, list[list[str]]]]:
    """A heading and its rows: label, bare, masked."""
    for heading, figures in SECTIONS.items():
        rows = [
            [label, *(str(attrgetter(path)(result) or NOT_MEASURED) for result in evaluation.results.values())]
            for label, path in figures.items()
        ]
        yield heading.format(one_stranger_in=evaluation.settings.one_stranger_in), rows


def summary(evaluation: Evaluation) -> str:
    counts, searches = evaluation.to_json(), evaluation.results["bare"].searches
    return (
        f"{counts['photos']:,} photos of {counts['people']:,} people; {counts['enrolled']:,} of {counts['members']:,} "
        f"enrolled from one photo each. {len(searches.members):,} bare searches as a member and "
        f"{len(searches.strangers):,} as a stranger. Masks were {'drawn' if counts['masks_drawn'] else 'given'}."
    )


def for_terminal(evaluation: Evaluation) -> Table:
    table = Table("Percent (95% interval)", "Bare", "Masked", box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading, rows in sections(evaluation):
        table.add_row(heading, style="bold")
        for label, *figures in rows:
            table.add_row(f"  {label}", *figures)
    return table


def firec_for_terminal(experiment: Experiment) -> Iterator[Table]:
    """The report has the columns that don't fit."""
    shown = ("Hit@1", "Hit@10", "MRR", "p")
    for kind in experiment.trials:
        caption = f'p is Wilcoxon\'s, against "{BASE}".\n'
        table = Table(f"FIREC, {kind} faces", *shown, caption=caption, box=box.SIMPLE_HEAD, show_edge=False)
        for name, *cells in experiment.rows(kind):
            table.add_row(name, *(cells[COLUMNS.index(column)] for column in shown))
        yield table
