"""`spamd setup dovecot` on a running Dovecot that has Sieve rules of its own."""

import pytest

from spamd.settings.file import load_settings
from spamd.setup import dovecot as dovecot_setup
from tests.harness.basics import wait_until
from tests.harness.dovecot import Dovecot
from tests.postfix.mail import letter

OWN_RULE = 'require ["fileinto", "mailbox"]; if exists "List-Id" { fileinto :create "Lists"; }'
OWN_SETTINGS = """
protocol imap {
  mail_plugins = $mail_plugins imap_filter_sieve
}
protocol lmtp {
  mail_plugins = $mail_plugins sieve
}
plugin {
  sieve_global_extensions = +editheader
  sieve_before = FOLDER/own.sieve
}
"""


@pytest.fixture
def dovecot():
    server = Dovecot(edit=lambda shipped: "")
    for script in server.scripts.glob("*.sieve"):
        script.unlink()
    if server.version == "2.3":
        (server.folder / "own.sieve").write_text(OWN_RULE)
        server.config.write_text(server.config.read_text() + OWN_SETTINGS.replace("FOLDER", str(server.folder)))
    yield server.start()
    server.stop()


@pytest.fixture
def setup(dovecot, spamd, root):
    spamd.configure(reports=dovecot.reports)
    places = ("--root", root, "--dovecot-dir", dovecot.folder)
    return lambda *words, status=0: spamd.run("setup", "dovecot", *places, *words, status=status)


def test_what_apply_writes_files_tagged_mail_and_reports_moves_until_undo(dovecot, setup, root):
    original = dovecot.config.read_text()
    assert str(dovecot.spool) in setup().stdout
    assert "Reloaded Dovecot" in setup("--apply").stdout
    assert setup("--apply").stdout == "The files need no change.\n"
    wait_until(lambda: "SIGHUP" in dovecot.log, "the reload")
    for header in (b"X-Spam-Flag: YES\r\n", b"List-Id: <club.example>\r\n", b""):
        dovecot.deliver(letter(header=header))
    with dovecot.client() as client:
        assert [b"X-Spam-Flag" in raw for raw in client.messages("Junk")] == [True]
        if dovecot.version == "2.3":
            assert len(client.messages("Lists")) == 1
            assert b"FILTER=SIEVE" in client.imap.capability()[1][0]
        client.move("INBOX", "Junk")
    (report,) = wait_until(lambda: list(dovecot.spool.glob("*.report*")), lambda: dovecot.log)
    assert report.read_bytes().startswith(b"spam reader@example.org\n")

    setup("--undo")
    assert dovecot.config.read_text() == original
    assert not (root / "etc/spamd-filter/dovecot").exists()


def test_a_group_that_does_not_exist_is_refused_since_it_would_fail_every_login(dovecot, setup, spamd):
    spamd.configure(reports={"group": "no-such-group"})
    assert "there is no group no-such-group" in setup("--apply", status=2).stderr
    assert not (dovecot.folder / "spamd-filter.conf").exists()


def test_a_configuration_under_which_the_scripts_do_not_compile_is_rolled_back(dovecot, setup):
    if dovecot.version != "2.3":
        pytest.skip("is written for Dovecot 2.3")
    original = dovecot.config.read_text() + "plugin {\n  sieve_extensions = -regex\n}\n"
    dovecot.config.write_text(original)
    assert "regex" in setup("--apply", status=2).stderr
    assert dovecot.config.read_text() == original
    assert not (dovecot.folder / "spamd-filter.conf").exists()


@pytest.mark.parametrize(
    "shared", ["mail_uid = daemon", "mail_uid = 1", "userdb {\n  driver = static\n  args = uid=daemon gid=1\n}"]
)
def test_a_shared_account_is_warned_of_until_it_is_trusted_by_name_or_number(dovecot, spamd, shared):
    if dovecot.version != "2.3":
        pytest.skip("is written for Dovecot 2.3")
    dovecot.config.write_text(f"{dovecot.config.read_text()}{shared}\n")
    for trusted, expected in (([], 1), (["daemon"], 0), (["1"], 0)):
        settings = load_settings(spamd.configure(reports={"trusted_logins": trusted}).config)
        said = list(dovecot_setup.warnings(dovecot_setup.Dovecot(dovecot.folder), settings))
        assert len(said) == expected
        assert all("add it to reports.trusted_logins" in each for each in said)
