"""Where a mail reader would show text, that text is read."""

import base64
import quopri

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.mail.headers import MAX_HEADER_BYTES
from spamd.mail.message import read_message, read_without_body
from spamd.mail.mime import MAX_DELIMITER_LINES
from spamd.mail.text import MAX_TEXT_BYTES

PITCH = b"buy these pills"
ENCODED = b"Content-Transfer-Encoding: base64\n\n" + base64.encodebytes(PITCH)
MIXED = b"Content-Type: multipart/mixed; boundary=b\n\n"


def nested(depth, inner, boundary=b"b%d"):
    names = [boundary.replace(b"%d", b"%d" % level) for level in range(depth)]
    opening = b"".join(b"Content-Type: multipart/mixed; boundary=%s\n\n--%s\n" % (name, name) for name in names)
    return opening + inner + b"".join(b"\n--%s--\n" % name for name in reversed(names))


STRUCTURES = {
    "no headers": PITCH,
    "no blank line": b"Subject: x\n" + PITCH,
    "first line starts with a space": b" " + PITCH + b"\n\nmore",
    "mbox line first": b"From a@example.net Mon Jan  1 00:00:00 2001\n" + ENCODED,
    "no boundary parameter": b"Content-Type: multipart/mixed\n\n" + PITCH,
    "boundary that never comes": MIXED + PITCH,
    "unclosed boundary": MIXED + b"--b\n" + ENCODED,
    "reused boundary": nested(3, ENCODED, b"same"),
    "part after a reused boundary closes": MIXED + b"--b\n" + nested(1, b"\nx", b"b") + b"--b\n" + ENCODED,
    "inner boundary left open": MIXED + b"--b\nContent-Type: multipart/mixed; boundary=c\n\n--c\n\nx\n--b\n" + ENCODED,
    "boundary with a colon": b'Content-Type: multipart/mixed; boundary="a:b"\n\n--a:b\n--a:b\n' + ENCODED,
    "boundary in pieces": b"Content-Type: multipart/mixed; boundary*0=a; boundary*1=b\n\n--ab\n" + ENCODED,
    "boundary quoted in another parameter": b'Content-Type: multipart/mixed; x="; boundary=no"; boundary=b\n\n--b\n'
    + ENCODED,
    "space after the delimiter": MIXED + b"--b  \n" + ENCODED + b"--b--",
    "1,000 nested parts": nested(1000, ENCODED),
    "10,000 sibling parts": MIXED + b"--b\n\nfiller\n" * 10_000 + b"--b\n" + ENCODED + b"--b--\n",
    "10,000 HTML parts": MIXED + b"--b\nContent-Type: text/html\n\n<p>x\n" * 10_000 + b"--b\n" + ENCODED,
    "more parts than the limit": MIXED + b"--b\n\nx\n" * (MAX_DELIMITER_LINES + 9) + b"--b\n\n" + PITCH,
    "dashed lines up to the limit": MIXED + b"--b\n\n" + b"--\n" * (MAX_DELIMITER_LINES + 9) + b"--b\n\n" + PITCH,
    "enclosed message": b"Content-Type: message/rfc822\n\n" * 500 + ENCODED,
    "enclosed message with an mbox line": b"Content-Type: message/rfc822\n\nFrom a@b today\n" + ENCODED,
    "a stray line above the header": b"exported today\nFrom: a@b\nTo: c@d\n" + ENCODED,
    "the stray line itself": PITCH + b"\nFrom: a@b\nTo: c@d\nSubject: x\n\n",
    "a field that starts with dashes": b"--x: y\n" + ENCODED,
    "the same in a part": MIXED + b"--b\n--x: y\n" + ENCODED,
    "folded boundary": b'Content-Type: multipart/mixed; boundary="a\n b"\n\n--a b\n' + ENCODED,
    "comment after the boundary": b"Content-Type: multipart/mixed; boundary=b(c)\n\n--b\n" + ENCODED,
    "brackets in the boundary": b"Content-Type: multipart/mixed; boundary=b(c)\n\n--b(c)\n" + ENCODED,
    "comments": b"Content-Type: (a) multipart/mixed ( boundary=no ); boundary=b\n\n--b\n"
    + ENCODED.replace(b":", b": (x)"),
    "megabytes of near delimiters": MIXED + b"--b\n\n" + b"--bx\n" * 10**6 + b"--b\n" + ENCODED,
    "an inner multipart that never closes": MIXED
    + b"--b\nContent-Type: multipart/mixed; boundary=inner\n\n--inner\n\nx\n--b\n"
    + ENCODED,
    "a huge style sheet after many words": b"Content-Type: text/html\n\n"
    + b"word " * 1000
    + (b"<style>" + b"p{}\n" * (MAX_TEXT_BYTES // 2) + b"</style>")
    + PITCH
    + b"<p>word " * (MAX_TEXT_BYTES // 4),
    "digest": b"Content-Type: multipart/digest; boundary=b\n\n--b\n\n" + ENCODED + b"--b--\n",
    "two Content-Types": b"Content-Type: text/plain\nContent-Type: image/png\n\n" + PITCH,
    "broken Content-Type": b"Content-Type: text\n\n" + PITCH,
    "100,000 semicolons": b"Content-Type: multipart/mixed" + b";" * 100_000 + b" boundary=b\n\n--b\n" + ENCODED,
    "NUL bytes": b"Subject: a\0b\n\n\0\0 " + PITCH,
    "thousands of headers": b"X-Filler: x\n" * 9000 + ENCODED,
    "headers past the limit": b"X-Filler: x\n" * (MAX_HEADER_BYTES // 6) + ENCODED,
    "blank lines past the limit": b"Subject: x\n\n" + b"\n" * 3 * MAX_TEXT_BYTES + PITCH,
    "blank lines on both sides": b"Subject: x\n\n" + (b"\n" * 2 * MAX_TEXT_BYTES).join([b"", PITCH, b""]),
    "comments on both sides": b"Content-Type: text/html\n\n"
    + (b"<!--" + b"ham >\n" * MAX_TEXT_BYTES + b"-->").join([b"", PITCH, b""])[:-3_000_000],
    "a huge part before it": MIXED + b"--b\n\n" + b"x " * MAX_TEXT_BYTES + b"\n--b\n" + ENCODED + b"--b\n\nend",
    "after an attachment": MIXED + b"--b\nContent-Type: image/png\n\n" + b"QUJD\n" * 10**6 + b"--b\n" + ENCODED,
    "padding inside base64": b"Content-Transfer-Encoding: base64\n\nYnV5IA==dGhlc2U=IHBpbGxz",
    "junk after base64": ENCODED + b"\n___ a list's footer ___\n",
    "base64 cut short": b"Content-Transfer-Encoding: BASE64\n\nYnV5IHRoZXNlIHBpbGxzI",
    "broken quoted-printable": b"Content-Transfer-Encoding: quoted-printable\n\n=ZZ buy th= \nese=20pi=\nlls =",
}


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("name", STRUCTURES)
def test_the_pitch_is_found_in_any_structure(name, newline):
    assert PITCH.decode() in read_message(STRUCTURES[name].replace(b"\n", newline)).text


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("windows-874", "cp874", "สวัสดีครับ ทุกคน"),
        ("unknown-8bit", "cp1251", "Купите наши таблетки сегодня со скидкой"),
        ("ks_c_5601-1987", "cp949", "안녕하세요 똠방각하"),
        ("gb2312", "gbk", "朱镕基 发票优惠"),
        ("ISO-2022-JP", "iso2022_jp", "こんにちは世界"),
        ("iso-2022-kr", "iso2022_kr", "안녕하세요"),
        ("utf-7", "utf-7", "buy pills, café"),
        ("x-invented", "utf-8", "Grüße aus Köln"),
        ("us-ascii", "utf-8", "Grüße aus Köln"),
        ("", "gbk", "本公司有发票可以优惠代开，欢迎来电咨询"),
        ("", "cp874", "สวัสดีครับ ทุกคน วันนี้อากาศดี"),
        ("", "iso2022_jp", "こんにちは世界"),
    ],
)
def test_charsets_are_read_as_mail_readers_do(label, codec, text):
    header = f'Content-Type: text/plain; charset="{label}"\n\n' if label else "Subject: x\n\n"
    assert read_message(header.encode() + text.encode(codec)).text == text


def test_one_bad_byte_costs_one_character():
    assert (
        read_message(b"Content-Type: text/plain; charset=utf-8\n\nK\xc3\xb6ln \xff Z\xc3\xbcrich").text
        == "Köln � Zürich"
    )


@pytest.mark.parametrize(
    ("header", "subject"),
    [
        ("Subject: Grüße".encode(), "Grüße"),
        (b"Subject: =?utf-8?q?Gr=C3?=\n =?UTF-8?Q?=BC=C3=9Fe_aus?= Bonn", "Grüße aus Bonn"),
        (b"Subject: =?utf-8?b?R3LD?= =?utf-8?b?vMOfZQ==?=", "Grüße"),
        (b"Subject: =?iso-8859-1*de?q?=FC?= =?utf-8?q?=C3=BC?=", "üü"),
        (b"Subject: one\nsubject: two", "one two"),
        (b"Subject: ***SPAM*** [SPAM] offer", "offer"),
        (b"Subject: spam is on the menu", "spam is on the menu"),
    ],
)
def test_subjects_are_decoded(header, subject):
    assert read_message(header + b"\n\nbody").subject == subject


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    ("name", "encode"), [("8bit", bytes), ("quoted-printable", quopri.encodestring), ("base64", base64.encodebytes)]
)
def test_the_transfer_encoding_does_not_change_the_text(name, encode, newline):
    text = "Grüße = viele Wörter " * 9 + "Ende\nzweite Zeile"
    header = f"Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: {name}\n\n".encode()
    assert read_message((header + encode(text.encode())).replace(b"\n", newline)).text == text


def test_what_readers_do_not_show_is_not_text():
    raw = (
        b"Content-Type: multipart/alternative; boundary=b\n\npreamble\n--b\n\ntwin\n"
        b"--b\nContent-Type: text/html\n\n<p>shown</p>\n--b--\nepilogue\n--b\n\nafter the end"
    )
    assert read_message(raw).text.split() == ["shown"]


ORIGINAL = b"From: a@example.net\r\nSubject: offer\r\nMessage-ID: <1@example.net>\r\n\r\nfirst line\r\nsecond\r\n"


@pytest.mark.parametrize(
    "copy",
    [
        b"Return-Path: <a@b>\r\nDelivered-To: c@d\r\nReceived: by x;\r\n\tnow\r\nX-Spam-Flag: YES\r\n" + ORIGINAL,
        b"X-Rspamd-Queue-Id: 1\r\nStatus: RO\r\n" + ORIGINAL.replace(b"Subject:", b"Subject: ***SPAM***"),
        ORIGINAL.replace(b"\r\n", b"\n") + b"\n",
        b"From a@b Mon Jan  1 00:00:00 2001\n" + ORIGINAL,
    ],
)
def test_a_delivered_copy_is_the_same_message(copy):
    original, delivered = read_message(ORIGINAL), read_message(copy)
    assert (delivered.key(), delivered.subject, delivered.text) == (original.key(), "offer", "first line\nsecond")


def test_a_stray_first_line_gives_the_same_message_after_a_server_has_made_it_all_body():
    sent, delivered = (read_message(top + b"exported today\r\n" + ORIGINAL) for top in (b"", b"Received: by x\r\n\r\n"))
    assert (sent.key(), sent.fields, sent.text) == (delivered.key(), delivered.fields, delivered.text)
    assert (delivered.subject, delivered.all_fields) == ("offer", [(b"received", b"by x")])


def test_the_key_never_changes_since_stored_lessons_hold_it():
    assert read_message(ORIGINAL).key().hex() == "9853429255f6f0ec598f96247a2afe8c"


def test_a_large_message_keeps_its_key_when_line_ends_change():
    raw = ORIGINAL + b"".join(b"line number %d\r\n" % number for number in range(200_000))
    assert read_message(raw).key() == read_message(raw.replace(b"\r", b"")).key() != read_message(raw + b"x").key()


@pytest.mark.parametrize("header", [b"Message-ID: <1@example.net>\n", b"Subject: no id\n", b"Message-ID: <1>\n" * 2])
def test_a_reused_or_missing_message_id_does_not_make_two_messages_one(header):
    assert read_message(header + b"\none").key() != read_message(header + b"\ntwo").key()


PIECES = [
    MIXED,
    ENCODED,
    b"--b",
    b"--b--",
    b"\n",
    b"\r\n",
    b"\r",
    b" ",
    b"=?",
    b"?b?",
    b"?=",
    b"<",
    b'"',
    b"\xff",
    b"=",
]
PIECES += [b"Content-Type: message/rfc822\n", b"Content-Type: text/html; charset=utf-16\n", b"Subject: "]


@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=8), max_size=40).map(b"".join))
def test_any_bytes_can_be_read_into_parts_that_lie_in_order(raw):
    edges = [edge for part in read_message(raw).parts for edge in (part.start, part.end)]
    assert edges == sorted(edges)
    assert all(0 <= edge <= len(raw) for edge in edges)


