import random

from spamd.loops.headers import split_fields
from tests.harness.builds import both_builds

PIECES = b"a|B-c|:|: |A:|\nX:| |\t|\r|\n|\r\n|\r\n |\xe9|\0|\x7f".split(b"|")


def test_both_builds_cut_a_header_alike():
    compiled, source = both_builds("headers")
    chance = random.Random(1)
    for _ in range(10_000):
        raw = b"A:" + b"".join(chance.choices(PIECES, k=chance.randrange(20)))
        span = chance.choice([0, 0, 2]), chance.choice([len(raw), chance.randint(2, len(raw))])
        fields, end = compiled.split_fields(raw, *span)
        assert (fields, end) == source.split_fields(raw, *span), raw
        assert compiled.fields_end(raw, *span) == source.fields_end(raw, *span) == end, raw
        assert compiled.values(fields, b"a") == source.values(fields, b"a")
        assert compiled.index_fields(fields, b"x".__eq__, 1) == source.index_fields(fields, b"x".__eq__, 1)


def test_a_name_is_never_taken_for_one_that_was_read_before():
    chance = random.Random(1)
    names = [bytes(chance.choices(b"abAB-\x5b\x7b", k=chance.choice([1, 4, 5, 70]))) for _ in range(5000)]
    raw = b"".join(name + b": x\n" for name in names)
    assert [name for name, _ in split_fields(raw, 0, len(raw))[0]] == [name.lower() for name in names]
