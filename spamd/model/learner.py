"""The online learner: naive Bayes, a perceptron, the signals, and each user's own weights."""

from typing import Self

import numpy as np

from spamd.features.signal_entries import MailKind
from spamd.features.vector import Vector
from spamd.model import lesson, own_reports
from spamd.model.cells import FeatureTable, Floats
from spamd.model.channels import lacking_kinds
from spamd.model.keyed_rows import Registers, capacity_of, table_rows
from spamd.model.parameters import PARAMETERS as P
from spamd.model.reading import Reading, log_ratios
from spamd.model.senders import Sender, SenderHistory
from spamd.model.signal_points import NOTHING_FIXED, FixedPoints, SignalReading
from spamd.model.table import Table
from spamd.model.tally import Tally
from spamd.model.threshold import threshold as evidence_threshold
from spamd.model.user_weights import distinctive_inputs
from spamd.model.users import User
from spamd.model.values import LESSONS_NEEDED, SPAM_POINTS, Example, Rule, Score, Totals

__all__ = [
    "DEFAULT_CAPACITY",
    "LESSONS_NEEDED",
    "MODEL_VERSION",
    "SPAM_POINTS",
    "Example",
    "Model",
    "Rule",
    "Score",
    "Totals",
]

# Raise this with any change to how lessons are applied: model files of another version are rebuilt from the log.
MODEL_VERSION = 10
DEFAULT_CAPACITY = 1 << 23


class Model:
    def __init__(self, table: Table) -> None:
        self.table = table
        self.capacity = capacity_of(table)
        self._registers = Registers.after(table, self.capacity)
        self._features = FeatureTable(table, self.capacity)
        self._latest: tuple[list[int], Tally] | None = None

    @classmethod
    def create(cls, capacity: int = DEFAULT_CAPACITY, generation: int = 0, descriptor: int = -1) -> Self:
        return cls(Table.create(table_rows(capacity), MODEL_VERSION, generation, descriptor))

    def totals(self) -> Totals:
        return self.tally().totals()

    def tally(self) -> Tally:
        """Shared between callers, who must not change it."""
        return self._unpacked(self.table.tally())

    def knows(self, user: str) -> bool:
        """Whether this user has taught anything."""
        return bool(user) and User(self._registers, user).is_known

    def is_established(self, vector: Vector) -> bool:
        """Whether the site has been getting good mail from this vector's sender."""
        return SenderHistory(self._registers, Sender(vector)).is_established

    def lacking_kinds(self) -> list[MailKind]:
        """The kinds of mail that are judged with caution, for lack of good mail like them."""
        return lacking_kinds(self.tally())

    def read_signals(self, vector: Vector, fixed: FixedPoints = NOTHING_FIXED) -> SignalReading:
        """They are the same for every recipient, and for every excerpt of the message."""
        history = SenderHistory(self._registers, Sender(vector))
        return SignalReading(self._registers, self.tally(), vector, history, fixed)

    def score(
        self,
        vector: Vector,
        user: str = "",
        rule: Rule = "sum",
        threshold: float = SPAM_POINTS,
        signals: SignalReading | None = None,
    ) -> Score:
        """`threshold` is the site's own, in points. What a report decides is put on the right side of it."""
        return self._judge(vector, user, rule, threshold, signals or self.read_signals(vector))[0]

    def weigh(
        self,
        vector: Vector,
        user: str = "",
        rule: Rule = "sum",
        threshold: float = SPAM_POINTS,
        fixed: FixedPoints = NOTHING_FIXED,
    ) -> tuple[Score, Floats]:
        """The score, and the points that each entry of the vector adds to it."""
        score, members = self._judge(vector, user, rule, threshold, self.read_signals(vector, fixed))
        return score, SPAM_POINTS * sum(members, np.zeros(len(vector), np.float32))

    def log_ratios(self, entries: Vector) -> Floats:
        """How much each of these features, in any order, speaks for spam."""
        rows, words = self._features.rows(entries)
        return log_ratios(entries, rows, self._unpacked(words))

    def learn(self, example: Example, replaces: Example | None = None, position: int = 0) -> None:
        """Applies one lesson, and takes back the one that it replaces, in one atomic step."""
        with self.table.update(position) as words:
            tally = Tally.unpack(words)
            if replaces:
                lesson.take_back(self._features, self._registers, tally, replaces, example)
            lesson.apply(self._features, self._registers, tally, example)
            tally.pack(words)

    def _unpacked(self, words: list[int]) -> Tally:
        latest = self._latest
        if not latest or latest[0] != words:
            latest = self._latest = words, Tally.unpack(words)
        return latest[1]

    def _judge(
        self, vector: Vector, name: str, rule: Rule, threshold: float, signals: SignalReading
    ) -> tuple[Score, list[Floats]]:
        rows, words = self._features.rows(vector)
        tally = self._unpacked(words)
        reading = Reading(vector, rows, tally)
        members, sums = reading.members(), reading.sums
        if rule == "strict":
            # Each member is judged as if the other agreed with it, and the more suspicious one decides.
            stricter = max(sums, key=sums.__getitem__)
            members, sums = {stricter: 2 * members[stricter]}, {stricter: 2 * sums[stricter]}
        wish = None
        if name and (user := User(self._registers, name)).is_known:
            wish = own_reports.wish_on_message(self._registers, vector, name)
            wish = wish or own_reports.wish_on_sender(self._registers, vector, name)
            personal = distinctive_inputs(reading) * self._features.read(user.salted(vector)).weights
            if wish != "imitation" or personal.sum() > 0:
                members["personal"], sums["personal"] = personal, float(personal.sum())
        if wish not in ("spam", "ham"):
            wish = own_reports.wish_on_message(self._registers, vector, "")
        totals = tally.totals()
        if totals.ready:
            shares = {member: SPAM_POINTS * evidence for member, evidence in sums.items()}
            shares["offset"] = SPAM_POINTS * (1 - evidence_threshold(tally))
            shares |= _corrections(signals, reading, members, shares)
        else:
            members, shares = {}, {}
        shares["signals"] = sum(signals.points.values(), 0.0)
        excess = sum(shares.values()) - threshold
        if wish == "spam" and excess < P.own_report_points:
            shares["reported"] = P.own_report_points - excess
        elif wish == "ham" and excess > -P.own_report_points:
            shares["reported"] = -P.own_report_points - excess
        score = Score(sum(shares.values()), shares, totals, wish in ("spam", "ham"), signals.points)
        return score, list(members.values())


def _corrections(
    signals: SignalReading, reading: Reading, members: dict[str, Floats], shares: dict[str, float]
) -> dict[str, float]:
    """A forgery gains nothing from looking like its victim's mail, and a strange kind of mail loses little."""
    credit = 0.0
    if signals.borrows_name:
        names = reading.names_sender()
        credit = SPAM_POINTS * sum(float(each[names].sum()) for each in members.values())
    if signals.is_forged:
        credit = min(credit, sum(shares.values()) - shares["offset"])
    # What a user's own reports have taught is no guess about a strange kind.
    caution = signals.caution(sum(shares.values()) - shares.get("personal", 0))
    if caution and reading.is_text_in_new_tags():
        caution = 0
    return {name: points for name, points in (("forged", max(-credit, 0)), ("caution", -caution)) if points}
