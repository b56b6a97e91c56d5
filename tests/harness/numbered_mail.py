"""Any number of distinct messages, each made anew from its number, and the DNS records that prove them all.

They come through the site's gateway, whose Received field names the client. Most are signed, and from senders who
write often. Every eighth has a domain, a client and a word that no other has, so that every cache must turn over.
"""

import base64
import quopri
import random
import re
from functools import cache
from ipaddress import IPv4Address

from spamd.demo.samples import HAM_KINDS, SPAM_KINDS
from tests.harness.signing import key_pair, quickly_signed

_KINDS = (*SPAM_KINDS, *HAM_KINDS)
_REGULAR_SENDERS = 500
_FIRST_CLIENT, _CLIENTS = IPv4Address("198.18.0.0"), 1 << 17
_PLAIN = b"Content-Type: text/plain; charset=utf-8\r\n\r\n"


def is_spam(number):
    return number % len(_KINDS) < len(SPAM_KINDS)


def sender(number):
    """Signed mail comes through one service, so that only its signature can prove it."""
    return _author(number) if _is_stranger(number) else b"bounces@sender.example"


def numbered(number):
    host = _sender_number(number) % _CLIENTS
    top = (
        f"X-Number: {number}\r\nReceived: from out{host}.provider.example (unknown [{_FIRST_CLIENT + host}])\r\n"
        f"\tby gateway.example.org with ESMTP id G{number}\r\nMessage-ID: <{number}@{_domain(number)}>\r\n"
    ).encode()
    if _is_stranger(number):
        return top + _unsigned(number % _REGULAR_SENDERS).replace(b"SENDER", _author(number)) + b"ref%x\r\n" % number
    return top + _signed(number % _REGULAR_SENDERS)


class Zones:
    """For NameServer's zones."""

    def __init__(self):
        self._key = key_pair("rsa")[1]  # now, or threads might each make their own

    def __contains__(self, name):
        return bool(self[name])

    def __getitem__(self, name):
        if name.endswith(".in-addr.arpa"):
            host = int(IPv4Address(".".join(name.split(".")[3::-1]))) - int(_FIRST_CLIENT)
            return {"PTR": [f"out{host}.provider.example"]}
        if name.startswith("out"):
            return {"A": [str(_FIRST_CLIENT + int(name.partition(".")[0][3:]))]}
        texts = {
            "_spf": f"v=spf1 ip4:192.0.2.0/24 ip4:{_FIRST_CLIENT}/15 ~all",
            "_dmarc": "v=DMARC1; p=reject",
            "rsa": self._key,
            "sender": "v=spf1 include:_spf.provider.example -all",
        }
        text = texts.get(name.partition(".")[0].rstrip("0123456789"))
        return {"TXT": [text]} if text else {}


def _is_stranger(number):
    return number % 8 == 7


def _sender_number(number):
    return _REGULAR_SENDERS + number if _is_stranger(number) else number % _REGULAR_SENDERS


def _domain(number):
    return f"sender{_sender_number(number)}.example"


def _author(number):
    return f"news@{_domain(number)}".encode()


@cache
def _signed(number):
    return quickly_signed(_unsigned(number).replace(b"SENDER", _author(number)), _domain(number))


@cache
def _unsigned(number):
    """Plain text with lines that start with a dot. Some have HTML too, and one a file that takes many reads."""
    header, _, text = _KINDS[number % len(_KINDS)].message(number).partition(_PLAIN)
    header = re.sub(rb"<.*>", b"<SENDER>", re.sub(rb"Message-ID: .*\n", b"", header), count=1)
    text += ".\r\n..\r\nGrüße \r\n".encode()
    if number % 7:
        return header + _PLAIN + text
    html = b'<style>.note{display:none}</style><p class="note">Preview</p><p style="color:#333">%s&nbsp;</p>' % text
    html += b'<a href="https://shop.example/%d"><img src="https://shop.example/logo.png">Visit us</a>' % number
    parts = [
        _PLAIN + text,
        b"Content-Type: text/html; charset=utf-8\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n"
        + quopri.encodestring(html),
    ]
    if not number:
        file = base64.encodebytes(random.Random(0).randbytes(300_000)).replace(b"\n", b"\r\n")
        parts.append(b"Content-Type: application/pdf\r\nContent-Transfer-Encoding: base64\r\n\r\n" + file)
    body = b"".join(b"--part\r\n%s\r\n" % part for part in parts)
    return header + b"Content-Type: multipart/mixed; boundary=part\r\n\r\n" + body + b"--part--\r\n"
