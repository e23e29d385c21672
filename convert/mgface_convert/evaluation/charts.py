"""The report's charts, as SVG. They hold no names."""

import io
from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter

from mgface_convert.evaluation.door import Searches, clearing, evidence_of
from mgface_convert.evaluation.evaluate import FaceKindResult

COLOURS = {"bare": "#0072b2", "masked": "#d55e00", "members": "#009e73", "strangers": "#666666"}
SIZE_INCHES = (4.6, 3.3)


def trade_off(results: Mapping[str, FaceKindResult]) -> bytes | None:
    """Members granted against strangers admitted, as far as there are strangers to measure it with."""
    measured = {kind: result for kind, result in results.items() if result.searches.members}
    if not measured:
        return None
    figure = Figure(SIZE_INCHES, layout="constrained")
    axes = figure.subplots()
    for kind, result in measured.items():
        members, strangers = evidence_of(result.searches)
        rates = np.geomspace(min(1 / len(strangers), 0.1), 1, 120)
        granted = [100 * clearing(members, strangers, rate).mean() for rate in rates]
        axes.plot(100 * rates, granted, color=COLOURS[kind], label=kind)
        for rate, share in ((1, result.door.granted_at_1_in_100), (0.1, result.door.granted_at_1_in_1000)):
            if share:
                axes.vlines(rate, share.low, share.high, color=COLOURS[kind], linewidth=5, alpha=0.35)
        if result.door.granted:
            axes.axhline(result.door.granted.percent, color=COLOURS[kind], linestyle=":", label=f"{kind}, as set")
    axes.set(xscale="log", xlabel="Strangers admitted, %", ylabel="Members granted, %")
    axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    return _svg(figure)


def histogram(kind: str, searches: Searches) -> bytes:
    """The best score of each search."""
    figure = Figure(SIZE_INCHES, layout="constrained")
    axes = figure.subplots()
    scores = {
        "strangers": [one.best.score for one in searches.strangers if one.best],
        "members": [one.best.score for one in searches.members if one.best],
    }
    edges = np.histogram_bin_edges(scores["strangers"] + scores["members"], 50).tolist()
    for label, values in scores.items():
        axes.hist(values, edges, histtype="stepfilled", alpha=0.6, color=COLOURS[label], label=label)
    if granted := [one.best.score for one in (*searches.members, *searches.strangers) if one.best and one.granted]:
        axes.axvline(min(granted), color="black", linestyle=":", label="lowest granted")
    axes.set(title=f"{kind.capitalize()} faces", xlabel="Best score", ylabel="Searches")
    axes.legend()
    return _svg(figure)


def _svg(figure: Figure) -> bytes:
    figure.savefig(svg := io.BytesIO(), format="svg")
    return svg.getvalue()
