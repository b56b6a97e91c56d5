"""Finds the stretch of a message that reads most like spam, so that good text around a pitch cannot hide it.

It makes no difference whether the padding can be seen, or which part it is in.
"""

from math import exp, log

import numpy as np

from spamd.features.families import with_tokens
from spamd.features.running_text import RunningText
from spamd.features.tokens import Source
from spamd.features.vector import TOKEN_FAMILIES, Family, Vector, family_set, of_families
from spamd.loops.cells import best_run
from spamd.model.learner import SPAM_POINTS, Model
from spamd.model.parameters import PARAMETERS as P
from spamd.model.tally import Tally
from spamd.scan.excerpt import Excerpt

_OF_THE_TEXT = family_set(Family.WORD, Family.PAIR, Family.WORD_SHAPE, Family.SHAPE_GRAM)
_CHANGED_BY_THE_TEXT = _OF_THE_TEXT | family_set(Family.LINK_WORD, Family.TRAIT)


def worst_stretch(source: Source, vector: Vector, model: Model) -> Excerpt | None:
    """None if the message has too little good text to be padded."""
    text = RunningText(source.message)
    words = len(text)
    if words < 2 * P.shortest_stretch:
        return None
    ratios, pairs = model.log_ratios(text.entries), text.entries[words:]
    # The repeats are limited, or one word would be a decoy that outweighs the pitch.
    first, end, strength, total = best_run(
        ratios.data, pairs.data, np.sort(pairs).data, P.stretch_pair_share, P.stretch_repeats
    )
    padding = strength - total
    if padding < P.least_padding:
        return None
    if end - first < P.shortest_stretch:
        first = max(0, min((first + end - P.shortest_stretch) // 2, words - P.shortest_stretch))
        end = first + P.shortest_stretch
    alone = text.stretch(first, end)
    changed = _CHANGED_BY_THE_TEXT if alone.subject == source.message.subject else TOKEN_FAMILIES
    entries = with_tokens(vector, Source(alone, same_header_as=source), changed)
    return Excerpt(alone, entries, _allowance(entries, strength, padding, model.tally()))


def _allowance(vector: Vector, strength: float, padding: float, tally: Tally) -> float:
    """In points. The worst stretch of good mail also looks worse than the whole."""
    beside_text = len(vector) - len(of_families(vector, _OF_THE_TEXT))
    doubts = (
        P.allowance_for_few_features / len(vector)
        + P.allowance_for_bare_header / (beside_text + P.smallest_family)
        + P.allowance_for_little_padding * exp(-padding / P.ample_padding)
    )
    imbalance = log((tally.spam_mass + 1) / (tally.ham_mass + 1))
    weakness = P.allowance_for_weak_text * exp(-strength / P.ample_strength)
    # The threshold is lower where ham outnumbers spam, but not for a stretch.
    lowered = SPAM_POINTS * P.threshold_for_imbalance * min(max(-imbalance, 0), -P.least_log_imbalance)
    return max(doubts - P.waived_allowance, 0) + max(weakness, lowered) + P.allowance_for_imbalance * max(imbalance, 0)
