import random
import re

import pytest

from spamd.loops.spelling import WordFinder, count_disguises, hiding_styles, squeezed
from tests.harness.builds import both_builds

PIECES = [*"  \n\t\xa0\u3000\x1c\u200b\u200bоЯ\U0001d400é{@1", "a", "qx", "Bcdfg", "new", "VERIFY", "verification"]
PIECES += ["display:", "height: ", "none", "0;", ":"]
STEMS = [b"new", b"verific", b"a"]


def texts():
    chance = random.Random(1)
    return ["".join(chance.choices(PIECES, k=chance.randrange(25))) for _ in range(2000)]


def test_white_space_is_squeezed_as_split_and_join_would():
    for number, text in enumerate(texts()):
        assert squeezed(text, number % 40) == " ".join(text.split())[: number % 40]


def test_every_word_with_a_known_stem_is_found_and_no_other():
    finder = WordFinder(STEMS)
    for text in map(str.encode, texts()):
        words = re.findall(b"[a-z]+", text.lower())
        assert finder.find(text) == ({word for word in words if word[:7] in STEMS}, len(words))


def test_only_styles_that_hide_are_found():
    page = "font-size:14px;display: none;height:0.5em;opacity:0;left:-20px;display:"
    assert [page[:end].rpartition(":")[2] for end in hiding_styles(page)] == [" none", "0;"]


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("Pаypаl", 2),
        ("Аpple", 1),
        ("p\u200bay", 1),
        ("𝐏𝐚𝐲", 1),
        ("Привет, Ann", 0),
        ("\u200bpay\u200b", 0),
        ("𝐱 + 𝐲", 0),
    ],
)
def test_only_what_stands_within_a_latin_word_or_in_its_place_is_a_disguise(text, count):
    assert count_disguises(text) == count


def test_both_builds_find_the_same():
    marks, found = bytes(random.Random(1).choices([0, 1], k=128 * 128)), []
    for build in both_builds("spelling"):
        finder = build.WordFinder(STEMS)
        found.append(
            [
                (
                    build.squeezed(text, 20),
                    finder.find(text.encode()),
                    build.url_end(text, 1, 20),
                    build.hiding_styles(text),
                    build.count_disguises(text),
                    build.count_consonant_runs(text, 5),
                    build.count_pairs(text, marks),
                )
                for text in texts()
            ]
        )
    assert found[0] == found[1]
