from itertools import pairwise

import mmh3
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.loops import tokens as installed
from tests.harness.builds import uncompiled

# Whichever build is installed, and the source: each must agree with the plain statement of what it does.
pytestmark = pytest.mark.parametrize("tokens", [installed, uncompiled("tokens")], ids=["installed", "source"])
texts = st.lists(st.binary(max_size=9) | st.sampled_from([b" ", b"\n\t", b"\x0b\x0c\r", b"\x1c"])).map(b"".join)
families = st.integers(0, 15)


def entry(token, family, seed=None):
    return mmh3.hash(token, family if seed is None else seed, signed=False) >> 4 << 4 | family


def added(tokens, method, *arguments):
    buffer = np.zeros(len(arguments[0]), np.uint32)
    entries = tokens.Entries(buffer.data)
    getattr(entries, method)(*arguments)
    return buffer[: len(entries)].tolist()


@given(texts, families)
def test_tokens_hash_as_murmur3_does(tokens, text, family):
    words = text.split()
    assert added(tokens, "add_words", text, family) == [entry(word, family) for word in words]
    assert added(tokens, "add_tokens", [text, b""], family) == [entry(text, family), entry(b"", family)]
    grams = [text[at : at + 4] for at in range(len(text) - 3)]
    assert added(tokens, "add_grams", text, family) == [entry(gram, family) for gram in grams]


@given(texts)
def test_a_pair_is_the_second_hash_seeded_with_the_first(tokens, text):
    hashes = [mmh3.hash(word, 0, signed=False) for word in text.split()]
    pairs = [entry(second.to_bytes(4, "little"), 1, first) for first, second in pairwise(hashes)]
    assert added(tokens, "add_words", text, 0, 1) == [each >> 4 << 4 for each in hashes] + pairs


@given(st.lists(st.integers(0, 40) | st.integers(0, 2**32 - 1)), st.integers(0, 0xFFFF))
def test_entries_are_chosen_by_family_and_kept_once(tokens, numbers, chosen):
    buffer = np.zeros(len(numbers), np.uint32)
    entries = tokens.Entries(buffer.data)
    entries.add_families(np.array(sorted(numbers), np.uint32).data, chosen)
    entries.drop_repeats()
    assert buffer[: len(entries)].tolist() == sorted({each for each in numbers if chosen >> each % 16 & 1})


@given(texts, st.integers(0, 12))
def test_words_are_found_where_split_finds_them(tokens, text, number):
    assert tokens.single_spaced(text) == b" ".join(text.split())
    assert text[tokens.word_start(text, number) :] == b"".join(text.split(None, number)[number:])
    shouted = bytes(range(256)).upper()
    named = [b"%s:%s" % (name, word) for name in (b"to", b"x") for word in text.upper().split()]
    assert tokens.named_words([(b"to", text), (b"x", text)], shouted).split() == named


@given(st.text(st.characters(min_codepoint=2, exclude_categories=["Cs"])))
def test_folding_writes_utf_8_and_leaves_out_what_is_dropped(tokens, text):
    table = np.zeros(0x110000, np.uint32).data
    folded = tokens.fold(text + "x", table, lambda point: tokens.DROPPED if point == ord("x") else point)
    assert folded == text.replace("x", "").encode()


def test_a_full_buffer_is_an_error_and_is_not_overrun(tokens):
    memory = np.zeros(8, np.uint32)
    with pytest.raises(IndexError):
        tokens.Entries(memory[:2].data).add_grams(b"too many bytes", 1)
    assert not memory[2:].any()
