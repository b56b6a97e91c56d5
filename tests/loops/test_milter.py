import random

from tests.harness.builds import both_builds
from tests.harness.milter_dialogue import packet, step


def test_a_run_of_fields_is_one_packet_and_an_unfinished_packet_is_the_rest():
    data = step(b"L", b"To", b" a") + step(b"L", b"Cc", b"") + step(b"B", data=b"text") + packet(b"E")[:4]
    expected = [(ord("L"), b"To: a\0Cc:\0"), (ord("D"), b"Bi\x004Q1\0"), (ord("B"), b"text")]
    for build in both_builds("milter"):
        assert build.split_packets(data, 100, b":") == (expected, b"\0\0\0\1")
        assert [build.split_packets(bytes([each]) * 4, 100, b":")[1] for each in (0, 255)] == [None, None]


def test_both_builds_cut_any_bytes_alike():
    chance, (compiled, source) = random.Random(0), both_builds("milter")
    for _ in range(3000):
        pieces = [
            packet(chance.choice([b"L", b"D", b"B"]), data=bytes(chance.choices(b"\0a\xff", k=chance.randrange(9))))
            if chance.random() < 0.9
            else bytes(chance.choices(b"\0\1\x80\xff", k=chance.randrange(6)))
            for _ in range(chance.randrange(9))
        ]
        arguments = b"".join(pieces), chance.choice((5, 1 << 20)), b": "
        assert compiled.split_packets(*arguments) == source.split_packets(*arguments)
