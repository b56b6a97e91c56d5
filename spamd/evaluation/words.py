"""The features of the study in comparison.py: the words of the subject and the text, and nothing else."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import binarize

from spamd.errors import SpamdError
from spamd.evaluation.summary import Features
from spamd.mail.message import Message, read_message

# A scipy CSR matrix with a row for each message.
Matrix = Any

MAX_CHARACTERS = 20_000

_HASHED_COLUMNS = 1 << 24
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[^\W{_UNSPACED}]+")
# Chinese and Japanese have no spaces, so each pair of characters stands for a word.
_PAIR = re.compile(rf"(?=([{_UNSPACED}]{{2}}))")


def count_words(messages: Iterable[bytes], subject_tag: str = "") -> Matrix:
    counts = FeatureHasher(_HASHED_COLUMNS, input_type="string", dtype=np.float32, alternate_sign=False).transform(
        _words(read_message(raw, subject_tag)) for raw in messages
    )
    return counts[:, np.unique(counts.indices)]


def fit_features(
    training: Matrix, labels: NDArray[np.bool_], held_out: Matrix, features: Features
) -> tuple[Matrix, Matrix]:
    """Both matrices of counts, as the learners take them. The held-out mail has no say in the words or weights."""
    present = binarize(training)
    # A word of one message teaches nothing, and such words are most of the columns.
    kept = np.flatnonzero(present.getnnz(axis=0) > 1)
    if not len(kept):
        raise SpamdError("--compare found no word that two messages share")
    if features.select:
        kept = kept[np.argsort(-mutual_information(present[:, kept], labels), kind="stable")[: features.select]]
    if not features.tf_idf:
        return present[:, kept], binarize(held_out[:, kept])
    weights = TfidfTransformer(sublinear_tf=True)
    return weights.fit_transform(training[:, kept]), weights.transform(held_out[:, kept])


def mutual_information(present: Matrix, labels: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Of each column with the label, in nats. scikit-learn's own loops over the columns, which takes minutes."""
    having = np.array([present[labels == spam].getnnz(axis=0) for spam in (False, True)])
    joint = np.array([having, np.bincount(labels, minlength=2)[:, None] - having]) / len(labels)
    independent = joint.sum(axis=0) * joint.sum(axis=1, keepdims=True)
    information: NDArray[np.float64] = (xlogy(joint, joint) - xlogy(joint, independent)).sum(axis=(0, 1))
    return information


def _words(message: Message) -> list[str]:
    text = f"{message.subject} {message.text}"[:MAX_CHARACTERS].lower()
    return _WORD.findall(text) + _PAIR.findall(text)
