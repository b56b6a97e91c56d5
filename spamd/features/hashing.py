"""Murmur3 of tokens: by mmh3 for words, and in numpy for runs of 4-byte tokens."""

from collections.abc import Mapping
from itertools import chain, repeat
from typing import Any

import mmh3
import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint32]

# As arrays, since numpy would convert a plain number anew in every operation.
_C1, _C2, _C3, _C4, _C5 = (np.array(n, np.uint32) for n in (0xCC9E2D51, 0x1B873593, 0xE6546B64, 0x85EBCA6B, 0xC2B2AE35))
_LENGTH, _N5, _N13, _N15, _N16, _N17, _N19 = (np.array(n, np.uint32) for n in (4, 5, 13, 15, 16, 17, 19))


def hash_words(by_seed: Mapping[Any, list[bytes]]) -> Hashes:
    """The hashes of all the lists, one after another, each with its key as the seed."""
    hashes = [map(mmh3.mmh3_32_uintdigest, words, repeat(int(seed))) for seed, words in by_seed.items()]
    return np.fromiter(chain(*hashes), np.uint32, sum(map(len, by_seed.values())))


def hash_blocks(blocks: Hashes, seed: int | Hashes) -> Hashes:
    """MurmurHash3_x86_32 of each block's four little-endian bytes."""
    state: Hashes = blocks * _C1
    state = state << _N15 | state >> _N17
    state *= _C2
    state ^= seed
    state = state << _N13 | state >> _N19
    state *= _N5
    state += _C3
    state ^= _LENGTH
    state ^= state >> _N16
    state *= _C4
    state ^= state >> _N13
    state *= _C5
    state ^= state >> _N16
    return state


def four_grams(data: bytes) -> Hashes:
    return np.ndarray(max(0, len(data) - 3), "<u4", data, strides=(1,))
