"""Ways to dress up a spam so that a reader sees the same pitch and a filter sees something else."""

import base64
import re
from html import escape

from spamd.mail.message import read_message

_MIME_FIELDS = (b"content-type", b"content-transfer-encoding", b"subject")
_MARKUP_OR_LINK = re.compile(r"(?is)(<style.*?</style>|<[^>]*>|&#?\w+;|\S*://\S*|\S+@\S+)")
_CYRILLIC = str.maketrans("aceopxyABCEHKMOPTX", "асеорхуАВСЕНКМОРТХ")
_DIGITS = str.maketrans("oiea", "0134")

_HIDING_PLACES = {
    "display:none": '<div style="display:none">{}</div>',
    "visibility:hidden": '<span style="visibility:hidden">{}</span>',
    "comment": "<!-- {} -->",
    "tiny text": '<p style="font-size:1px">{}</p>',
    "white text": '<font color="#ffffff">{}</font>',
    "off screen": '<div style="position:absolute;left:-9999px">{}</div>',
    "no height": '<div style="max-height:0;overflow:hidden">{}</div>',
    "class": '<style>.legal {{ display: none }}</style><div class="legal">{}</div>',
}


class Pitch:
    """A spam taken apart: its header, and its body as HTML if it had any and else as text."""

    def __init__(self, raw):
        message = read_message(raw)
        self.header = b"".join(b"%s: %s\n" % field for field in message.fields if field[0] not in _MIME_FIELDS)
        self.subject, self.is_html, self.body = message.subject, bool(message.html), message.html or message.text
        self.text, self.page = message.text, message.html or escape(message.text)

    def sent_with(self, entity, subject=None, header=b""):
        encoded = base64.b64encode((subject or self.subject).encode(errors="replace"))
        return header + self.header + b"Subject: =?utf-8?B?%s?=\n" % encoded + entity

    def respelt(self, change):
        pieces = _MARKUP_OR_LINK.split(self.body)
        pieces[::2] = map(change, pieces[::2])
        return self.sent_with(part("".join(pieces), self.is_html), change(self.subject))


def part(text, is_html):
    kind = b"html" if is_html else b"plain"
    return b"Content-Type: text/%s; charset=utf-8\n\n%s\n" % (kind, text.encode(errors="replace"))


def multipart(kind, *parts):
    return b'Content-Type: multipart/%s; boundary="=_0"\n\n--=_0\n%s--=_0--\n' % (kind, b"--=_0\n".join(parts))


def _hidden_in(place):
    def pad(pitch, ham):
        padding = place.format(escape(ham).replace("--", " "))
        return pitch.sent_with(part(padding + pitch.page, is_html=True))

    return pad


def _ham_as_plain_alternative(pitch, ham):
    return pitch.sent_with(multipart(b"alternative", part(ham, is_html=False), part(pitch.page, is_html=True)))


def _with_zero_width(text):
    return re.sub(r"(?<=\w)(?=\w)", "\u200b", text)


def _blank_lines(pitch, _):
    return pitch.sent_with(part(("<br>\n" if pitch.is_html else "\n") * 5000 + pitch.body, pitch.is_html))


def _stuffed_header(pitch, _):
    stuffing = b"".join(b"X-Note-%d: meeting notes %d\n" % (number, number) for number in range(5000))
    return pitch.sent_with(part(pitch.body, pitch.is_html), header=stuffing)


# Each takes a Pitch and the text of some ham, and returns a message.
DISGUISES = {
    "only sent again as UTF-8": lambda pitch, _: pitch.respelt(str),
    **{f"ham hidden by {name}": _hidden_in(place) for name, place in _HIDING_PLACES.items()},
    "ham as the text/plain alternative": _ham_as_plain_alternative,
    "zero-width spaces": lambda pitch, _: pitch.respelt(_with_zero_width),
    "look-alike letters": lambda pitch, _: pitch.respelt(lambda text: text.translate(_CYRILLIC)),
    "digits for letters": lambda pitch, _: pitch.respelt(lambda text: text.translate(_DIGITS)),
    "5,000 blank lines first": _blank_lines,
    "5,000 header fields first": _stuffed_header,
}
