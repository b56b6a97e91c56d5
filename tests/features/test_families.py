import base64
import quopri

import mmh3
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.features.families import family_name, name_features
from spamd.features.vector import FAMILY_MASK, MAX_ENTRIES, Family
from spamd.mail.message import read_message
from tests.harness.vectors import vectorize

HEADER = 'From: "Acme Prizes" <draw@mail.acme.co.uk>\nTo: kim@example.org\nSubject: Your prize\n'
PITCH = "Claim a special prize at https://acme.co.uk/claim today, before all places close."


def mail(body, kind="plain", header=HEADER):
    return f"{header}Content-Type: text/{kind}; charset=utf-8\n\n{body}\n".encode()


def vector(raw):
    return vectorize(read_message(raw)).tolist()


def tokens(raw, family):
    return {token for name, token in name_features(read_message(raw), vector(raw)) if name == family}


def test_stored_lessons_keep_their_meaning():
    """A failure here means that a family changed, and needs a seed of its own."""
    assert [family_name(number) for number in range(len(Family))] == [
        "word", "pair", "word shape", "shape gram", "subject word", "subject gram", "sender gram", "header shape",
        "header gram", "markup", "link word", "trait",
    ]  # fmt: skip
    entries = vector(mail(f"<p>{PITCH}</p>", "html"))
    assert mmh3.hash("prize", 0, signed=False) & ~FAMILY_MASK in entries
    assert {entry & FAMILY_MASK for entry in entries} == set(Family)
    assert (len(entries), sum(entries)) == (216, 465593911338)


def test_entries_are_named_as_they_were_written():
    raw = mail("Hello 100 Dollars", header="")
    assert tokens(raw, "word") == {"hello", "100", "dollars"}
    assert tokens(raw, "pair") == {"hello 100", "100 dollars"}
    assert tokens(raw, "word shape") == {"Aaaaa", "aaa", "Aaaaaaa"}


def test_chinese_and_japanese_words_are_character_pairs():
    assert tokens(mail("代开发票tel 無料です 好", header=""), "word") == set(
        "代开 开发 发票 tel 無料 料で です 好".split()
    )


def test_traits_say_whether_a_message_agrees_with_its_sender():
    header = HEADER + "Reply-To: someone@freemail.example\nMessage-ID: <1@acme.co.uk>\n"
    assert tokens(mail(PITCH + " https://elsewhere.example/", header=header), "trait") >= {
        "domain acme.co.uk",
        "reply-to has sender's domain: no",
        "message-id has sender's domain: yes",
        "dkim-signature has sender's domain: absent",
        "some links have sender's domain: yes",
        "all links have sender's domain: no",
        "sender's name is in domain: yes",
        "text names sender's domain: yes",
    }


def test_an_attachment_is_a_trait():
    raw = b'Content-Type: application/zip; name="Invoice.PDF.zip"\n\nUEsDBA==\n'
    assert tokens(raw, "trait") == {"attachment application/zip .zip"}


@pytest.mark.parametrize(
    "copy",
    [
        mail(PITCH).replace(b"\n", b"\r\n"),
        mail(PITCH + "\n\n\n"),
        b"Return-Path: <a@b.example>\nReceived: by mx\nX-Spam-Flag: YES\n" + mail(PITCH),
        mail(PITCH).replace(b"Subject: ", b"Subject: ***SPAM*** "),
    ],
)
def test_a_delivered_copy_has_the_same_vector(copy):
    assert vector(copy) == vector(mail(PITCH))


@pytest.mark.parametrize(
    ("name", "encode"), [(b"base64", base64.encodebytes), (b"quoted-printable", quopri.encodestring)]
)
def test_the_transfer_encoding_does_not_change_the_words(name, encode):
    raw = b"Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: %s\n\n%s" % (
        name,
        encode("Жюри won".encode()),
    )
    assert tokens(raw, "word") == tokens(mail("Жюри won", header=""), "word") == {"жюpи", "won"}


@pytest.mark.parametrize(
    "disguised",
    [
        mail("\u200b".join(PITCH)),
        mail(PITCH.translate(str.maketrans("aceop", "асеор"))),
        mail(PITCH.replace("special prize", "5p3c14l pr1z3")),
        mail("\n" * 50_000 + PITCH),
        mail("\u200c\xa0" * 50_000 + PITCH),
        mail(PITCH, header="".join(f"X-Note-{number}: minutes\n" for number in range(5000)) + HEADER),
        mail(PITCH, header="".join(f"X-{chr(97 + n % 26) * (1 + n // 26)}: minutes\n" for n in range(500)) + HEADER),
    ],
    ids=["zero width", "look-alikes", "digits", "blank lines", "fillers", "numbered fields", "unusual fields"],
)
def test_a_disguise_leaves_the_vector_as_it_was(disguised):
    assert vector(disguised) == vector(mail(PITCH))


def test_comments_and_scripts_give_no_tokens():
    padding = "<!-- minutes --><script>agenda</script>"
    assert vector(mail(f"{padding}<p>{PITCH}</p>", "html")) == vector(mail(f"<p>{PITCH}</p>", "html"))


def test_a_plain_twin_gives_no_words():
    parts = "--b\n\nmeeting agenda\n--b\nContent-Type: text/html\n\n<p>cheap watches</p>\n--b--\n"
    assert tokens(f"Content-Type: multipart/alternative; boundary=b\n\n{parts}".encode(), "word") == {
        "cheap",
        "watches",
    }


def test_a_huge_message_gives_a_bounded_vector():
    words = " ".join(f"<i id={number}>word{number}中{chr(0x4E00 + number % 9000)}</i>" for number in range(20_000))
    assert 2000 < len(vector(mail(words, "html"))) < MAX_ENTRIES / 4


def test_a_long_field_name_is_not_repeated_in_full_for_each_word_of_its_value():
    raw = mail("hello", header="x" * 50_000 + ":" + " a" * 100 + "\n")
    assert max(map(len, tokens(raw, "header shape"))) == 102


@given(st.binary(max_size=200) | st.text(max_size=200).map(lambda text: mail(text, "html", f"From: {text}\n")))
def test_any_message_gives_sorted_distinct_entries_that_all_have_names(raw):
    entries = vector(raw)
    assert entries == np.unique(entries).tolist()
    assert len(name_features(read_message(raw), entries)) == len(entries)
