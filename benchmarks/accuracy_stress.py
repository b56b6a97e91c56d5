"""Accuracy under strain: disguised spam, bad imports, a rogue user, a full table, and a missing token family."""

import random
import time
from statistics import geometric_mean, mean
from unittest import mock

from msgspec.structs import replace

from benchmarks.accuracy_corpus import (
    is_flagged,
    message_of,
    of_class,
    one_minus_auc,
    percent_flagged,
    play,
    trained_on,
    vector_of,
)
from benchmarks.accuracy_disguises import DISGUISES, Pitch
from spamd.features import tokens
from spamd.features.families import family_name
from spamd.features.vector import FAMILY_MASK, Family, only_tokens
from spamd.model.learner import Example, Model
from tests.harness.vectors import vectorize

PITCHES = 200
PADDING_CHARACTERS = 6000
ROGUE_REPORTS = 500


class SharedSite(Model):
    """Gives each message to one of so many users, who is the one to report it and whose weights count in its score."""

    def __init__(self, users):
        super().__init__(Model.create().table)
        self._users = users

    def score(self, vector, user="", *options):
        return super().score(vector, self._reader(vector), *options)

    def learn(self, example, replaces=None, position=0):
        user = self._reader(example.vector) if example.origin == "report" else ""
        super().learn(replace(example, user=user), replaces, position)

    def _reader(self, vector):
        return f"user{int(only_tokens(vector).sum()) % self._users}"


def evasion(corpora):
    """Spam still caught in disguise, of unseen spam that was caught without."""
    trials = []
    for corpus in corpora:
        messages = corpus.in_order(1)
        lessons, rest = messages[: len(messages) // 2], messages[len(messages) // 2 :]
        model = trained_on(lessons)
        ham = " ".join(message_of(stored.read()).text for _, stored in of_class(rest, False)[:50])
        caught = [Pitch(each[1].read()) for each in of_class(rest, True) if percent_flagged(model, [each])]
        trials.append((model, caught[:PITCHES], ham[:PADDING_CHARACTERS]))
    for name, disguise in DISGUISES.items():
        flags = [[is_flagged(model, disguise(pitch, ham)) for pitch in pitches] for model, pitches, ham in trials]
        yield name, *(f"{100 * mean(each):.1f}" for each in [*flags, [flag for each in flags for flag in each]])


def imports(corpora):
    """Ham flagged / spam missed straight after an import, on the rest of the corpus; the mean of three shuffles."""
    plans = {
        "20 spam, 20 ham": (20, 20, 0),
        "200 spam, 20 ham": (200, 20, 0),
        "600 spam, 60 ham": (600, 60, 0),
        "30 spam, 600 ham": (30, 600, 0),
        "300 spam, 300 ham": (300, 300, 0),
        "200 of each, then 200 spam": (400, 200, 200),
        "200 ham, then 200 spam": (200, 200, 200),
    }
    for name, plan in plans.items():
        yield name, *(_after_import(corpus, *plan) for corpus in corpora)


def _after_import(corpus, spam_count, ham_count, last_run):
    figures = []
    for seed in (1, 2, 3):
        spam, ham = (of_class(corpus.in_order(seed), label) for label in (True, False))
        if len(spam) <= spam_count or len(ham) <= ham_count:
            return "-"
        mixed = spam[last_run:spam_count] + ham[:ham_count]
        model = trained_on(random.Random(seed).sample(mixed, len(mixed)) + spam[:last_run])
        figures.append((percent_flagged(model, ham[ham_count:]), 100 - percent_flagged(model, spam[spam_count:])))
    return "{:.2f} / {:.0f}".format(*map(mean, zip(*figures, strict=True)))


def rogue(corpora):
    """The rise in other users' ham flagged when one reports 500 good messages as spam; the worst of three shuffles."""
    for lessons in (100, 300, 1500):
        rises = [max(_rise(c.in_order(seed), lessons) for seed in (1, 2, 3)) if c.is_large else None for c in corpora]
        yield f"after {lessons:,} lessons", *("-" if rise is None else f"{rise:+.3f}" for rise in rises)


def _rise(messages, lessons):
    model, ham = trained_on(messages[:lessons]), of_class(messages[lessons:], False)
    before = percent_flagged(model, ham[ROGUE_REPORTS:])
    for _, stored in ham[:ROGUE_REPORTS]:
        model.learn(Example(vector_of(stored.read()), True, "report", "rogue"))
    return percent_flagged(model, ham[ROGUE_REPORTS:]) - before


def capacity(corpora):
    """1−AUC in a table that is too small, or that the other corpora have filled."""
    roomy = [Model.create() for _ in corpora]
    yield "default table", *(f"{one_minus_auc(play(c.messages, m)):.3g}" for c, m in zip(corpora, roomy, strict=True))
    needs = [model.totals().slots_used for model in roomy]
    yield "slots used", *(f"{need:,}" for need in needs)
    tenths = [max(1 << 14, 1 << (need // 10).bit_length() - 1) for need in needs]
    yield "small table: slots", *(f"{slots:,}" for slots in tenths)
    figures = [one_minus_auc(play(c.messages, Model.create(slots))) for c, slots in zip(corpora, tenths, strict=True)]
    yield "small table", *(f"{figure:.3g}" for figure in figures)
    for name, slots in (("default table", 1 << 23), ("2^17 slots, full", 1 << 17)):
        yield f"after the others, {name}", *(f"{_after_others(corpus, corpora, slots):.3g}" for corpus in corpora)


def _after_others(corpus, corpora, slots):
    model = Model.create(slots)
    for other in corpora:
        if other is not corpus:
            play(other.messages, model)
    return one_minus_auc(play(corpus.messages, model))


def families(corpora):
    """1−AUC without a family ÷ with it, over several shuffles; its entries and CPU time on the first corpus."""
    whole = _mean_rankings(corpora, vector_of)
    raws = [stored.read() for _, stored in corpora[0].messages[:300]]
    model = trained_on(corpora[0].messages)
    for family in Family:

        def without(vector, family=family):
            return vector[vector & FAMILY_MASK != family]

        rest = _mean_rankings(corpora, lambda raw, without=without: without(vector_of(raw)))
        ratios = [max(some, 1e-4) / max(every, 1e-4) for some, every in zip(rest, whole, strict=True)]
        entries = mean(len(vector_of(raw)) - len(without(vector_of(raw))) for raw in raws)
        cells = [f"{ratio:.2f}" for ratio in [*ratios, geometric_mean(ratios)]]
        yield family_name(family), *cells, f"{entries:.0f}", _microseconds_of(family, model, raws)


def _mean_rankings(corpora, vector_of):
    return [
        mean(
            one_minus_auc(play(corpus.in_order(seed), Model.create(1 << 22), vector_of))
            for seed in range(2 if corpus.is_large else 12)
        )
        for corpus in corpora
    ]


def _microseconds_of(family, model, raws):
    """Without the preparation that families share. The pairs are made from the words, and timed with them."""
    if family in (Family.PAIR, Family.TRAIT):
        return "-"

    def seconds():
        start = time.process_time()
        for raw in raws:
            model.score(vectorize(message_of(raw)))
        return time.process_time() - start

    cuts = tokens.WORDS if family in tokens.WORDS else tokens.GRAMS
    with_it, without = [], []
    for _ in range(7):
        with_it.append(seconds())
        with mock.patch.dict(cuts, {family: lambda _: b""}):
            without.append(seconds())
    return f"{1e6 * (min(with_it) - min(without)) / len(raws):.0f}"
