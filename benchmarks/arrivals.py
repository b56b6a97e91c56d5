"""Corpus mail with an envelope, signed if asked, and clients that hand it over as Postfix does: one to a connection."""

import random
import re
import socket
import struct
from dataclasses import dataclass
from ipaddress import IPv4Address
from itertools import count

from spamd.protocols.wire import stuff
from tests.harness.dialogue import Dialogue
from tests.harness.milter_dialogue import EVERY_ACTION, EVERY_STEP, packet
from tests.harness.signing import key_pair, quickly_signed

# The rest of the mail comes from regular senders, of whom the n-th writes 1/n as often as the first.
SHARE_OF_NEW_SENDERS = 1 / 3
REGULAR_SENDERS = 300
PROVIDERS = 16
CLIENTS = "198.18.0.0/15"

_FIELD = rb"(?im)^%s:(.*\n(?:[ \t].*\n)*)"
_queue_ids = count(0x4A00000)


@dataclass(frozen=True)
class Arrival:
    raw: bytes
    client: str = "198.18.0.1"
    client_name: str = "out.sender.example"
    sender: str = "news@sender.example"
    recipient: str = "reader@example.org"


class Senders:
    """Gives each message a sender, and gathers the zones that prove them. Each domain has records of its own."""

    def __init__(self, share_of_new=SHARE_OF_NEW_SENDERS):
        self.zones, self._share_of_new = {}, share_of_new
        self._chance, self._new = random.Random(0), count(REGULAR_SENDERS)
        self._weights = [1 / rank for rank in range(1, REGULAR_SENDERS + 1)]
        for provider in range(PROVIDERS):
            name = f"_spf.provider{provider}.example"
            others = " ".join(f"ip4:203.0.113.{8 * place}/29" for place in range(provider, provider + 10))
            self._publish(name, f"v=spf1 include:a.{name} include:b.{name} ~all")
            self._publish(f"a.{name}", f"v=spf1 {others} ip6:2001:db8:{provider}::/48 ~all")
            self._publish(f"b.{name}", f"v=spf1 {others} ip4:{_client(provider, 0)}/19 ~all")

    def plain(self, raw):
        return self._arrival(raw, self._pick())

    def regulars(self):
        """Notes from every regular sender, enough that each worker most likely gets one."""
        note = b"To: reader@example.org\r\nSubject: Hello\r\n\r\nHello again.\r\n"
        return [self.signed(note, number) for number in range(REGULAR_SENDERS)] * 3

    def signed(self, raw, number=None):
        """Its author moves to the sender's domain, and its old signatures go, since their keys are not to be had."""
        number = self._pick() if number is None else number
        domain = _domain(number)
        provider = f"_spf.provider{number % PROVIDERS}.example"
        self._publish(domain, f"v=spf1 ip4:192.0.{2 + number // 256}.{number % 256} include:{provider} -all")
        self.zones[domain]["TXT"].append(f"site-verification={number:043}")
        self._publish(f"_dmarc.{domain}", f"v=DMARC1; p=reject; rua=mailto:reports@{domain}")
        self._publish(f"rsa._domainkey.{domain}", f"{key_pair('rsa')[1]}; n={number}")
        header, _, body = raw.partition(b"\r\n\r\n")
        fields = re.finditer(_FIELD % b"(?!from:|dkim-signature:)[!-9;-~]+", header + b"\r\n")
        header = b"".join(field[0] for field in fields)
        author = f"From: Sender {number} <news@{domain}>\r\n".encode()
        return self._arrival(quickly_signed(header + author + b"\r\n" + body, domain), number)

    def _pick(self):
        if self._chance.random() < self._share_of_new:
            return next(self._new)
        return self._chance.choices(range(REGULAR_SENDERS), self._weights)[0]

    def _arrival(self, raw, number):
        provider, host = number % PROVIDERS, (number + self._chance.randrange(8)) % 8000 + 1
        name, client = f"out{host}.provider{provider}.example", _client(provider, host)
        self.zones |= {name: {"A": [str(client)]}, client.reverse_pointer: {"PTR": [name]}}
        return Arrival(raw, str(client), name, f"news@{_domain(number)}")

    def _publish(self, name, text):
        self.zones[name] = {"TXT": [text]}


def _domain(number):
    return f"sender{number}.example"


def _client(provider, host):
    return IPv4Address(CLIENTS.partition("/")[0]) + (provider << 13) + host


