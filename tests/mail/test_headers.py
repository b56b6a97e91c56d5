import pytest

from spamd.mail.headers import MAX_HEADER_BYTES, splice


def spliced(raw, **options):
    return b"".join(splice(raw, ["X-Spam-New: 1"], **options)).removeprefix(b"X-Spam-New: 1\r\n")


@pytest.mark.parametrize(
    "forged", [b"X-Spam-Flag: NO\r\n", b"x-sPAM-flag : NO\r\n", b"X-Spam-Status: No,\r\n\tscore=0\r\n more\r\n"]
)
def test_forged_verdicts_are_dropped_from_the_header_and_nowhere_else(forged):
    kept, body = b"--x: y\r\nSubject: x\r\nX-Spammer: stays\r\n", b"\r\n" + forged
    assert spliced(forged + kept + forged + body) == kept + body
    assert spliced(forged + kept + body, keep_verdicts=True) == forged + kept + body


def test_padding_does_not_protect_a_forged_verdict():
    padding = b"X-Filler: x\r\n" * (MAX_HEADER_BYTES // 12)
    assert spliced(padding + b"X-Spam-Flag: NO\r\n\r\nbody") == padding + b"\r\nbody"


def test_a_first_line_that_starts_with_a_space_does_not_join_the_added_header():
    assert spliced(b" Yes\r\n") == b"\r\n Yes\r\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"To: a\r\nsubject:  hi\r\n\r\nSubject: no", b"To: a\r\nsubject:  [S] hi\r\n\r\nSubject: no"),
        (b"Subject: [S] hi\r\n\r\n", b"Subject: [S] hi\r\n\r\n"),
        (b"To: a\r\n\r\n", b"Subject: [S]\r\nTo: a\r\n\r\n"),
    ],
)
def test_the_subject_is_tagged_once(before, after):
    assert spliced(before, subject_tag="[S]") == after
