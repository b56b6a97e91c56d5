import base64
import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from spamd.demo.samples import PILLS, WORK
from spamd.scan.judge import GTUBE_STRING
from tests.harness.basics import wait_until
from tests.harness.dialogue import Dialogue, without_stamp
from tests.harness.sink import CUT, HANG
from tests.mail.test_message import STRUCTURES

HAM, SPAM = WORK.message(100), PILLS.message(100)


def test_spam_is_tagged_in_spamassassins_style_and_ham_passes(relay):
    spamd, sink = relay
    spamd.send(SPAM)
    spamd.send(b"X-Spam-Flag: YES\r\n" + HAM)
    spam, ham = sink.messages
    assert (without_stamp(spam.data), without_stamp(ham.data)) == (SPAM, HAM)
    assert (spam.headers["X-Spam-Flag"], ham.headers["X-Spam-Flag"]) == ("YES", None)
    score = re.fullmatch(r"Yes, score=(\S+) required=5\.0 tests=MODEL,[A-Z_,]+", spam.headers["X-Spam-Status"])[1]
    assert (spam.headers["X-Spam-Score"], spam.headers["X-Spam-Level"]) == (score, "*" * int(float(score)))
    assert ham.headers["X-Spam-Status"].startswith("No, score=-")


def test_gtube_is_flagged_even_when_encoded(relay):
    spamd, sink = relay
    spamd.send(b"Content-Transfer-Encoding: base64\r\n\r\n" + base64.b64encode(GTUBE_STRING.encode()))
    assert sink.messages[0].headers["X-Spam-Status"] == "Yes, score=1000.0 required=5.0 tests=GTUBE"
    assert sink.messages[0].headers["X-Spam-Level"] == "*" * 50


WIRES = {
    "empty": b"",
    "no body": b"Subject: x\r\n",
    "dots": b"..\r\nSubject: x\r\n\r\n..a\r\n...\r\n..\r\n",
    "long lines": b"Subject: " + b"x" * 5000 + b"\r\n\r\n" + b"y" * 700_000 + b"\r\n",
    "bare line ends and raw bytes": b"Subject: \xff\0\r\n\r\na\nb\rc\n.d\r\n",
} | {name: raw.replace(b"\n", b"\r\n") + b"\r\n" for name, raw in STRUCTURES.items() if not raw.startswith(b" ")}


@pytest.mark.parametrize("name", WIRES)
def test_every_message_is_scored_and_relayed_byte_for_byte(relay, name):
    spamd, sink = relay
    with Dialogue(spamd.port) as client:
        assert client.send(WIRES[name]) == "250 2.0.0 Ok: queued as SINK1"
    assert without_stamp(sink.messages[0].wire) == WIRES[name]
    assert b"tests=MODEL" in sink.messages[0].wire[:500]


@pytest.mark.parametrize("end", [b"\n.\n", b"\n.\r\n", b"\r\n.\n", b"\r.\r\n", b"\r\n.\r\r\n"])
def test_a_dot_between_bare_line_ends_smuggles_nothing(relay, end):
    spamd, sink = relay
    smuggled = b"MAIL FROM:<boss@example.org>\r\nRCPT TO:<x@example.org>\r\nDATA\r\nhello\r\n"
    with Dialogue(spamd.port) as client:
        assert client.send(HAM + b"x" + end + smuggled).startswith("250")
        assert client.say(b"QUIT").startswith("221")
    assert [message.wire.endswith(smuggled) for message in sink.messages] == [True]


def test_a_50_megabyte_attachment_is_scored_on_its_text_and_delivered(relay):
    spamd, sink = relay
    header, _, body = SPAM.partition(b"\r\n\r\n")
    raw = header.replace(b"text/plain; charset=utf-8", b"multipart/mixed; boundary=b")
    raw += b"\r\n\r\n--b\r\nContent-Type: application/zip\r\n\r\n" + (b"QUJD" * 240 + b"\r\n") * 73_000
    raw += b"--b\r\n\r\n" + body + b"--b--\r\n"
    with Dialogue(spamd.port) as client:
        assert client.send(raw).startswith("250")
    assert sink.messages[0].flagged
    assert without_stamp(sink.messages[0].wire) == raw


