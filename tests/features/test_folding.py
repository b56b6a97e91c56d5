import pytest

from spamd.features.folding import fold


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("f\u200br\u200de\u00ade\ufeff\u2060\u034f\U000e0041", "free"),
        ("саsһ РАΥΜΕΝТ", "cash PAYMENT"),
        ("Ｗｉｎ 𝐧𝐨𝐰 ⓐ", "Win now a"),
        ("prïze pri\u0308ze", "prize prize"),
        ("a\xa0b\u3164c\u2800d", "a b c d"),
        ("ЖЮ", "жю"),
        ("a\ud800b\u200b", "a?b"),
    ],
)
def test_spellings_that_look_alike_fold_alike(written, read):
    assert fold(written) == read


@pytest.mark.parametrize("text", ["がんばれ", "한국어", "发票", "สวัสดี", "हिन्दी", "½ ™ 🎁"])
def test_other_scripts_and_signs_lose_nothing(text):
    assert fold(text) == text
