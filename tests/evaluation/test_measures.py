import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from spamd.evaluation.measures import Estimate, after_warm_up, measure, share
from spamd.evaluation.replay import Readers, Result
from spamd.evaluation.summary import Method, Mistake, summarize


def results(ham, spam):
    scored = [(False, score) for score in ham] + [(True, score) for score in spam]
    return [Result(f"m{number}", label, score >= 5, score) for number, (label, score) in enumerate(scored)]


def test_the_papers_measures_follow_from_its_counts():
    measures = measure(results([9] * 8 + [0] * 610, [0] * 8 + [9] * 473))
    assert (measures.ham_flagged.share, measures.spam_missed.share) == (8 / 618, 8 / 481)
    assert (measures.accuracy, measures.gain) == pytest.approx((1083 / 1099, 1083 / 618))


@pytest.mark.parametrize(
    ("count", "total", "interval"), [(0, 100, (0, 0.0370)), (10, 100, (0.0552, 0.1744)), (20, 20, (0.8389, 1))]
)
def test_shares_have_wilsons_interval(count, total, interval):
    assert (share(count, total).low, share(count, total).high) == pytest.approx(interval, abs=1e-4)


def test_the_area_agrees_with_scikit_learn_also_with_ties():
    chance = np.random.default_rng(0)
    ham, spam = chance.integers(0, 8, 300).tolist(), chance.integers(4, 12, 200).tolist()
    expected = 1 - roc_auc_score([0] * 300 + [1] * 200, ham + spam)
    assert measure(results(ham, spam)).one_minus_auc.share == pytest.approx(expected)


def test_the_areas_interval_holds_the_truth_19_times_in_20():
    chance, truth = np.random.default_rng(0), 0.0786  # of two unit normals that lie 2 apart
    areas = [measure(results(chance.normal(0, 1, 150), chance.normal(2, 1, 100))).one_minus_auc for _ in range(400)]
    assert 368 <= sum(area.low < truth < area.high for area in areas) <= 392


def test_a_perfect_ranking_claims_no_interval():
    assert measure(results([0, 1], [8, 9])).one_minus_auc == Estimate(0, None, None)


def test_counting_starts_after_twenty_of_each_class():
    assert [result.name for result in after_warm_up(results([0] * 50, [9] * 22))] == ["m70", "m71"]
    assert after_warm_up(results([0] * 50, [9] * 19)) == []


def test_the_summary_has_thresholds_stretches_and_the_surest_mistakes_first():
    counted = results([5, 7, *[0] * 48], [4.5, -2, *[9] * 48])
    summary = summarize(counted, 140, Method(Readers(), 4.5, "sum", None, None), [], [])
    table = {row.threshold: (row.ham_flagged.count, row.spam_missed.count) for row in summary.thresholds}
    assert [table[at] for at in (4.5, 5, 7, 8, 10)] == [(2, 1), (2, 2), (1, 2), (0, 2), (0, 50)]
    stretches = [(s.first, s.last, s.ham_flagged.count, s.spam_missed.count) for s in summary.learning_curve]
    assert stretches == [(41, 90, 2, 0), (91, 140, 0, 2)]
    assert summary.worst_ham == [Mistake("m1", 7), Mistake("m0", 5)]
    assert summary.worst_spam == [Mistake("m51", -2), Mistake("m50", 4.5)]
