"""Mixes imported lessons. An online learner that hears one class last and alone takes everything for that class."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import TypeVar

from spamd.lessons.log import LessonLog

_Item = TypeVar("_Item")

# A run of one class counts as sorted input when chance would hardly give it, it is a large part of its class, and
# too little of the other class follows to make up for it.
_CHANCE = 1e-6
_SHARE_OF_CLASS = 0.2
_SHARE_TO_MAKE_UP = 0.25


def interleave(*groups: Sequence[_Item]) -> list[_Item]:
    """Spreads each group evenly over the whole, keeping the order within it."""
    placed = [((rank + 0.5) / len(group), item) for group in groups for rank, item in enumerate(group)]
    return [item for _, item in sorted(placed, key=lambda pair: pair[0])]


def mix_if_sorted(log: LessonLog) -> bool:
    """Returns whether the imports were sorted by label, and so were put in mixed order."""
    imports = log.movable_imports()
    totals, later = Counter(spam for _, spam in imports), Counter[bool]()
    for spam, lessons in groupby(spam for _, spam in reversed(imports)):
        run = len(list(lessons))
        unlikely = run > _SHARE_OF_CLASS * totals[spam] and (totals[spam] / len(imports)) ** run < _CHANCE
        if len(totals) == 2 and (unlikely or run == totals[spam] > 1) and later[not spam] < _SHARE_TO_MAKE_UP * run:
            log.reorder(
                interleave(*([lesson for lesson, label in imports if label == side] for side in (spam, not spam)))
            )
            return True
        later[spam] += run
    return False
