"""The HTML report: one file that loads nothing and runs nothing."""

import base64
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from spamd import __version__
from spamd.evaluation import charts, tables
from spamd.evaluation.measures import sorted_scores
from spamd.evaluation.replay import Result
from spamd.evaluation.summary import Summary


def render_report(summary: Summary, counted: Sequence[Result]) -> bytes:
    ham, spam = sorted_scores(counted)
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    environment.filters["svg_url"] = lambda svg: f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
    page = environment.get_template("report.html").render(
        version=__version__,
        method=tables.method_in_words(summary),
        notes=summary.notes,
        figures=tables.figures(summary),
        tables=tables.tables(summary),
        roc_curve=charts.roc_curve(ham, spam, summary),
        score_histogram=charts.score_histogram(ham, spam, summary.method.threshold),
        learning_curve=summary.learning_curve and charts.learning_curve(summary.learning_curve),
    )
    return page.encode(errors="backslashreplace")  # a path need not be UTF-8
