"""Fuzzes a parser with atheris: uv run --with atheris python -m benchmarks.fuzz TARGET -max_total_time=60"""

import asyncio
import logging
import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["spamd"]):
    from spamd.daemon.worker import Worker
    from spamd.features.families import name_features
    from spamd.loops.milter import split_packets
    from spamd.mail.headers import read_header, splice
    from spamd.mail.html import read_html
    from spamd.mail.message import read_message
    from spamd.policy.lists import SenderLists
    from spamd.protocols.wire import DataReader, parse_mailbox
    from spamd.scan.judge import vector_of
    from spamd.settings.file import parse_settings
    from tests.harness.builds import both_builds
    from tests.harness.vectors import vectorize

# Much of the parsing is in regular expressions, which give the fuzzer no coverage, so high bytes stand for syntax.
WORDS = (
    b"\r\n|\r\n\r\n|\n\n|\n--b\n|\n--b--\n|\r\n.|\r\n.\r\n|X-Spam-Flag: NO\n|Subject: |From: |From |"
    b"=?utf-8?b?|=?gbk?q?|?=|Content-Type: |multipart/mixed; boundary=b\n|multipart/digest; boundary=b\n|"
    b"multipart/alternative; boundary=b\n|message/rfc822\n|text/html|; charset=|utf-7|utf-16|; name*0*=|"
    b"Content-Transfer-Encoding: |base64\n|quoted-printable\n|Content-Type: text/html\n\n|"
    b'<div |</div>|<style>|</style>|<!--|-->| style="|display:none|font-size:0|color:#fff| class=|&#|&#xD800;|'
    b"<a href=http://|Authentication-Results: mx.example; dkim=pass header.d=|a@a.example|\xe2\x80\x8b|\xe4\xb8\xad|"
    b"CHECK|TELL|HEADERS|PROCESS|REPORT| SPAMC/1.5\r\n|Content-length: |Compress: zlib\r\n|User: |Set: local\r\n|"
    b"Message-class: spam\r\n|text/calendar\n|SUMMARY:|application/pkcs7-mime\n|; format=flowed; delsp=yes|"
    b"iso-2022-jp|; name=a.html|https://urldefense.com/v3/__|https://www.google.com/url?q=|Received: from a (b [|xn--"
).split(b"|")
LISTS = SenderLists(parse_settings(b"lists: {allow: a.example, block: b.example, authserv_ids: mx.example}").lists)
SITE = parse_settings(b"site: {domains: [northwind.example]}")


def expand(data):
    return b"".join(WORDS[byte - 128] if 128 <= byte < 128 + len(WORDS) else bytes([byte]) for byte in data)


def mime(data):
    message = read_message(expand(data))
    assert all(0 <= part.start <= part.end <= len(message.raw) for part in message.parts)
    vector = vectorize(message)
    assert len(name_features(message, vector[:9].tolist())) == len(vector[:9])
    message.key()
    LISTS.match(message, "")


def html(data):
    source = expand(data).decode(errors="replace")
    assert read_html(f"pitch {source}").shown.startswith("pitch")
    assert all(tag in source for tag in read_html(source, 3).tags)


def detectors(data):
    """The loops of the detectors and of structured fields: compiled, they must do what their source does."""
    value = expand(data)
    text, found = value.decode(errors="replace"), []
    for fields, letters in zip(both_builds("structured"), both_builds("spelling"), strict=True):
        words = fields.tokens(value, b"<>,;:@")
        found.append(
            (
                words,
                fields.mailboxes(words[0], 5, bytes.hex),
                letters.squeezed(text, sum(data[:1])),
                letters.WordFinder([b"a", b"subject"]).find(value),
                letters.hiding_styles(text),
                letters.url_end(text, 0, 400),
                letters.count_disguises(text),
                letters.count_consonant_runs(text, 5),
                letters.count_pairs(text, bytes(range(128)) * 128),
            )
        )
    assert found[0] == found[1]
    vector_of(read_message(value), SITE)


def header(data):
    raw = expand(data) + b"\r\n"
    spliced = b"".join(splice(raw, ["X-Spam-New: 1"]))
    assert [name for name, _ in read_header(spliced)[0] if name.startswith(b"x-spam-")] == [b"x-spam-new"]
    assert spliced.endswith(raw[read_header(raw)[1] :]) or raw.startswith(b"From ")
    assert spliced.endswith(raw) or b"x-spam-" in raw.lower()


def smtp(data):
    stream, size = expand(data[1:]) + b"\r\n.\r\n", 1 + sum(data[:1]) % 9
    whole, pieces = DataReader(), DataReader()
    rest = whole.feed(stream)
    for start in range(0, len(stream), size):
        if (left := pieces.feed(stream[start : start + size])) is not None:
            break
    assert (pieces.as_sent(), left + stream[start + size :]) == (whole.as_sent(), rest)
    assert b"." not in (b"x" + whole.as_sent()).replace(b"\r", b"\n").split(b"\n")
    if mailbox := parse_mailbox("TO:" + data.decode(errors="surrogateescape").replace("\n", ""), "TO:"):
        assert "\r" not in mailbox.address


def milter(data):
    """Any cut gives the same fields and other packets."""

    def read(pieces):
        found, rest = [], b""
        for piece in pieces:
            packets, rest = split_packets(rest + piece, 300, b":")
            found += [(letter, byte) for letter, content in packets for byte in content]
            if rest is None:
                break
        return found, rest

    stream, size = data[1:].replace(b"\xff", b"\0\0\0"), 1 + sum(data[:1]) % 9
    assert read([stream]) == read(stream[start : start + size] for start in range(0, len(stream), size))


def spamc(data):
    async def exchange():
        ours, theirs = socket.socketpair()
        with ours:
            ours.sendall(expand(data))
            ours.shutdown(socket.SHUT_WR)
            transport, _ = await loop.connect_accepted_socket(worker.spamc_session, theirs)
            while not transport.is_closing():
                await asyncio.sleep(0)
            await asyncio.sleep(0)  # for the closing
            with suppress(ConnectionResetError):
                reply = ours.recv(1 << 16)
                assert (not reply or reply.startswith(b"SPAMD/1.")) and b"EX_SOFTWARE" not in reply[:30], reply

    loop.run_until_complete(exchange())


if __name__ == "__main__":
    logging.disable()
    with tempfile.TemporaryDirectory() as folder:
        loop, worker = asyncio.new_event_loop(), Worker(parse_settings(b"state_dir: .", Path(folder, "settings")))
        worker.store.writer.wait()
        atheris.Setup(
            sys.argv[:1] + sys.argv[2:],
            {f.__name__: f for f in (mime, html, detectors, header, smtp, milter, spamc)}[sys.argv[1]],
        )
        atheris.Fuzz()
