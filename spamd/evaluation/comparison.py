"""The learners of K. Tretyakov, Machine Learning Techniques in Spam Filtering (2004), from scikit-learn."""

import math
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Perceptron
from sklearn.naive_bayes import BernoulliNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC

from spamd.evaluation.folds import Fold
from spamd.evaluation.measures import Scores, measure
from spamd.evaluation.replay import Labelled, Result
from spamd.evaluation.summary import Features, Rival
from spamd.evaluation.words import Matrix, count_words, fit_features
from spamd.lessons.log import Progress

# The study's values.
_ODDS = 8
_NEIGHBOURS = 51
_SPAM_NEIGHBOURS = 35
_SPAM_COST = 0.3

# So high that the margin gives way only where one text has both labels.
_HARD_COST_FACTOR = 1000
_HIDDEN_UNITS = 16
# Steps of gradient descent, whatever the size of the corpus, unless one pass over it takes more.
_NETWORK_STEPS = 150
_NETWORK_BATCH = 200
_DISTANCES_MIB = 32

_BAYES, _PERCEPTRON, _SOFT_SVM = "Naive Bayes, λ = 1", "Perceptron", "SVM, soft margin"
# The members, and how many of them must say spam.
_COMBINATIONS = {
    "Union of Bayes and soft SVM": ((_BAYES, _SOFT_SVM), 1),
    "Intersection of Bayes and soft SVM": ((_BAYES, _SOFT_SVM), 2),
    "Two of Bayes, soft SVM, perceptron": ((_BAYES, _SOFT_SVM, _PERCEPTRON), 2),
}


def compare(
    messages: Sequence[Labelled],
    folds: Sequence[Fold],
    features: Features,
    seed: int,
    progress: Progress,
    subject_tag: str = "",
) -> list[Rival]:
    progress(0, len(folds))
    counts = count_words((stored.read() for _, stored in messages), subject_tag)
    margins: dict[str, Scores] = defaultdict(lambda: np.zeros(len(messages)))
    # The limits on iterations are deliberate: mail with contradicting labels never converges.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for done, fold in enumerate(folds, 1):
            labels = np.array(fold.labels)
            training, held_out = fit_features(counts[fold.training], labels, counts[fold.held_out], features)
            for name, margin in _margins(training, labels, held_out, seed):
                margins[name][fold.held_out] = margin
            progress(done, len(folds))
    rivals = [Rival.of(name, measure(_results(messages, margin))) for name, margin in margins.items()]
    for name, (members, needed) in _COMBINATIONS.items():
        votes = np.sum([margins[member] > 0 for member in members], axis=0)
        rivals.append(Rival.of(name, measure(_results(messages, votes - needed + 0.5)), ranks=False))
    return rivals


def _margins(training: Matrix, labels: NDArray[np.bool_], held_out: Matrix, seed: int) -> Iterator[tuple[str, Scores]]:
    """Each learner's scores for the held-out mail, shifted so that spam is above 0."""
    ham_log, spam_log = BernoulliNB().fit(training, labels).predict_joint_log_proba(held_out).T
    yield _BAYES, spam_log - ham_log
    yield f"Naive Bayes, λ = {_ODDS}", spam_log - ham_log - math.log(_ODDS)

    with config_context(working_memory=_DISTANCES_MIB):
        # By plain distance, the shortest messages would be everyone's neighbours.
        neighbours = KNeighborsClassifier(min(_NEIGHBOURS, len(labels)), metric="cosine").fit(training, labels)
        spam_share = neighbours.predict_proba(held_out)[:, 1]
    yield f"k-NN, k = {_NEIGHBOURS}", spam_share - 0.5
    yield f"l/k-NN, {_SPAM_NEIGHBOURS} of {_NEIGHBOURS}", spam_share - (_SPAM_NEIGHBOURS - 0.5) / _NEIGHBOURS

    yield _PERCEPTRON, Perceptron(random_state=seed).fit(training, labels).decision_function(held_out)

    batch = min(_NETWORK_BATCH, len(labels))
    passes = math.ceil(_NETWORK_STEPS * batch / len(labels))
    network = MLPClassifier(
        (_HIDDEN_UNITS,), batch_size=batch, learning_rate_init=0.01, max_iter=passes, random_state=seed
    ).fit(training, labels)
    # In double precision, or every small probability would become the same -0.5.
    yield "Multilayer perceptron", network.predict_proba(held_out.astype(np.float64))[:, 1] - 0.5

    # One over the mean squared length suits the cost to the scale of the features.
    cost = len(labels) / float(training.power(2).sum())
    hard = LinearSVC(loss="hinge", C=cost * _HARD_COST_FACTOR, random_state=seed)
    yield "SVM, hard margin", hard.fit(training, labels).decision_function(held_out)
    soft = LinearSVC(loss="hinge", C=cost, class_weight={True: _SPAM_COST, False: 1}, random_state=seed)
    yield _SOFT_SVM, soft.fit(training, labels).decision_function(held_out)


def _results(messages: Sequence[Labelled], margins: Scores) -> list[Result]:
    return [
        Result(stored.name, spam, margin > 0, margin)
        for (spam, stored), margin in zip(messages, margins.tolist(), strict=True)
    ]