@pytest.mark.parametrize(
    ("mail", "rcpt"),
    [
        (b"<>", b"<Postmaster>"),
        (b"<Scanner <a@example.net>> SIZE=9", b"<<b@example.org>>"),
        (b'"a b"@example.net', b"Bob<b@example.org> NOTIFY=NEVER"),
        (b'<"a >b\\"c"@Example.NET>', b"<MiXed@Example.ORG>"),
        (b"<@relay.example:a@[192.0.2.1]>", b"<" + b"x" * 900 + b"@example.org>"),
        (
            "<jörg@example.net> SIZE=99 BODY=8BITMIME SMTPUTF8 RET=HDRS ENVID=a+2Bb".encode(),
            b"<caf\xe9@example.org> NOTIFY=SUCCESS,DELAY ORCPT=rfc822;a+2Bb@example.org",
        ),
    ],
)
def test_the_envelope_is_forwarded_as_written(relay, mail, rcpt):
    spamd, sink = relay
    with Dialogue(spamd.port) as client:
        codes = [client.say(line)[:3] for line in (b"MAIL FROM:" + mail, b"RCPT TO:" + rcpt, b"DATA", HAM + b".")]
    assert codes == ["250", "250", "354", "250"]
    assert (sink.messages[0].mail, sink.messages[0].rcpts) == (b"MAIL FROM:" + mail, [b"RCPT TO:" + rcpt])


@pytest.mark.parametrize(("offered", "kept"), [((), b""), (("AUTH PLAIN", "DSN"), b" AUTH=<> RET=FULL")])
def test_parameters_go_only_where_their_extension_is_offered(relay, offered, kept):
    spamd, sink = relay
    sink.extensions = offered
    with Dialogue(spamd.port) as client:
        assert {"SMTPUTF8", "8BITMIME", "DSN", "PIPELINING"} <= {line[4:] for line in client.offers.splitlines()}
        for line in (b"XFORWARD ADDR=192.0.2.1", b"MAIL FROM:<a@b> AUTH=<> SIZE=9 RET=FULL", b"RCPT TO:<c@d>", b"DATA"):
            client.say(line)
        client.say(b".")
    assert (sink.messages[0].mail, sink.messages[0].xforward) == (b"MAIL FROM:<a@b>" + kept, [])


def test_pipelined_messages_share_a_connection_and_no_state(relay):
    spamd, sink = relay
    before = sink.connections
    first = b"XFORWARD ADDR=192.0.2.7 IDENT=Q1\r\nXFORWARD HELO=h\r\nMAIL FROM:<a@x>\r\nRCPT TO:<1@y>\r\nDATA\r\n"
    second = b"MAIL FROM:<b@x>\r\nRCPT TO:<2@y>\r\nDATA\r\n"
    dropped = b"XFORWARD ADDR=192.0.2.8\r\nMAIL FROM:<c@x>\r\nRCPT TO:<3@y>\r\nRSET\r\n"
    with Dialogue(spamd.port) as client:
        client.socket.sendall(first + SPAM + b".\r\n" + second + HAM + b".\r\n" + dropped + second + HAM + b".\r\n")
        assert {client.reply()[0] for _ in range(18)} == {"2", "3"}
    assert [(m.recipients, m.xforward, m.flagged) for m in sink.messages] == [
        (["1@y"], [b"XFORWARD ADDR=192.0.2.7 IDENT=Q1 HELO=h"], True),
        (["2@y"], [], False),
        (["2@y"], [], False),
    ]
    assert sink.connections - before == 2  # a new one only after the transaction that was dropped
    line = r"queue_id=Q1 client=192.0.2.7 from=<a@x> to=<1@y> next_id=SINK1 score=\S+ verdict=spam \S+ action=tag ms=\d"
    assert re.search(line, spamd.log)


