"""All that an evaluation found. `--json` prints this, and the text and the HTML report are made from it."""

import heapq
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Self

from msgspec import Struct, field, structs

from spamd.evaluation.measures import Estimate, Measures, Share, measure, mistakes, share, sorted_scores
from spamd.evaluation.replay import Readers, Result
from spamd.policy import verdict

WORST_SHOWN = 10

_THRESHOLDS = (1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 10.0)
_MOST_STRETCHES = 10
_SHORTEST_STRETCH = 50
_NOT_BY_THE_MODEL = {
    verdict.COLD_START: "judged by signals alone in the cold start, which copies of a message and wrong labels prolong",
    verdict.ALLOW_LIST: "passed by the allow list in the settings",
    verdict.BLOCK_LIST: "flagged by the block list in the settings",
    verdict.GTUBE: "flagged for the GTUBE test string",
}


class Features(Struct, frozen=True):
    """What the learners of the comparison are given."""

    # How many words to keep, by mutual information with the label.
    select: int | None = None
    tf_idf: bool = False


class Method(Struct, frozen=True):
    readers: Readers
    threshold: float
    rule: str
    # None for a replay.
    folds: int | None
    # None without a comparison.
    features: Features | None


class AtThreshold(Struct, frozen=True):
    threshold: float
    ham_flagged: Share
    spam_missed: Share


class Stretch(Struct, frozen=True):
    # Places in the replay, counted from 1.
    first: int
    last: int
    ham_flagged: Share
    spam_missed: Share


class Mistake(Struct, frozen=True):
    path: str
    score: float


class Rival(Struct, frozen=True):
    name: str
    ham_flagged: Share
    spam_missed: Share
    # None for a vote, which decides but does not rank.
    one_minus_auc: Estimate | None
    accuracy: float = field(name="precision")
    gain: float

    @classmethod
    def of(cls, name: str, measures: Measures, *, ranks: bool = True) -> Self:
        ranking = measures.one_minus_auc if ranks else None
        return cls(name, measures.ham_flagged, measures.spam_missed, ranking, measures.accuracy, measures.gain)


class Summary(Measures, frozen=True):
    messages: int
    counted: int
    method: Method
    thresholds: list[AtThreshold]
    learning_curve: list[Stretch]
    worst_ham: list[Mistake]
    worst_spam: list[Mistake]
    comparison: list[Rival]
    notes: list[str]


def summarize(
    counted: Sequence[Result], messages: int, method: Method, rivals: Sequence[Rival], notes: list[str]
) -> Summary:
    """`counted` holds the results of the last of the `messages`."""
    measures = measure(counted)
    return Summary(
        **structs.asdict(measures),
        messages=messages,
        counted=len(counted),
        method=method,
        thresholds=_at_thresholds(counted, method.threshold),
        learning_curve=[] if method.folds else _stretches(counted, messages - len(counted)),
        worst_ham=_worst(counted, spam=False),
        worst_spam=_worst(counted, spam=True),
        comparison=[Rival.of("spamd", measures), *rivals] if rivals else [],
        notes=notes + _notes_on_basis(counted),
    )


def _notes_on_basis(results: Sequence[Result]) -> list[str]:
    counts = Counter(result.basis for result in results)
    return [f"the figures include {counts[basis]:,} {how}" for basis, how in _NOT_BY_THE_MODEL.items() if counts[basis]]


def _at_thresholds(results: Sequence[Result], in_use: float) -> list[AtThreshold]:
    ham, spam = sorted_scores(results)
    return [
        AtThreshold(at, share(int((ham >= at).sum()), len(ham)), share(int((spam < at).sum()), len(spam)))
        for at in sorted({*_THRESHOLDS, in_use})
    ]


def _stretches(results: Sequence[Result], skipped: int) -> list[Stretch]:
    count = max(1, min(_MOST_STRETCHES, len(results) // _SHORTEST_STRETCH))
    bounds = pairwise(len(results) * number // count for number in range(count + 1))
    return [Stretch(skipped + start + 1, skipped + end, *mistakes(results[start:end])) for start, end in bounds]


def _worst(results: Sequence[Result], *, spam: bool) -> list[Mistake]:
    wrong = (result for result in results if result.spam == spam != result.flagged)
    surest = heapq.nsmallest(WORST_SHOWN, wrong, key=lambda result: result.score if spam else -result.score)
    return [Mistake(result.name, result.score) for result in surest]
