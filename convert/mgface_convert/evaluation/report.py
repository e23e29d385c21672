"""Writes an evaluation as JSON and as one HTML page. Both name people, so they are owner-only."""

import base64
import json
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from mgface_convert.evaluation import charts, firec, table
from mgface_convert.evaluation.evaluate import Evaluation
from mgface_edge.files import write_private
from mgface_edge.people.person import printable

RETAKES_WITH_FACES = 200


def write_report(evaluation: Evaluation, page: Path) -> None:
    """The JSON goes beside `page`."""
    write_private(page.with_suffix(".json"), json.dumps(evaluation.to_json(), indent=2).encode())
    write_private(page, render(evaluation).encode())


def render(evaluation: Evaluation) -> str:
    pages = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined)
    pages.filters |= {"printable": printable, "inline": _data_url}
    return pages.get_template("report.html.jinja").render(
        evaluation=evaluation,
        summary=table.summary(evaluation),
        sections=table.sections(evaluation),
        trade_off=charts.trade_off(evaluation.results),
        histograms={kind: charts.histogram(kind, result.searches) for kind, result in evaluation.results.items()},
        firec_columns=firec.COLUMNS,
        firec_base=firec.BASE,
        retakes_with_faces=RETAKES_WITH_FACES,
    )


def _data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
