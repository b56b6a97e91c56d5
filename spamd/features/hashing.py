"""Murmur3 of tokens: by mmh3 for words, and in numpy for runs of 4-byte tokens."""

from collections.abc import Mapping
from itertools import chain, repeat
from typing import Any

import mmh3
import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint32]


def hash_words(by_seed: Mapping[Any, list[bytes]]) -> Hashes:
    """The hashes of all the lists, one after another, each with its key as the seed."""
    hashes = [map(mmh3.mmh3_32_uintdigest, words, repeat(int(seed))) for seed, words in by_seed.items()]
    return np.fromiter(chain(*hashes), np.uint32, sum(map(len, by_seed.values())))


def hash_blocks(blocks: Hashes, seed: int | Hashes) -> Hashes:
    """MurmurHash3_x86_32 of each block's four little-endian bytes."""
    state: NDArray[Any] = blocks * np.uint32(0xCC9E2D51)
    state = (state << 15 | state >> 17) * np.uint32(0x1B873593) ^ seed
    state = (state << 13 | state >> 19) * np.uint32(5) + np.uint32(0xE6546B64) ^ np.uint32(4)
    state = (state ^ state >> 16) * np.uint32(0x85EBCA6B)
    state = (state ^ state >> 13) * np.uint32(0xC2B2AE35)
    hashes: Hashes = state ^ state >> 16
    return hashes


def four_grams(data: bytes) -> Hashes:
    return np.ndarray(max(0, len(data) - 3), "<u4", data, strides=(1,))