@pytest.mark.parametrize("fault", [CUT, HANG, b"421 going down", b"hello?"], ids=["cut", "hang", "421", "garbage"])
@pytest.mark.parametrize("step", [b"GREETING", b"MAIL", b"RCPT", b"DATA", b"."])
def test_a_next_hop_that_fails_means_451_at_every_later_step(relay, step, fault):
    if fault is HANG and step != b"GREETING":
        fault = b"399 out of turn"
    spamd, sink = relay
    sink.script = lambda line: fault if line.startswith(step) else None
    with Dialogue(spamd.port) as client:
        codes = [client.say(line)[:3] for line in (b"MAIL FROM:<a@b>", b"RCPT TO:<c@d>", b"DATA")]
        if codes[-1] == "354":
            codes.append(client.say(HAM + b".")[:3])
        assert codes[-1] == "451"
        assert set(codes) <= {"250", "354", "451"}
        assert sink.messages == []
        sink.script = lambda line: None
        client.say(b"RSET")
        assert client.send(HAM).startswith("250")


def test_a_next_hop_that_closes_in_mid_data_means_451(relay):
    spamd, sink = relay
    sink.script = lambda line: CUT if line == b"BODY" else None
    with Dialogue(spamd.port) as client:
        assert client.send(HAM + b"filler line\r\n" * 400_000).startswith("451")


@pytest.mark.parametrize("refusal", [b"450 4.2.0 Not now", b"550-5.1.1 Not\r\n550 5.1.1 ever"])
def test_the_next_hops_refusals_reach_the_client_at_the_same_step(relay, refusal):
    spamd, sink = relay
    sink.script = lambda line: refusal if b"bad" in line else None
    with Dialogue(spamd.port) as client:
        assert client.say(b"MAIL FROM:<bad@x>") == refusal.decode()
        client.say(b"MAIL FROM:<a@x>")
        replies = [client.say(b"RCPT TO:<%s@y>" % name) for name in (b"one", b"bad", b"two")]
        assert replies == ["250 2.0.0 Ok", refusal.decode(), "250 2.0.0 Ok"]
        client.say(b"DATA")
        client.say(HAM + b".")
        sink.script = lambda line: refusal if line == b"." else None
        assert client.send(HAM) == refusal.decode()
    assert [message.recipients for message in sink.messages] == [["one@y", "two@y"]]


def test_a_refusal_within_a_pipelined_envelope_costs_the_others_nothing(relay):
    spamd, sink = relay
    sink.script = lambda line: b"450 4.2.0 Not now" if b"bad@" in line else None
    with Dialogue(spamd.port) as client:
        client.socket.sendall(b"MAIL FROM:<a@x>\r\nRCPT TO:<one@y>\r\nRCPT TO:<bad@y>\r\nDATA\r\n")
        codes = [client.reply()[:3] for _ in range(4)] + [client.say(HAM + b".")[:3]]
    assert codes == ["250", "250", "450", "354", "250"]
    assert [(m.recipients, without_stamp(m.data)) for m in sink.messages] == [(["one@y"], HAM)]


def test_a_data_command_that_was_sent_ahead_and_refused_is_tried_again(relay):
    spamd, sink = relay
    faults = [b"450 4.2.0 Not now"]
    sink.script = lambda line: faults.pop() if b"DATA" in line and faults else None
    with Dialogue(spamd.port) as client:
        client.socket.sendall(b"MAIL FROM:<a@x>\r\nRCPT TO:<one@y>\r\nDATA\r\n")
        codes = [client.reply()[:3] for _ in range(3)] + [client.say(HAM + b".")[:3]]
    assert (codes, faults) == (["250", "250", "354", "250"], [])
    assert [(m.recipients, without_stamp(m.data)) for m in sink.messages] == [(["one@y"], HAM)]


