"""Scores a message whole. If it passes, it is scored again without what a sender can add to make spam look good."""

from functools import cached_property
from math import inf

from msgspec import Struct

from spamd.features.tokens import Source
from spamd.features.vector import Vector
from spamd.model.learner import Model, Score
from spamd.model.signal_points import FixedPoints
from spamd.scan.claims import may_rest_on_claims, without_claims
from spamd.scan.excerpt import Excerpt
from spamd.scan.padding import worst_stretch
from spamd.settings.schema import Scoring


class Scored(Struct, frozen=True):
    score: Score
    # What `score` is of, if the message is spam only without its padding or its claims.
    excerpt: Excerpt | None = None
    # The points of a padded message's worst stretch.
    stretch_points: float = -inf


class Scorer:
    """For one message, whose signals are read and whose excerpts are made once for all its recipients."""

    def __init__(self, model: Model, scoring: Scoring, source: Source, vector: Vector, fixed: FixedPoints) -> None:
        self._model, self._scoring, self._source, self._vector = model, scoring, source, vector
        self._signals = model.read_signals(vector, fixed)

    def whole(self, user: str) -> Scored:
        return Scored(self._score(self._vector, user))

    def at_its_worst(self, user: str) -> Scored:
        whole, threshold = self._score(self._vector, user), self._scoring.threshold
        if not whole.totals.ready or whole.points >= threshold or whole.is_settled:
            return Scored(whole)
        if may_rest_on_claims(whole) and self._unclaimed:
            score = self._score(self._unclaimed.vector, user)
            if score.points >= threshold:
                return Scored(score, self._unclaimed)
        if not self._stretch:
            return Scored(whole)
        score = self._score(self._stretch.vector, user).less(self._stretch.allowance)
        return (
            Scored(score, self._stretch, score.points)
            if score.points >= threshold
            else Scored(whole, None, score.points)
        )

    def _score(self, vector: Vector, user: str) -> Score:
        return self._model.score(vector, user, self._scoring.rule, self._scoring.threshold, self._signals)

    @cached_property
    def _unclaimed(self) -> Excerpt | None:
        return without_claims(self._source.message, self._vector)

    @cached_property
    def _stretch(self) -> Excerpt | None:
        return worst_stretch(self._source, self._vector, self._model)