def by_smtp(port, mail, before_end=lambda: None):
    """As from the queue."""
    with Dialogue(port) as client:
        client.socket.sendall(
            f"XFORWARD NAME={mail.client_name} ADDR={mail.client} PORT=40000\r\n"
            f"XFORWARD PROTO=ESMTP HELO={mail.client_name} IDENT={next(_queue_ids):X} SOURCE=REMOTE\r\n"
            f"MAIL FROM:<{mail.sender}> SIZE={len(mail.raw)}\r\n"
            f"RCPT TO:<{mail.recipient}> ORCPT=rfc822;{mail.recipient}\r\nDATA\r\n".encode()
        )
        assert [client.reply()[:3] for _ in range(5)] == ["250", "250", "250", "250", "354"]
        before_end()
        reply = client.say(stuff(mail.raw) + b".\r\nQUIT")
        assert reply.startswith("250"), reply
        client.reply()


# For each event: the flags by which a milter declines it or its reply, and the number of its list of macros.
_EVENTS = {
    b"C": (0x1, 0x1000, 0),
    b"H": (0x2, 0x2000, 1),
    b"M": (0x4, 0x4000, 2),
    b"R": (0x8, 0x8000, 3),
    b"T": (0x200, 0x10000, 4),
    b"L": (0x20, 0x80, 6),
    b"N": (0x40, 0x40000, 6),
    b"B": (0x10, 0x80000, 5),
    b"E": (0, 0, 5),
}
_USUAL_MACROS = {0: b"j {daemon_name} v", 1: b"", 2: b"{mail_addr}", 3: b"{rcpt_addr}", 4: b"i", 5: b"i", 6: b"i"}
_LEADING_SPACE = 0x100000


def by_milter(port, mail, before_end=lambda: None):
    """Keeps to whatever the milter negotiates. Returns its edits and its verdict."""
    with socket.create_connection(("127.0.0.1", port), 60) as line, line.makefile("rb") as reader:

        def reply():
            return reader.read(int.from_bytes(reader.read(4)))

        line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        line.sendall(packet(b"O", data=struct.pack("!III", 6, EVERY_ACTION, EVERY_STEP)))
        options, unsent = reply(), []
        flags, macros = int.from_bytes(options[9:13]), _macros(options[13:], mail)
        for letter, data in _events(mail, bool(flags & _LEADING_SPACE)):
            declined, unanswered, stage = _EVENTS[letter]
            if letter == b"E":
                before_end()
            if not (letter == b"N" and flags & declined):
                unsent.append(packet(b"D", data=letter + macros[stage]))
            if not flags & declined:
                unsent.append(packet(letter, data=data))
                if not flags & unanswered:
                    line.sendall(b"".join(unsent))
                    unsent, replies = [], [reply()]
                    assert letter == b"E" or replies == [b"c"], replies
            if letter == b"T" and unsent:  # smtpd hands the connection to cleanup
                line.sendall(b"".join(unsent))
                unsent = []
        while replies[-1] and replies[-1][:1] not in b"acdrty":
            replies.append(reply())
        assert replies[-1][:1] not in (b"", b"t") and not replies[-1].startswith(b"y4"), replies
        line.sendall(packet(b"A") * 2 + packet(b"Q"))
        return b"".join(replies)


def _macros(asked, mail):
    names = _USUAL_MACROS | {stage[0]: names for stage, names in re.findall(rb"(?s)\0\0\0(.)([^\0]*)\0", asked)}
    values = {
        b"i": f"{next(_queue_ids):X}",
        b"j": "mx.example.org",
        b"v": "Postfix 3.7",
        b"{daemon_name}": "mx.example.org",
        b"{mail_addr}": mail.sender,
        b"{rcpt_addr}": mail.recipient,
        b"{client_addr}": mail.client,
        b"{client_name}": mail.client_name,
    }
    return {
        stage: b"".join(b"%s\0%s\0" % (name, values[name].encode()) for name in each.split() if name in values)
        for stage, each in names.items()
    }


def _events(mail, with_leading_space):
    yield b"C", f"{mail.client_name}\x004\x01\x01{mail.client}\0".encode()
    yield b"H", f"{mail.client_name}\0".encode()
    yield b"M", f"<{mail.sender}>\0".encode()
    yield b"R", f"<{mail.recipient}>\0".encode()
    yield b"T", b""
    header, _, body = mail.raw.partition(b"\r\n\r\n")
    for name, value in re.findall(_FIELD % rb"([^:\s]+)", header.replace(b"\r\n", b"\n").replace(b"\0", b"") + b"\n"):
        yield b"L", b"%s\0%s\0" % (name, (value if with_leading_space else value.removeprefix(b" "))[:-1])
    yield b"N", b""
    for start in range(0, len(body), 65535):
        yield b"B", body[start : start + 65535]
    yield b"E", b""
