"""Vectors of made-up mail: common words, the words of a class, those of a sender, and some that never recur."""

import numpy as np

from spamd.features.vector import FAMILY_BITS, Family
from spamd.model.learner import SPAM_POINTS, Example, Model


class Mail:
    def __init__(self, seed=0):
        self.chance = np.random.default_rng(seed)
        self._common, self._ham, self._spam = self.features(300), self.features(400), self.features(400)

    def features(self, count, family=Family.WORD):
        return self.chance.integers(1 << 28, size=count, dtype=np.uint32) << FAMILY_BITS | np.uint32(family)

    def sender(self):
        return np.concatenate([self.features(25, Family.SENDER_GRAM), self.features(30)])

    def message(self, spam, sender=None):
        own, other = (self._spam, self._ham) if spam else (self._ham, self._spam)
        picks = [self.chance.choice(pool, count) for pool, count in ((self._common, 60), (own, 30), (other, 3))]
        return np.unique(np.concatenate([*picks, self.features(20), self.sender() if sender is None else sender]))

    def teach(self, model, count, wrong=0):
        for number in range(count):
            spam = number % 2 == 1
            model.learn(Example(self.message(spam), spam != (self.chance.random() < wrong), "import"))
        return model

    def trained(self, count=200, capacity=1 << 18):
        return self.teach(Model.create(capacity), count)

    def flagged(self, model, spam, user="", count=100):
        return sum(is_flagged(model, self.message(spam), user) for _ in range(count))


def is_flagged(model, vector, user=""):
    return model.score(vector, user).points >= SPAM_POINTS
