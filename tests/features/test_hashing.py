import mmh3
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from spamd.features.hashing import four_grams, hash_blocks, hash_words
from spamd.features.vector import from_bytes, to_bytes


@given(st.binary(max_size=40), st.integers(0, 2**32 - 1))
def test_grams_hash_as_murmur3_does(data, seed):
    expected = [mmh3.hash(data[at : at + 4], seed, signed=False) for at in range(len(data) - 3)]
    assert hash_blocks(four_grams(data), seed).tolist() == expected


def test_each_list_of_words_has_its_own_seed():
    expected = [mmh3.hash(word, seed, signed=False) for word, seed in [("tea", 3), ("cake", 3), ("tea", 4)]]
    assert hash_words({3: [b"tea", b"cake"], 5: [], 4: [b"tea"]}).tolist() == expected


def test_a_stored_vector_is_little_endian():
    assert to_bytes(np.array([1, 0x0A0B0C0D], np.uint32)) == b"\1\0\0\0\x0d\x0c\x0b\x0a"
    assert from_bytes(b"\1\0\0\0").tolist() == [1]
