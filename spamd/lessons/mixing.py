"""Mixes imported lessons. An online learner that hears one class last and alone takes everything for that class."""

from collections.abc import Sequence
from itertools import takewhile
from typing import TypeVar

from spamd.lessons.log import LessonLog

_Item = TypeVar("_Item")

# A closing run counts as sorted input when chance would hardly give it and it is a large part of its class.
_CHANCE = 1e-6
_SHARE_OF_CLASS = 0.2


def interleave(*groups: Sequence[_Item]) -> list[_Item]:
    """Spreads each group evenly over the whole, keeping the order within it."""
    placed = [((rank + 0.5) / len(group), item) for group in groups for rank, item in enumerate(group)]
    return [item for _, item in sorted(placed, key=lambda pair: pair[0])]


def mix_if_sorted(log: LessonLog) -> bool:
    """Returns whether the imports ended on one class alone, and so were put in mixed order."""
    imports = log.movable_imports()
    if not imports:
        return False
    last = imports[-1][1]
    same = [lesson_id for lesson_id, spam in imports if spam == last]
    other = [lesson_id for lesson_id, spam in imports if spam != last]
    run = sum(1 for _ in takewhile(lambda lesson: lesson[1] == last, reversed(imports)))
    whole_class = run == len(same) and run > 1
    if not other or not (
        whole_class or (run > _SHARE_OF_CLASS * len(same) and (len(same) / len(imports)) ** run < _CHANCE)
    ):
        return False
    log.reorder(interleave(same, other))
    return True
