"""docs/moving.md, with its own commands and configuration, as far as that needs no Rspamd or SpamAssassin."""

import os
import re
import smtplib
import subprocess
from contextlib import contextmanager
from pathlib import Path

import dkim
import pytest
import yaml

from tests.harness.basics import free_port, is_listening, require, wait_until
from tests.harness.dovecot import PASSWORD, Dovecot
from tests.harness.postfix import Postfix
from tests.harness.signing import key_pair
from tests.postfix.mail import SPAM, letter

GUIDE = (Path(__file__).parents[2] / "docs" / "moving.md").read_text()
RSPAMDS_MACROS = "i {mail_addr} {client_addr} {client_name} {auth_authen}"


def block_with(words):
    (block,) = (block for block in re.findall(r"(?s)```\w*\n(.*?)```", GUIDE) if words in block)
    return block


@pytest.mark.parametrize("mode", ["after-queue", "before-queue", "milter"])
def test_the_guides_rule_junks_mail_where_header_checks_cannot(make_filter, make_postfix, sink, mode):
    spamd = make_filter(**yaml.safe_load(block_with("LOCAL_CAMPAIGN"))).in_mode(mode).start()
    checks = "regexp:{ {/^X-Old-Way:/ PREPEND X-Spam-Flag: YES}, {/^X-Spam-Status:/ PREPEND X-Saw-Verdict: yes} }"
    postfix = make_postfix(spamd, f"smtp:[127.0.0.1]:{sink.port}", mode, header_checks=checks)
    postfix.send(letter(header=b"X-Campaign: loans\r\n"))
    by_rule = sink.wait_for(1)[0]
    postfix.send(letter(header=b"X-Old-Way: loans\r\n"))
    assert by_rule.flagged
    assert sink.wait_for(2)[1].flagged == ("X-Saw-Verdict" in by_rule.headers) == (mode == "before-queue")


@contextmanager
def opendkim_with_rspamds_key(folder, port):
    program = require("opendkim", "opendkim", root=True)

    def private(text):
        return re.sub("/etc/dkimkeys|/var/lib/rspamd/dkim", str(folder), text).replace("8891", str(port))

    (folder / "example.org.dkim.key").write_bytes(key_pair("dkim")[0])
    _apt_get, _, commands = block_with("install -o opendkim").partition("\n")
    subprocess.run(["sh", "-ec", private(commands)], check=True)
    # It would refuse a key below /tmp, to which everyone can write.
    (folder / "opendkim.conf").write_text(private(block_with("KeyTable")) + "UserID opendkim\nRequireSafeKeys no\n")
    with subprocess.Popen([program, "-f", "-x", folder / "opendkim.conf"]) as process:
        try:
            wait_until(lambda: is_listening(port), "OpenDKIM")
            yield
        finally:
            process.kill()


def test_opendkim_signs_with_rspamds_key_for_a_login_and_not_for_a_stranger(make_filter, sink, root, request):
    port, submission, spamd = free_port(), free_port(), make_filter().start()
    dovecot = Dovecot()
    request.addfinalizer(dovecot.stop)
    postfix = Postfix(
        spamd,
        f"smtp:[127.0.0.1]:{sink.port}",
        master=f"127.0.0.1:{submission} inet n - n - - smtpd\n  -o smtpd_sasl_auth_enable=yes",
        smtpd_milters=f"inet:127.0.0.1:{free_port()}",
        milter_mail_macros=RSPAMDS_MACROS,
        smtpd_sasl_type="dovecot",
        smtpd_sasl_path=dovecot.start().sasl_socket,
        smtpd_authorized_xclient_hosts="127.0.0.1",
    )
    request.addfinalizer(postfix.stop)
    for command in re.findall(r"(?m)^postconf ([^#\n]*)", block_with("postconf -e").replace("8891", str(port))):
        postfix.run("postconf", *command.split())
    os.utime(postfix.config / "main.cf", (1_000_000_000, 1_000_000_000))
    postfix.start()

    def delivered(entrance, *login):
        sink.messages.clear()
        with smtplib.SMTP("127.0.0.1", entrance, "laptop.example", timeout=60) as client:
            client.docmd("XCLIENT", "ADDR=198.51.100.9")
            if login:
                client.login(*login)
            raw = letter().replace(b"sender@example.net", b"reader@example.org")
            client.sendmail("reader@example.org", "reader@example.org", raw)
        return sink.wait_for()[0].data

    published = {b"dkim._domainkey.example.org.": key_pair("dkim")[1].encode()}
    with opendkim_with_rspamds_key(root, port):
        sent = delivered(submission, "reader@example.org", PASSWORD)
        assert dkim.verify(sent, dnsfunc=lambda name, timeout: published[name])
        assert b"DKIM-Signature" not in delivered(postfix.port)


def test_setup_restores_filing_and_reports_once_the_old_filters_hooks_are_gone(spamd, root, request):
    dovecot = Dovecot(edit=lambda shipped: "")
    request.addfinalizer(dovecot.stop)
    if dovecot.version != "2.3":
        pytest.skip("only Dovecot 2.3 numbers its scripts")
    for script in dovecot.scripts.glob("*.sieve"):
        script.unlink()
    old = f"plugin {{\n  sieve_before = {root}/old.sieve\n  imapsieve_mailbox1_name = Junk\n}}\n"
    dovecot.config.write_text(dovecot.config.read_text() + old)
    spamd.configure(reports=dovecot.reports)
    places = ("--root", root, "--dovecot-dir", dovecot.folder)
    spamd.run("setup", "dovecot", "--apply", *places)

    dovecot.config.write_text(dovecot.config.read_text().replace(old, ""))
    assert re.search(r"FAILED +dovecot", spamd.run("doctor", *places, status=1).stdout)
    spamd.run(*block_with("setup dovecot").split()[1:], *places)
    dovecot.start().deliver(b"X-Spam-Flag: YES\r\n" + SPAM)
    with dovecot.client() as client:
        client.move("Junk", "INBOX")
    wait_until(lambda: list(dovecot.spool.glob("*.report*")), lambda: dovecot.log)
