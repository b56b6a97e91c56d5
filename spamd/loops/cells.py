"""Weighs a vector's features by their rows of the model's table, and copies rows out of it and back.

A row is the feature's entry, its spam and ham counts, its weight, and an eviction counter.
"""

from typing import TypeAlias

import cython
from cython.cimports.libc.math import log, pow, sqrt

Numbers: TypeAlias = cython.typedef(cython.const[cython.uint][:])  # type: ignore
Rows: TypeAlias = cython.typedef(cython.uint[:, ::1])  # type: ignore
Floats: TypeAlias = cython.typedef(cython.float[:])  # type: ignore
Columns: TypeAlias = cython.typedef(cython.float[:, ::1])  # type: ignore
ReadOnlyRows: TypeAlias = cython.typedef(cython.const[cython.uint][:, ::1])  # type: ignore
Words: TypeAlias = cython.typedef(cython.uint[::1])  # type: ignore
ByFamily: TypeAlias = cython.typedef(cython.double[16])  # type: ignore

# The rows that Members.weigh fills, each with a value for every feature.
SEEN, SPAM_RATE, HAM_RATE, INPUT, PERCEPTRON, BAYES = range(6)


@cython.final
@cython.cclass
class Members:
    """Naive Bayes and the perceptron, as they stand after some lesson. parameters.py explains the constants.

    A feature's value is its family's weight ÷ size^power, so that no family wins by numbers alone.
    Its log-ratio is log((spam rate + floor) / (ham rate + floor)).
    Naive Bayes is the mean log-ratio, weighted by value × log-ratio², so that a few telling features outvote many dull
    ones. The perceptron's input is value × (|log-ratio| + least input) × (1 − discount × the share of all lessons with
    the feature), with all inputs together at about length 1 (Wang and Manning, 2012).
    """

    _family_weights: list[float]
    _smallest_family: cython.Py_ssize_t
    _size_power: cython.double
    _max_log_ratio: cython.double
    _bayes_share: cython.double
    _least_weight: cython.double
    _least_input: cython.double
    _discount: cython.double
    _extra_length: cython.double
    _count_unit: cython.double
    _per_spam: cython.double
    _per_ham: cython.double
    _per_lesson: cython.double
    _floor: cython.double

    def __init__(
        self,
        values: tuple[list[float], int, float],
        bayes: tuple[float, float, float],
        perceptron: tuple[float, float, float],
        lessons: tuple[float, float, float, float],
    ) -> None:
        self._family_weights, self._smallest_family, self._size_power = values
        self._max_log_ratio, self._bayes_share, self._least_weight = bayes
        self._least_input, self._discount, self._extra_length = perceptron
        spam: cython.double
        ham: cython.double
        floor: cython.double
        self._count_unit, spam, ham, floor = lessons
        self._per_spam, self._per_ham, self._per_lesson = 1 / (spam + 1), 1 / (ham + 1), 1 / (spam + ham + 1)
        self._floor = floor / (spam + ham + 2)

    def log_ratios(self, entries: Numbers, rows: Rows, ratios: Floats) -> None:
        at: cython.Py_ssize_t
        for at in range(len(entries)):
            unit: cython.double = self._count_unit * (rows[at, 0] == entries[at])
            ratios[at] = self._log_ratio(rows[at, 1] * unit * self._per_spam, rows[at, 2] * unit * self._per_ham)

    def weigh(self, vector: Numbers, rows: Rows, weights: Floats, parts: Columns) -> tuple[float, float]:
        """Fills `parts`, and returns the evidence of the perceptron and of naive Bayes."""
        values: ByFamily = [0.0] * 16
        at: cython.Py_ssize_t
        for at in range(len(vector)):
            values[vector[at] & 15] += 1
        for at in range(16):
            family_weight: cython.double = self._family_weights[at]
            size: cython.double = max(values[at], self._smallest_family)
            values[at] = family_weight / pow(size, self._size_power)
        perceptron: cython.double = 0
        bayes: cython.double = 0
        square_length: cython.double = self._extra_length
        bayes_weight: cython.double = 0
        for at in range(len(vector)):
            is_found: cython.bint = rows[at, 0] == vector[at]
            spam: cython.double = rows[at, 1] * self._count_unit * is_found
            ham: cython.double = rows[at, 2] * self._count_unit * is_found
            ratio: cython.double = self._log_ratio(spam * self._per_spam, ham * self._per_ham)
            value: cython.double = values[vector[at] & 15]
            weight: cython.double = value * ratio * ratio
            rarity: cython.double = 1 - self._discount * (spam + ham) * self._per_lesson
            scaled: cython.double = value * (abs(ratio) + self._least_input) * rarity
            product: cython.double = scaled * weights[at] if is_found else 0
            parts[0, at], parts[1, at], parts[2, at] = spam + ham, spam * self._per_spam, ham * self._per_ham
            parts[3, at], parts[4, at], parts[5, at] = scaled, product, weight * ratio
            perceptron += product
            bayes += weight * ratio
            square_length += scaled * scaled
            bayes_weight += weight + self._least_weight * value
        input_scale: cython.double = 1 / sqrt(square_length)
        bayes_scale: cython.double = self._bayes_share / (bayes_weight or 1)
        for at in range(len(vector)):
            parts[3, at] = parts[3, at] * input_scale
            parts[4, at] = parts[4, at] * input_scale
            parts[5, at] = parts[5, at] * bayes_scale
        return perceptron * input_scale, bayes * bayes_scale

    @cython.cfunc
    @cython.inline
    def _log_ratio(self, spam_rate: cython.double, ham_rate: cython.double) -> cython.double:
        ratio: cython.double = log((spam_rate + self._floor) / (ham_rate + self._floor))
        return min(max(ratio, -self._max_log_ratio), self._max_log_ratio)