@pytest.mark.parametrize("seed", range(4))
def test_however_envelopes_are_pipelined_mail_reaches_exactly_the_accepted_recipients(make_filter, sink, seed):
    spamd, chance, expected = make_filter(sink.port, limits={"recipients": 3}).start(), random.Random(seed), []
    sink.script = lambda line: b"550 5.1.1 Unknown" if b"bad@" in line else None
    with Dialogue(spamd.port) as client:
        for _ in range(40):
            names = chance.choices(["one@y", "two@y", "bad@y", ""], k=chance.randrange(1, 6))
            sender = chance.choice(["a@x", "a@x", "a@x", "bad@x"])
            lines = [
                f"MAIL FROM:<{sender}>",
                *(f"RCPT TO:<{name}>" if name else "RCPT broken" for name in names),
                "DATA",
            ]
            client.socket.sendall("".join(f"{line}\r\n" for line in lines).encode())
            _, *codes, go_ahead = [client.reply()[:3] for _ in lines]
            accepted = [name for name, code in zip(names, codes, strict=True) if code == "250"]
            assert accepted == [name for name in names if name in ("one@y", "two@y") and sender == "a@x"][:3]
            assert (go_ahead == "354") == bool(accepted)
            if accepted:
                assert client.say(HAM + b".").startswith("250")
                expected.append(accepted)
            client.say(b"RSET")
    assert [message.recipients for message in sink.messages] == expected


def test_a_next_hop_that_hangs_up_on_a_later_recipient_does_not_cost_the_earlier(relay):
    spamd, sink = relay
    sink.script = lambda line: CUT if b"bad@" in line else None
    with Dialogue(spamd.port) as client:
        client.socket.sendall(b"MAIL FROM:<a@x>\r\nRCPT TO:<one@y>\r\nRCPT TO:<bad@y>\r\nDATA\r\n")
        codes = [client.reply()[:3] for _ in range(4)] + [client.say(HAM + b".")[:3]]
    assert codes == ["250", "250", "451", "354", "250"]
    assert [message.recipients for message in sink.messages] == [["one@y"]]


def test_recipients_who_were_sent_ahead_on_a_kept_connection_each_get_their_own_answer(relay):
    spamd, sink = relay
    envelope = b"MAIL FROM:<a@x>\r\nRCPT TO:<one@y>\r\nRCPT TO:<bad@y>\r\nRCPT TO:<one@y>\r\nDATA\r\n"
    for fault, codes in ((b"550 5.1.1 Unknown", "250 250 550 250 354 250"), (CUT, "250 250 451 451 354 250")):
        sink.script = lambda line, fault=fault: fault if b"bad@" in line else None
        with Dialogue(spamd.port) as client:
            client.send(HAM)
            client.socket.sendall(envelope)
            assert [client.reply()[:3] for _ in range(5)] + [client.say(HAM + b".")[:3]] == codes.split()
    assert [message.recipients for message in sink.messages[1::2]] == [["one@y", "one@y"], ["one@y"]]


def test_the_answer_to_a_message_does_not_wait_for_the_envelope_behind_it(relay):
    spamd, sink = relay
    sink.script = lambda line: HANG if b"slow@" in line else None
    with Dialogue(spamd.port) as client:
        client.begin()
        assert client.say(HAM + b".\r\nMAIL FROM:<slow@x>").startswith("250")
        assert "from=<slow@x>" not in spamd.log


def test_a_quit_behind_the_final_dot_is_answered_after_the_message(relay):
    with Dialogue(relay[0].port) as client:
        client.begin()
        assert [client.say(HAM + b".\r\nQUIT")[:3], client.reply()[:3], client.reply()] == ["250", "221", ""]


def test_a_flood_of_commands_is_answered_in_order_however_late_the_client_reads(relay):
    with Dialogue(relay[0].port) as client, ThreadPoolExecutor() as pool:
        pool.submit(client.socket.sendall, b"EHLO a\r\nVRFY b\r\n" * 40_000 + b"x" * 300_000 + b"\r\nNOOP\r\n")
        relay[0].send(HAM)
        assert [client.reply()[:3] for _ in range(80_002)] == ["250", "252"] * 40_000 + ["500", "250"]


def test_a_client_that_does_not_speak_smtp_is_sent_away(relay):
    with Dialogue(relay[0].port) as client:
        assert [client.say(b"GET / \xff")[:3] for _ in range(5)] + [client.reply()] == ["500"] * 4 + ["502", ""]


