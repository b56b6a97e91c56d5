"""The online learner: a second-order perceptron and naive Bayes, and their union."""

from typing import Literal, Self

import mmh3
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from spamd.features.vector import FAMILY_MASK, Vector, feature_values
from spamd.model.table import Rows, Slots, Table

# Raise this with any change to how lessons are applied: model files of another recipe are rebuilt from the log.
RECIPE = 1
DEFAULT_CAPACITY = 1 << 23
LESSONS_NEEDED = 20
SPAM_POINTS = 5.0

Rule = Literal["sum", "strict"]
Floats = NDArray[np.float32]

_USER_ROWS = 1 << 18
_USER_PROBES = 16
_KEY, _SPAM, _HAM, _WEIGHT, _VARIANCE = range(5)
_TAUGHT_SPAM, _TAUGHT_HAM, _GUESSED, _SLOTS_USED = range(4)
_BAYES_SHARE = 0.12
_REGULARISATION = 0.1


class Example(Struct, frozen=True):
    vector: Vector
    spam: bool
    # Imports come in bulk, reports from someone who saw the message, and guesses from silence.
    origin: Literal["import", "report", "guess"]
    user: str = ""


class Totals(Struct, frozen=True):
    taught_spam: int
    taught_ham: int
    guessed_ham: int
    slots_used: int

    @property
    def ready(self) -> bool:
        return min(self.taught_spam, self.taught_ham) >= LESSONS_NEEDED


class Score(Struct, frozen=True):
    """In points, on the scale where SPAM_POINTS is the default threshold."""

    points: float
    # What each member, and the fixed offset, adds to `points`.
    shares: dict[str, float]
    totals: Totals


class Model:
    def __init__(self, table: Table) -> None:
        self.table = table
        self.capacity = len(table) - _USER_ROWS
        self._shift = 33 - self.capacity.bit_length()

    @classmethod
    def create(cls, capacity: int = DEFAULT_CAPACITY, generation: int = 0, descriptor: int = -1) -> Self:
        return cls(Table.create(capacity + _USER_ROWS, RECIPE, generation, descriptor))

    def totals(self) -> Totals:
        return Totals(*self.table.tally()[:4])

    def knows(self, user: str) -> bool:
        """Whether this user has taught anything."""
        return bool(user) and self._user_row(user)[1]

    def score(self, vector: Vector, user: str = "", rule: Rule = "sum") -> Score:
        return self.weigh(vector, user, rule)[0]

    def weigh(self, vector: Vector, user: str = "", rule: Rule = "sum") -> tuple[Score, Floats]:
        """The score, and the points that each entry of the vector adds to it."""
        rows, tally = self.table.read(self._slots(vector))
        cells = _known(rows, vector)
        inputs, bayes = _inputs(vector, cells, tally)
        members = {"perceptron": inputs * cells[_WEIGHT], "bayes": bayes * _BAYES_SHARE}
        if self.knows(user):
            salted = _salted(vector, user)
            members["personal"] = inputs * _known(self.table.read(self._slots(salted))[0], salted)[_WEIGHT]
        shares = {name: SPAM_POINTS * float(member.sum()) for name, member in members.items()}
        each = SPAM_POINTS * np.sum(list(members.values()), axis=0)
        return Score(sum(shares.values()), shares, Totals(*tally[:4])), each

    def learn(self, example: Example, replaces: Example | None = None, position: int = 0) -> None:
        """Applies one lesson, and takes back the one that it replaces, in one atomic step."""
        with self.table.update(position) as tally:
            if replaces:
                self._change(replaces.vector, tally, replaces.spam, -1)
                tally[_counter(replaces)] -= 1
            vector, sign = example.vector, 1 if example.spam else -1
            cells = _known(self.table.draft(self._slots(vector)), vector)
            inputs, _ = _inputs(vector, cells, tally)
            loss = (1.5 if example.spam else 1) - sign * float(inputs @ cells[_WEIGHT])
            self._change(vector, tally, example.spam, 1, inputs, sign * max(loss, 0))
            tally[_counter(example)] += 1
            if example.user:
                self._change(_salted(vector, example.user), tally, example.spam, 1, inputs, sign * max(loss, 0))
                slot, _ = self._user_row(example.user)
                self.table.write(np.array([slot]), np.array([[*_user_key(example.user), 0, 0, 0]], np.uint32))

    def _change(
        self, vector: Vector, tally: list[int], spam: bool, count: int, inputs: Floats | None = None, error: float = 0
    ) -> None:
        slots = self._slots(vector)
        rows = self.table.draft(slots)
        cells = _known(rows, vector)
        cells[_SPAM if spam else _HAM] = np.maximum(cells[_SPAM if spam else _HAM] + count, 0)
        if inputs is not None and error:
            # AROW (Crammer, Kulesza and Dredze, 2009). The table holds 1 - variance, so that new rows are zero.
            spread = (1 - cells[_VARIANCE]) * inputs
            rate = 1 / (float(spread @ inputs) + _REGULARISATION)
            cells[_WEIGHT] += error * rate * spread
            cells[_VARIANCE] += rate * spread * spread
        seen = rows[:, _SPAM].view(np.float32) + rows[:, _HAM].view(np.float32)
        keep = ((rows[:, _KEY] ^ vector) <= FAMILY_MASK) | ((seen <= 1) & (count > 0))
        keep[1:] &= slots[1:] != slots[:-1]
        changed = cells.view(np.uint32)
        changed[_KEY] = vector
        tally[_SLOTS_USED] += int(np.count_nonzero(keep & (rows[:, _KEY] == 0)))
        self.table.write(slots[keep], changed.T[keep])

    def _slots(self, vector: Vector) -> Slots:
        return (vector >> self._shift).astype(np.intp)

    def _user_row(self, user: str) -> tuple[int, bool]:
        key = _user_key(user)
        slots = self.capacity + (key[0] + np.arange(_USER_PROBES)) % _USER_ROWS
        for slot, row in zip(slots.tolist(), self.table.read(slots)[0].tolist(), strict=True):
            if tuple(row[:2]) in (key, (0, 0)):
                return slot, tuple(row[:2]) == key
        return int(slots[0]), False


def _user_key(user: str) -> tuple[int, int]:
    return divmod(mmh3.hash64(user.encode(errors="replace"), signed=False)[0], 1 << 32)


def _salted(vector: Vector, user: str) -> Vector:
    return vector ^ np.uint32(_user_key(user)[1] & ~FAMILY_MASK)


def _counter(example: Example) -> int:
    return _GUESSED if example.origin == "guess" else _TAUGHT_SPAM if example.spam else _TAUGHT_HAM


def _known(rows: Rows, vector: Vector) -> Floats:
    """The table's columns for these features; zero where the slot holds another feature."""
    columns = np.ascontiguousarray(rows.T)
    columns *= (columns[_KEY] ^ vector) <= FAMILY_MASK
    return columns.view(np.float32)


def _inputs(vector: Vector, cells: Floats, tally: list[int]) -> tuple[Floats, Floats]:
    """The perceptron's input, and each feature's part of the naive Bayes score."""
    spam, ham = tally[_TAUGHT_SPAM], tally[_TAUGHT_HAM] + tally[_GUESSED]
    prior = 0.1 / (spam + ham + 2)
    ratios = np.log((cells[_SPAM] / (spam + 1) + prior) / (cells[_HAM] / (ham + 1) + prior))
    values = feature_values(vector)
    inputs = values * (np.abs(ratios) + 0.5)
    say = values * ratios * ratios
    return inputs / (float(inputs @ inputs) ** 0.5 or 1), say * ratios / (float(say.sum()) or 1)