def best_run(
    ratios: Floats, pairs: Numbers, sorted_pairs: Numbers, pair_share: cython.double, repeats: cython.Py_ssize_t
) -> tuple[int, int, float, float]:
    """The run of words with the largest sum (Kadane): its first word, its end, its sum, and the sum of all words.

    `ratios` are of the words and then of their pairs. A pair that speaks for spam counts `repeats` times in all.
    """
    words: cython.Py_ssize_t = len(pairs) + 1
    first: cython.Py_ssize_t = 0
    end: cython.Py_ssize_t = 0
    lowest_at: cython.Py_ssize_t = 0
    total: cython.double = 0
    lowest: cython.double = 0
    best: cython.double = 0
    has_repeats: cython.bint = False
    at: cython.Py_ssize_t
    for at in range(repeats, len(pairs)):
        has_repeats |= sorted_pairs[at] == sorted_pairs[at - repeats]
    for at in range(words):
        gain: cython.double = ratios[at]
        if at:
            gain += pair_share * ratios[words + at - 1]
            if has_repeats and gain > 0:
                gain = gain * repeats / max(_count(sorted_pairs, pairs[at - 1]), repeats)
        total += gain
        if total < lowest:
            lowest, lowest_at = total, at + 1
        elif total - lowest > best:
            best, first, end = total - lowest, lowest_at, at + 1
    return first, end, best, total


@cython.cfunc
@cython.inline
def _count(ordered: Numbers, wanted: cython.longlong) -> cython.Py_ssize_t:
    """Of a number that occurs: two binary searches, for the last number below it and for its own last."""
    below: cython.Py_ssize_t = -1
    last: cython.Py_ssize_t = -1
    size: cython.Py_ssize_t = len(ordered) + 1
    while size > 1:
        half: cython.Py_ssize_t = size >> 1
        below += half * (ordered[below + half] < wanted)
        last += half * (ordered[last + half] <= wanted)
        size -= half
    return last - below


def claim_slots(
    vector: Numbers, slots: Words, rows: Rows, columns: Rows, claim: cython.uint, max_counter: cython.uint
) -> tuple[int, int]:
    """Turns the slots and their rows into those that a lesson writes. Returns how many, and how many were unused.

    `columns` holds the features' new counts and weights. Of features that share a slot, only its holder is written, or
    else the first. A `claim` raises the holder's eviction counter and lowers a rival's, which loses the slot at 0.
    """
    written: cython.Py_ssize_t = 0
    unused: cython.Py_ssize_t = 0
    at: cython.Py_ssize_t = 0
    word: cython.Py_ssize_t
    while at < len(vector):
        chosen: cython.Py_ssize_t = at
        slot: cython.uint = slots[at]
        key: cython.uint = rows[at, 0]
        while at < len(vector) and slots[at] == slot:
            chosen = at if vector[at] == key else chosen
            at += 1
        counter: cython.uint = rows[chosen, 4]
        is_holder: cython.bint = vector[chosen] == key
        if not (is_holder or claim):
            continue
        unused += claim > 0 and counter == 0
        slots[written] = slot
        if is_holder or counter <= claim:
            rows[written, 0], rows[written, 4] = vector[chosen], min(counter * is_holder + claim, max_counter)
            for word in range(1, 4):
                rows[written, word] = columns[word, chosen]
        else:
            for word in range(4):
                rows[written, word] = rows[chosen, word]
            rows[written, 4] = counter - claim
        written += 1
    return written, unused


def take(table: ReadOnlyRows, entries: Numbers, shift: cython.int, rows: Rows) -> int:
    """Copies the row in slot `entry >> shift` for each entry."""
    # A short loop that only loads has many cache misses under way at once. Its result keeps it from being dropped.
    loaded: cython.uint = 0
    at: cython.Py_ssize_t
    for at in range(len(entries)):
        loaded ^= table[entries[at] >> shift, 0] ^ table[entries[at] >> shift, 4]
    for at in range(len(entries)):
        slot: cython.uint = entries[at] >> shift
        rows[at, 0], rows[at, 1], rows[at, 2] = table[slot, 0], table[slot, 1], table[slot, 2]
        rows[at, 3], rows[at, 4] = table[slot, 3], table[slot, 4]
    return loaded


def put(table: Rows, slots: Numbers, rows: Rows) -> int:
    """Returns by how much the sum of the table's words has grown."""
    growth: cython.longlong = 0
    at: cython.Py_ssize_t
    word: cython.Py_ssize_t
    for at in range(len(slots)):
        slot: cython.uint = slots[at]
        for word in range(5):
            growth += rows[at, word]
            growth -= table[slot, word]
            table[slot, word] = rows[at, word]
    return growth