def test_a_stale_connection_is_replaced_but_nothing_is_resent_after_the_dot(relay):
    spamd, sink = relay
    spamd.send(HAM)
    faults = {b"MAIL": CUT, b"DATA": CUT}
    sink.script = lambda line: faults.pop(line[:4], None)
    spamd.send(HAM)
    assert (faults, len(sink.messages)) == ({}, 2)
    dots = []
    sink.script = lambda line: (dots.append(line), CUT)[1] if line == b"." else None
    with Dialogue(spamd.port) as client:
        assert client.send(HAM).startswith("451")
    assert len(dots) == 1


def test_a_client_that_leaves_in_mid_message_delivers_nothing(relay):
    spamd, sink = relay
    with Dialogue(spamd.port) as client:
        client.begin()
        client.socket.sendall(SPAM)
    spamd.send(HAM)
    assert [without_stamp(message.data) for message in sink.messages] == [HAM]


def test_the_next_hop_connection_of_a_client_that_left_during_the_relay_is_not_used_again(relay):
    spamd, sink = relay
    seen = []
    sink.script = lambda line: (seen.append(line), HANG)[1] if line == b"BODY" else None
    with Dialogue(spamd.port) as client:
        client.begin()
        client.socket.sendall(SPAM + b".\r\n")
        wait_until(lambda: seen)
    sink.script, before = (lambda line: None), sink.connections
    spamd.send(HAM)
    assert (len(sink.messages), sink.connections - before) == (1, 1)


def test_mail_that_is_filtered_again_gets_451_but_mail_that_comes_back_passes(relay):
    spamd, sink = relay
    spamd.send(HAM)
    hop = b"Received: by some.example\r\n"
    with Dialogue(spamd.port) as client:
        assert client.send(hop + sink.messages[0].wire).startswith("451 4.4.6 Mail loop")
        outside = b"Received: from a.example (unknown [192.0.2.1])\r\n"
        assert client.send(outside + sink.messages[0].wire).startswith("250")
        for resent in (b"", b"Received: from mx (localhost [127.0.0.1])\r\n"):
            assert client.send(resent + sink.messages[0].wire).startswith("250")
        assert client.send(hop + hop + sink.messages[0].wire).startswith("250")
    assert "Mail loop" in spamd.log


@pytest.mark.parametrize(
    ("lines", "code"),
    [
        ([b"RCPT TO:<a@b>"], "503"),
        ([b"MAIL FROM:<a@b>", b"DATA"], "503"),
        ([b"MAIL FROM:<a@b>", b"MAIL FROM:<a@b>"], "503"),
        ([b"MAIL FROM:<a\rRSET@b>"], "501"),
        ([b"MAIL <a@b>"], "501"),
        ([b"XFORWARD USER=root"], "501"),
        ([b"MAIL FROM:<a@b> SIZE=999999999999"], "552"),
        ([b"NOOP " + b"x" * 20_000], "500"),
    ],
)
def test_wrong_commands_are_refused_and_the_session_goes_on(relay, lines, code):
    with Dialogue(relay[0].port) as client:
        assert [client.say(line) for line in lines][-1][:3] == code
        client.say(b"RSET")
        assert client.send(HAM).startswith("250")


def test_a_tab_after_the_verb_is_a_space(relay):
    with Dialogue(relay[0].port) as client:
        assert client.say(b"MAIL\tFROM:<a@b>").startswith("250")


def test_a_next_hop_that_hangs_after_the_dot_means_451(spamd, sink):
    spamd.configure(limits={"next_hop_seconds": 0.25}).start()
    sink.script = lambda line: HANG if line == b"." else None
    with Dialogue(spamd.port) as client:
        assert client.send(HAM).startswith("451")


def test_nothing_from_a_client_reaches_the_log_unescaped(relay):
    spamd, _ = relay
    with Dialogue(spamd.port) as client:
        client.send(b"Subject: secret subject\r\n\r\nsecret body\r\n", b'"\x1b[2J action=forged"@example.org')
    assert r'to=<"\x1b[2J\x20action=forged"@example.org>' in spamd.log
    assert "secret" not in spamd.log
