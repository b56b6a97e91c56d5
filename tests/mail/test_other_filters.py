import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.mail.headers import read_header
from spamd.mail.identity import untagged
from spamd.mail.message import read_message
from spamd.mail.original import former_keys, unwrapped
from spamd.mail.other_filters import flagged_by_filter
from tests.harness.vectors import vectorize
from tests.harness.wrappers import ORIGINAL, wrapped

VERDICTS = """X-Spam-Flag: YES
X-Spam-Status: Yes, score=7.1
X-Spam: Yes
X-Rspamd-Action: add header
X-Spamd-Result: default: True [16.2 / 15.00]
X-Bogosity: Spam, tests=bogofilter
X-DSPAM-Result: Spam
X-Campus-MailScanner-SpamCheck: spam, SpamAssassin (score=8)
X-Barracuda-Spam-Status: Yes, SCORE=6.1
X-Proofpoint-Spam-Details: rule=inbound_spam policy=inbound score=98
X-MS-Exchange-Organization-SCL: 6
X-Forefront-Antispam-Report: CIP:192.0.2.1;LANG:en;SCL:5;SFV:SPM;
X-PMX-Spam: Gauge=XXXXXXXXII, Probability=82%
X-KLMS-AntiSpam-Status: spam
X-VR-SPAMSTATE: SPAM
X-Virus-Status: Infected
X-Yandex-Spam: 4
X-LASED-Spam: Spam""".splitlines()
OTHER_FIELDS = """X-Spam-Flag: NO
X-Spam-Status: No, score=0.1 tests=YES_RULE
X-KLMS-AntiSpam-Status: not_detected
X-Yandex-Spam: 1
X-Spam-Shadow: No, score=1.0
X-Rspamd-Action: no action
X-Campus-MailScanner-SpamCheck: not spam
X-Campus-MailScanner: Found to be clean
X-Proofpoint-Spam-Details: rule=notspam policy=default score=0
X-MS-Exchange-Organization-SCL: -1
X-Forefront-Antispam-Report-Untrusted: SCL:9
X-Microsoft-Antispam: BCL:0;
X-Virus-Scanned: amavis at example.org
X-ASG-Debug-ID: 17-0a
X-IronPort-AV: E=Sophos
X-Mimecast-Spam-Score: 1
X-Sophos-Email-ID: 5e
X-TM-AS-Result: No--3.1
ARC-Seal: i=1; cv=none""".splitlines()
TAGS = """***SPAM***|*** SPAM ***|*****SPAM(7.1)*****|[SPAM]|{Spam?}|[spam: 12.30/5.00]|[SPAM score=9]|[Spam 87%]|(SPAM)
|[Possible Spam]|[SUSPECTED SPAM]|*** Spamverdacht ***|[BULK]|***UNCHECKED***|{Disarmed}|[EXTERNAL]|[ External ]|[EXT]:
|[Spam][95%]|[!! SPAM]|[?? Probable Spam]|[!!Mass Mail]|[Norton AntiSpam]|*** GMX Spamverdacht ***|[POSIBLE SPAM]
|[Indésirable]|[迷惑メール]|[垃圾邮件]|[SPAM:####]|[Spam: high]|[SPAM - Low]|[Spam-Mail]
|[EXTERN]|[External Email]|EXTERNAL:|SPAM:|[EXTERNAL] [SPAM]|=?utf-8?q?=5BSPAM=5D_?=""".replace("\n", "").split("|")


def lesson(raw):
    message = read_message(unwrapped(raw))
    return message.key(), vectorize(message).tobytes()


@pytest.mark.parametrize("field", VERDICTS + OTHER_FIELDS)
def test_a_filters_field_gives_its_verdict_and_no_tokens(field):
    raw = f"{field}\n".encode() + ORIGINAL
    assert flagged_by_filter(read_header(raw)[0]) == (field in VERDICTS)
    assert lesson(raw) == lesson(ORIGINAL)


@pytest.mark.parametrize("subject", [*(f"{tag} Your parcel" for tag in TAGS), "Your parcel [EXTERNAL]"])
def test_a_tagged_copy_is_the_same_lesson(subject):
    assert lesson(ORIGINAL.replace(b"Your parcel", subject.encode())) == lesson(ORIGINAL)


@pytest.mark.parametrize(
    "subject",
    ["[list] hello", "[spam: cheap watches] now", "*** SPAM free pills ***", "Spam: a history", "[Extra] x", "a [b]"],
)
def test_a_forged_tag_hides_no_words(subject):
    assert untagged(subject) == subject


@given(st.lists(st.sampled_from([*"[ ] * { } ( ) spam EXT : 1.5 watches".split(), " "]), max_size=12))
def test_only_a_tags_own_words_are_ever_cut(pieces):
    assert untagged("".join(pieces)).count("watches") == pieces.count("watches")


@pytest.mark.parametrize(
    "raw",
    [
        wrapped(ORIGINAL),
        wrapped(ORIGINAL).replace(b"\n", b"\r\n"),
        wrapped(wrapped(ORIGINAL), b"outer"),
        wrapped(ORIGINAL).replace(b"message/rfc822", b"text/plain"),
        wrapped(base64.encodebytes(ORIGINAL)).replace(b"8bit", b"base64"),
    ],
    ids=["plain", "crlf", "twice", "report_safe 2", "base64"],
)
def test_a_wrapped_copy_is_the_same_lesson(raw):
    assert lesson(raw) == lesson(ORIGINAL)


def test_a_wrapper_without_a_verdict_or_a_flagged_forward_is_learnt_whole():
    forged = wrapped(ORIGINAL).replace(b"X-Spam-Flag: YES", b"X-Spam: Yes\nX-Spam-Status: No")
    forward = wrapped(ORIGINAL).replace(b"; x-spam-type=original", b"")
    assert (unwrapped(forged), unwrapped(forward)) == (forged, forward)


def test_scoring_reads_the_wrapper_too():
    text = read_message(wrapped(ORIGINAL)).text
    assert "looks like junk" in text
    assert "customs fee" in text


def test_the_first_releases_key_is_still_known():
    tagged = read_message(ORIGINAL.replace(b"Your parcel", b"[SPAM] [EXTERNAL] Your parcel"))
    assert former_keys(tagged, tagged.key())[0].hex() == "2c04cb8b27cb041d751a338f0e391210"
    assert tagged.key().hex() == "799bf9c80d5656b0f95ee8dd6fac7099"
