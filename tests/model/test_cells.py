import numpy as np

from spamd.model.cells import MAX_EVICTION_COUNTER, FeatureTable
from spamd.model.learner import Model
from tests.model.made_up import Mail

# Three features of one slot.
FIRST, SECOND, THIRD = 0x1000_0010, 0x1000_0020, 0x1000_0030


class Features(FeatureTable):
    def __init__(self):
        super().__init__(Model.create(1 << 14).table, 1 << 14)

    def add(self, *entries, lessons=1):
        with self.table.update(0):
            cells = self.draft(np.array(entries, np.uint32))
            cells.count(True, lessons)
            cells.store(self.table, claim=1)

    def counts(self, *entries):
        return self.read(np.array(entries, np.uint32)).counts()[0].tolist()


def test_a_feature_keeps_its_slot_until_rivals_have_worn_its_hold_down():
    features = Features()
    for _ in range(100):
        features.add(FIRST)
    for _ in range(MAX_EVICTION_COUNTER - 1):
        features.add(SECOND)
    assert features.counts(FIRST, SECOND) == [100, 0]
    features.add(SECOND)
    assert features.counts(FIRST, SECOND) == [0, 1]


def test_a_holder_is_counted_beside_rivals_in_the_same_vector():
    features = Features()
    features.add(THIRD)
    features.add(FIRST, SECOND, THIRD)
    assert features.counts(FIRST, SECOND, THIRD) == [0, 0, 2]
    assert features.table.verify()


def test_counts_stay_exact_past_the_reach_of_a_float_and_never_wrap():
    features = Features()
    features.add(FIRST, lessons=100_000_000)
    for _ in range(3):
        features.add(FIRST)
    features.add(FIRST, lessons=-100_000_000)
    assert features.counts(FIRST) == [3]
    features.add(FIRST, lessons=-5)
    assert features.counts(FIRST) == [0]
    for _ in range(2):
        features.add(FIRST, lessons=200_000_000)
    assert features.counts(FIRST) == [1 << 28]


def test_a_full_table_learns_a_new_kind_of_mail():
    model = Mail(1).trained(1500, capacity=1 << 14)
    assert model.totals().slots_used > 0.99 * model.capacity
    new = Mail(2)
    new.teach(model, 200)
    assert new.flagged(model, spam=False) == 0
    assert new.flagged(model, spam=True) >= 90
