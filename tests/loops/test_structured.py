import random

import pytest

from spamd.loops.structured import tokens, unquoted
from tests.harness.builds import both_builds

PIECES = [
    *(bytes([byte]) for byte in b'<>,;:@@."()\\ \t\xff'),
    b"a",
    b"B.c",
    b"x@y.example",
    b'"a b"',
    b"<u@v.example>",
]


@pytest.mark.parametrize(
    ("value", "words", "is_well_formed"),
    [
        (b'a(b (c) \\) ")d;"e (f\\""', [b"a", b"d", b";", b'"e (f\\""'], True),
        (b'a "b;c', [b"a", b"b", b";", b"c"], False),
        (b"a (b (c)", [b"a", b"b", b"c"], False),
        (b'"a\\', [b"a\\"], False),
    ],
)
def test_comments_are_dropped_and_what_never_closes_is_read_as_atoms(value, words, is_well_formed):
    assert tokens(value, b";") == (words, is_well_formed)


def test_only_a_quoted_string_loses_its_escapes():
    assert (unquoted(b'"a\\"b\\\\"'), unquoted(b"a\\b")) == (b'a"b\\', b"a\\b")


def test_both_builds_find_the_same_words_and_mailboxes():
    builds, chance = both_builds("structured"), random.Random(1)
    for _ in range(3000):
        value, most = b"".join(chance.choices(PIECES, k=chance.randrange(20))), chance.randint(1, 4)
        first, second = (build.tokens(value, b"<>,;:@") for build in builds)
        assert first == second
        first, second = (build.mailboxes(build.tokens(value, b"<>,;:@")[0], most, bytes.hex) for build in builds)
        assert first == second and len(first) <= most
