"""The sparse vector: which of 2^28 binary features a message has, and the token family of each.

An entry is 32 bits: the feature's 28-bit hash, then its family's number. A vector is a sorted array of distinct
entries. The lesson log stores exactly these, so the layout must never change.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from spamd.loops.tokens import Entries

Vector = NDArray[np.uint32]

FAMILY_BITS = 4
FAMILY_MASK = (1 << FAMILY_BITS) - 1
MAX_ENTRIES = 1 << 15
# Its entries are no tokens, and have no weight: they say who sent the message. sender_entries.py has their layout.
SENDER_FAMILY = 12
# Nor are these, whose layout is in signal_entries.py.
SIGNAL_FAMILY, CHANNEL_FAMILY = 13, 14


class Family(IntEnum):
    """Stored lessons carry these numbers, so a number keeps its place. It is also the family's hash seed."""

    WORD = 0
    PAIR = 1
    WORD_SHAPE = 2
    SHAPE_GRAM = 3
    SUBJECT_WORD = 4
    SUBJECT_GRAM = 5
    SENDER_GRAM = 6
    HEADER_SHAPE = 7
    HEADER_GRAM = 8
    MARKUP = 9
    LINK_WORD = 10
    TRAIT = 11


def family_set(*families: int) -> int:
    """A bit for each."""
    return sum(1 << family for family in families)


TOKEN_FAMILIES = family_set(*Family)
_OF_THE_SENDER = family_set(Family.SENDER_GRAM, Family.HEADER_SHAPE, Family.TRAIT, SENDER_FAMILY)


def to_bytes(vector: Vector) -> bytes:
    return vector.astype("<u4", copy=False).tobytes()


def from_bytes(data: bytes) -> Vector:
    return np.frombuffer(data, "<u4")


def of_families(vector: Vector, families: int) -> Vector:
    buffer = np.empty(len(vector), np.uint32)
    entries = Entries(buffer.data)
    entries.add_families(vector.data, families)
    return buffer[: len(entries)]


def only_tokens(vector: Vector) -> Vector:
    return of_families(vector, TOKEN_FAMILIES)


def only_sender_family(vector: Vector) -> Vector:
    return of_families(vector, 1 << SENDER_FAMILY).copy()


def sender_part(vector: Vector) -> Vector:
    """Enough for a report on the sender to be obeyed, and nothing of the subject or the text."""
    return of_families(vector, _OF_THE_SENDER).copy()


def is_sender_part(vector: Vector) -> bool:
    """A whole message with a From field has header grams too."""
    has_from = len(of_families(vector, 1 << Family.SENDER_GRAM)) > 0
    return has_from and len(of_families(vector, _OF_THE_SENDER)) == len(vector)