@pytest.mark.parametrize(
    "bulk",
    [
        b'<img src="data:image/png;base64,' + b"AAAA" * 200_000 + b'">',
        b"<style>" + b"p { top: 0 } " * 60_000 + b"</style>",
        b"&zwnj;&nbsp;" * 70_000,
    ],
    ids=["pictures", "styles", "blanks"],
)
def test_words_between_the_bulky_ends_of_a_huge_page_are_read(bulk):
    page = b"greeting " * 600 + bulk + b"<p>pitch</p>" + bulk
    assert "pitch" in read_message(b"Content-Type: text/html\n\n" + page).text


@pytest.mark.parametrize("extension", [b"p7m", b"eml", b"htm", b"ics"])
def test_a_file_name_does_not_hide_a_plain_body(extension):
    raw = b"Content-Type: text/plain; name=a.%s\n\nURL: <!--\nNote: %s" % (extension, PITCH)
    assert PITCH.decode() in read_message(raw).text


def test_a_parameter_does_not_hide_an_invitations_description():
    raw = b"Content-Type: text/calendar\n\nSUMMARY:Call\nDESCRIPTION;X-A=base64:" + PITCH
    assert PITCH.decode() in read_message(raw).text


@pytest.mark.parametrize("above", [b"", b"exported today\n"])
def test_a_message_read_without_its_body_has_the_same_fields_and_no_text_of_it(above):
    raw = above + b"Received: by a\nFrom: a@b\nTo: c@d\n\n" + PITCH
    whole, light = read_message(raw), read_without_body(raw)
    assert (light.all_fields, light.fields, light.first_values) == (whole.all_fields, whole.fields, whole.first_values)
    assert light.first_values[b"from"] == b"a@b" and PITCH.decode() not in light.text
