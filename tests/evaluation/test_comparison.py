import numpy as np
import pytest
from sklearn.feature_selection import mutual_info_classif
from sklearn.preprocessing import binarize

from spamd.demo.samples import training_mail
from spamd.errors import SpamdError
from spamd.evaluation import comparison
from spamd.evaluation.folds import split
from spamd.evaluation.replay import Readers
from spamd.evaluation.summary import Features
from spamd.evaluation.words import count_words, fit_features, mutual_information
from tests.evaluation.invented import corpus, unwatched

LABELS = np.array([True, True, False, False])


def counts(*texts):
    return count_words(f"Content-Type: text/plain; charset=utf-8\n\n{text}".encode() for text in texts)


def mistakes(features, **readers):
    messages = corpus(60)
    rivals = comparison.compare(messages, split(messages, 3, Readers(**readers), unwatched), features, 0, unwatched)
    return {rival.name: (rival.ham_flagged.count, rival.spam_missed.count) for rival in rivals}


def test_words_ignore_case_and_chinese_is_read_in_pairs():
    assert sorted(counts("Tea, tea and café").data) == [1, 1, 2]
    assert counts("今天开会").nnz == 3


def test_mutual_information_agrees_with_scikit_learn():
    mail = training_mail(10)
    present, labels = binarize(count_words(raw for _, raw in mail))[:, :40], np.array([spam for spam, _ in mail])
    assert mutual_information(present, labels) == pytest.approx(mutual_info_classif(present, labels), abs=1e-9)


def test_selection_keeps_the_most_telling_word_as_0_or_1():
    matrix = counts("the cash cash", "the cash now", "the walk now", "the hill", "cash cash walk")
    training, held_out = fit_features(matrix[:4], LABELS, matrix[4:], Features(select=1))
    assert (training.toarray().tolist(), held_out.toarray().tolist()) == ([[1], [1], [0], [0]], [[1]])


@pytest.mark.parametrize("features", [Features(), Features(select=2), Features(tf_idf=True)])
def test_held_out_mail_has_no_say_in_the_features(features):
    matrix = counts("the cash cash", "the cash now", "the walk now", "the hill", "hill cash", "hill walk now")
    one, both = (fit_features(matrix[:4], LABELS, matrix[4:end], features) for end in (5, 6))
    assert np.array_equal(one[0].toarray(), both[0].toarray())
    assert np.array_equal(one[1].toarray(), both[1].toarray()[:1])
    assert both[0].shape == (4, features.select or 3)


def test_tf_idf_weighs_a_rare_word_above_a_common_one():
    matrix = counts("the cash", "the cash", "the", "the", "the cash")
    _, held_out = fit_features(matrix[:4], LABELS, matrix[4:], Features(tf_idf=True))
    assert sorted(held_out.data) == pytest.approx([0.552, 0.834], abs=1e-3)


def test_mail_without_common_words_is_refused():
    with pytest.raises(SpamdError, match="no word that two messages share"):
        fit_features(counts("a", "b", "c", "d"), LABELS, counts(""), Features())


@pytest.mark.parametrize("features", [Features(), Features(select=100, tf_idf=True)])
def test_the_learners_separate_easy_mail(features):
    found = mistakes(features)
    assert len(found) == 11
    for name in ("Naive Bayes, λ = 1", "k-NN, k = 51", "Perceptron", "Multilayer perceptron", "SVM, hard margin"):
        assert sum(found[name]) <= 6, name


def test_the_cautious_variants_trade_missed_spam_for_flagged_ham():
    found = mistakes(Features(), wrong_labels=0.35)
    for cautious, bold in (
        ("Naive Bayes, λ = 8", "Naive Bayes, λ = 1"),
        ("l/k-NN, 35 of 51", "k-NN, k = 51"),
        ("SVM, soft margin", "SVM, hard margin"),
    ):
        assert found[cautious][0] <= found[bold][0] and found[cautious][1] >= found[bold][1], cautious
        assert found[cautious] != found[bold]


def test_combinations_count_their_members_votes(monkeypatch):
    def fixed(training, labels, held_out, seed):
        for name, margin in (("Naive Bayes, λ = 1", 1), ("SVM, soft margin", -1), ("Perceptron", 1)):
            yield name, np.full(held_out.shape[0], margin)

    monkeypatch.setattr(comparison, "_margins", fixed)
    found = mistakes(Features())
    assert found["Union of Bayes and soft SVM"] == found["Two of Bayes, soft SVM, perceptron"] == (60, 0)
    assert found["Intersection of Bayes and soft SVM"] == (0, 60)
