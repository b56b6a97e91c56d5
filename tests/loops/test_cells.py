import numpy as np
import pytest

from tests.harness.builds import both_builds

SEEDS = range(25)
WEIGHTS = [1.3, 0.9, 0.8] + [0.5] * 9 + [0.0] * 4


def made_up(chance):
    """A vector, and the rows of its slots, of which it holds about half."""
    vector = np.unique(chance.integers(1 << 32, size=chance.integers(60), dtype=np.uint32))
    rows = chance.integers(3000, size=(len(vector), 5), dtype=np.uint32)
    rows[:, 0] = np.where(chance.random(len(vector)) < 0.5, vector, 7)
    rows[:, 3] = chance.normal(size=len(vector)).astype(np.float32).view(np.uint32)
    rows[:, 4] %= 16
    return vector, rows


@pytest.mark.parametrize("seed", SEEDS)
def test_both_builds_weigh_to_the_last_bit_and_as_the_formulas_say(seed):
    vector, rows = made_up(np.random.default_rng(seed))
    weights, results = rows.view(np.float32)[:, 3], []
    for cells in both_builds("cells"):
        members = cells.Members((WEIGHTS, 2, 0.65), (6.5, 0.16, 3), (2, 0.75, 7), (1 / 16, 200, 300, 0.02))
        parts, ratios = np.empty((6, len(vector)), np.float32), np.empty(len(vector), np.float32)
        members.log_ratios(vector.data, rows.data, ratios.data)
        results.append(
            (members.weigh(vector.data, rows.data, weights.data, parts.data), parts.tobytes(), ratios.tobytes())
        )
    assert results[0] == results[1]

    found, families = rows[:, 0] == vector, vector & 15
    spam, ham = rows[:, 1] * found / 16, rows[:, 2] * found / 16
    expected = np.log((spam / 201 + 0.02 / 502) / (ham / 301 + 0.02 / 502)).clip(-6.5, 6.5)
    values = (WEIGHTS / np.maximum(np.bincount(families, minlength=16), 2) ** 0.65)[families]
    inputs = values * (abs(expected) + 2) * (1 - 0.75 * (spam + ham) / 501)
    perceptron = inputs @ (weights * found) / np.sqrt(inputs @ inputs + 7)
    bayes = 0.16 * values @ expected**3 / (values @ expected**2 + 3 * values.sum() or 1)
    assert ratios == pytest.approx(expected)
    assert results[0][0] == pytest.approx((perceptron, bayes))
    assert parts[[cells.PERCEPTRON, cells.BAYES]].sum(axis=1) == pytest.approx((perceptron, bayes), abs=1e-5)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_best_run_has_the_largest_sum_of_all_runs(seed):
    chance = np.random.default_rng(seed)
    pairs = chance.integers(6, size=chance.integers(30), dtype=np.uint32)
    ratios = chance.normal(size=2 * len(pairs) + 1).astype(np.float32)
    compiled, source = (
        cells.best_run(ratios.data, pairs.data, np.sort(pairs).data, 0.7, 3) for cells in both_builds("cells")
    )
    assert compiled == source

    gains = ratios[: len(pairs) + 1].astype(float)
    gains[1:] += 0.7 * ratios[len(gains) :].astype(float)
    gains[1:] = np.minimum(gains[1:], gains[1:] * np.minimum(1, 3 / np.bincount(pairs)[pairs]))
    first, end, best, total = compiled
    sums = [gains[start:stop].sum() for stop in range(len(gains) + 1) for start in range(stop + 1)]
    assert (best, best, total) == pytest.approx((max(sums), gains[first:end].sum(), gains.sum()))


@pytest.mark.parametrize("seed", SEEDS)
def test_both_builds_write_a_lesson_alike_and_keep_the_old_rows(seed):
    results = []
    for cells in both_builds("cells"):
        chance = np.random.default_rng(seed)
        vector, rows = made_up(chance)
        slots, table = vector >> 27, np.zeros((32, 5), np.uint32)
        table[slots] = rows
        before, rows = table.copy(), table[slots]
        columns = chance.integers(1 << 32, size=(4, len(vector)), dtype=np.uint32)
        written, unused = cells.claim_slots(vector.data, slots.data, rows.data, columns.data, (0, 1, 15)[seed % 3], 15)
        journal = np.zeros((written, 5), np.uint32)
        cells.take(table.data, (slots[:written] << 27).data, 27, journal.data)
        assert cells.put(table.data, slots[:written].data, rows[:written].data) == int(table.sum()) - int(before.sum())
        results.append((written, unused, table.tobytes()))
        table[slots[:written]] = journal
        assert (table == before).all()
    assert results[0] == results[1]
