"""A summary in words and tables, the same for the terminal and for the HTML report."""

from msgspec import Struct

from spamd.evaluation.measures import WARM_UP, Estimate, Share
from spamd.evaluation.summary import Features, Mistake, Summary

_FEEDBACK = {
    "full": "Every label was taught.",
    "errors": "After the cold start, readers reported {share} of the mistakes.",
    "spam-only": "After the cold start, readers reported {share} of the missed spam, and nothing else.",
}
_MISTAKE_HEADINGS = ["Ham flagged", "% of ham", "Spam missed", "% of spam"]


class ResultTable(Struct, frozen=True):
    title: str
    headings: list[str]
    rows: list[list[str]]


class Figure(Struct, frozen=True):
    name: str
    value: str
    details: list[str]


def method_in_words(summary: Summary) -> list[str]:
    method, readers = summary.method, summary.method.readers
    if method.folds:
        lines = [f"Cross-validated {summary.messages:,} messages in {method.folds} folds."]
    else:
        lines = [
            f"Replayed {summary.messages:,} messages, and counted the {summary.counted:,} "
            f"that came after {WARM_UP} of each class.",
            _FEEDBACK[readers.feedback].format(share=f"{100 * readers.report_rate:g}%"),
        ]
    if readers.wrong_labels:
        lines.append(f"{100 * readers.wrong_labels:g}% of messages were taken for the other class.")
    return lines


def figures(summary: Summary) -> list[Figure]:
    flagged, missed, ranking = summary.ham_flagged, summary.spam_missed, summary.one_minus_auc
    ham_share = flagged.total / summary.counted
    return [
        Figure("Ham flagged", _percent(flagged.share), [_fraction(flagged), _interval(flagged)]),
        Figure("Spam missed", _percent(missed.share), [_fraction(missed), _interval(missed)]),
        Figure("Right verdicts", _percent(summary.accuracy), [f"flagging nothing would get {_percent(ham_share)}"]),
        Figure("Ham above spam", _percent(ranking.share, 4), ["of all pairs, by score (1−AUC)", _interval(ranking, 4)]),
    ]


def tables(summary: Summary) -> list[ResultTable]:
    """Those that have rows."""
    thresholds = [
        [f"{row.threshold:g}", *_mistake_cells(row.ham_flagged, row.spam_missed)] for row in summary.thresholds
    ]
    stretches = [
        [f"{row.first:,}", f"{row.last:,}", *_mistake_cells(row.ham_flagged, row.spam_missed)]
        for row in summary.learning_curve
    ]
    every = [
        *([_comparison(summary, summary.method.features)] if summary.method.features else []),
        ResultTable(
            f"Thresholds (yours is {summary.method.threshold:g})", ["Threshold", *_MISTAKE_HEADINGS], thresholds
        ),
        ResultTable("As the filter learns", ["From", "To", *_MISTAKE_HEADINGS], stretches),
        _worst("Worst flagged ham", summary.worst_ham),
        _worst("Worst missed spam", summary.worst_spam),
    ]
    return [table for table in every if table.rows]


def _comparison(summary: Summary, features: Features) -> ResultTable:
    words = f"the {features.select:,} most telling words" if features.select else "words"
    rows = [
        [
            rival.name,
            *_mistake_cells(rival.ham_flagged, rival.spam_missed),
            _percent(rival.accuracy),
            _percent(rival.one_minus_auc.share, 4) if rival.one_minus_auc else "-",
        ]
        for rival in summary.comparison
    ]
    title = f"Beside other learners, which get {words} {'weighted by TF-IDF' if features.tf_idf else 'as 0 or 1'}"
    return ResultTable(title, ["Learner", *_MISTAKE_HEADINGS, "Right verdicts", "Ham above spam"], rows)


def _worst(title: str, mistakes: list[Mistake]) -> ResultTable:
    return ResultTable(title, ["Score", "Path"], [[f"{mistake.score:.2f}", mistake.path] for mistake in mistakes])


def _mistake_cells(*shares: Share) -> list[str]:
    return [cell for each in shares for cell in (f"{each.count:,}", _percent(each.share) if each.total else "-")]


def _fraction(share: Share) -> str:
    return f"{share.count:,} of {share.total:,}"


def _interval(of: Share | Estimate, digits: int = 2) -> str:
    if of.low is None or of.high is None:
        return "no interval can be given"
    return f"95% sure to be {100 * of.low:.{digits}f}–{_percent(of.high, digits)}"


def _percent(share: float, digits: int = 2) -> str:
    return f"{share:.{digits}%}"
