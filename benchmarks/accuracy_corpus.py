"""Labelled mail in memory, and its replay through spamd.evaluation."""

import random
from functools import cache
from unittest import mock

import numpy as np

from spamd.evaluation.measures import after_warm_up, measure, mistakes
from spamd.evaluation.replay import Readers, replay
from spamd.mail.message import read_message
from spamd.mailstores.mailboxes import Stored, read_index
from spamd.model.learner import Model
from spamd.scan.judge import Judge
from spamd.settings.schema import Settings
from spamd.signals.detection import find_signals
from spamd.signals.origin import stored_origin
from tests.harness.vectors import vectorize

# Smaller corpora are left out of pooled figures, and reshuffled more often.
LARGE = 1000

# Every replay reads the same messages, so each is parsed once.
message_of = cache(read_message)


@cache
def vector_of(raw):
    return vectorize(message_of(raw))


@cache
def origin_of(raw):
    return stored_origin(message_of(raw))


@cache
def findings_of(raw):
    return find_signals(message_of(raw), origin_of(raw))


class Corpus:
    def __init__(self, name, messages):
        self.name, self.messages = name, messages
        self.is_large = len(messages) >= LARGE

    @classmethod
    def load(cls, index):
        pairs = [(spam, stored.name, stored.read()) for spam, stored in read_index(index)]
        return cls(index.resolve().parent.name, [(spam, Stored(name, raw.__bytes__)) for spam, name, raw in pairs])

    def in_order(self, order):
        """`order` is "given", "reversed" or a seed."""
        if order == "given":
            return self.messages
        return (
            self.messages[::-1]
            if order == "reversed"
            else random.Random(order).sample(self.messages, len(self.messages))
        )


def parsed_once(vector_of=vector_of):
    return mock.patch.multiple(
        "spamd.scan.judge",
        read_message=lambda raw, *_: message_of(raw),
        with_tokens=lambda facts, source: np.sort(np.concatenate([facts, vector_of(source.message.raw)])),
        stored_origin=lambda message, *_: origin_of(message.raw),
        find_signals=lambda message, *_: findings_of(message.raw),
    )


def play(messages, model=None, vector_of=vector_of, **readers):
    """The results that count."""
    with parsed_once(vector_of):
        return after_warm_up(list(replay(messages, readers=Readers(**readers), model=model)))


def trained_on(messages):
    model = Model.create()
    play(messages, model)
    return model


def of_class(messages, spam):
    return [message for message in messages if message[0] == spam]


def is_flagged(model, raw):
    return Judge(Settings(), lambda: model)(raw).verdict.spam


def percent_flagged(model, messages):
    with parsed_once():
        flags = [is_flagged(model, stored.read()) for _, stored in messages]
    return 100 * sum(flags) / len(flags)


def one_minus_auc(results):
    return 100 * measure(results).one_minus_auc.share


def mistake_rates(results):
    return "{:.2f} / {:.1f}".format(*(100 * each.share for each in mistakes(results)))


def print_table(title, header, rows):
    """As Markdown, a row at a time."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
