"""The sparse vector: which of 2^28 binary features a message has, and the token family of each.

An entry is 32 bits: the feature's 28-bit hash, then its family's number. A vector is a sorted array of distinct
entries. The lesson log stores exactly these, so the layout must never change.
"""

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.uint32]

FAMILY_BITS = 4
FAMILY_MASK = (1 << FAMILY_BITS) - 1
MAX_ENTRIES = 1 << 15

# By family number. A number is never given to a family of another weight, since stored lessons carry it.
FAMILY_WEIGHTS = np.array([1, 1, 1, 1, 1, 0.7, 0.4, 0.4] + [0] * 8, np.float32)
SMALLEST_FAMILY = 20


def feature_values(vector: Vector) -> NDArray[np.float32]:
    """Each feature is worth its family's weight ÷ √size, so that no family wins by numbers alone."""
    families = vector & FAMILY_MASK
    sizes = np.bincount(families, minlength=len(FAMILY_WEIGHTS))
    return (FAMILY_WEIGHTS / np.sqrt(np.maximum(sizes, SMALLEST_FAMILY))).astype(np.float32).take(families)


def to_bytes(vector: Vector) -> bytes:
    return vector.astype("<u4", copy=False).tobytes()


def from_bytes(data: bytes) -> Vector:
    return np.frombuffer(data, "<u4")
