import random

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
