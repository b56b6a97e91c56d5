import pytest

from spamd.demo.samples import PILLS, WORK
from spamd.lessons.lesson import IMPORT, Lesson
from spamd.mail.message import read_message
from spamd.mail.original import former_keys
from tests.harness import accounts
from tests.harness.dovecot import VMAIL
from tests.harness.wrappers import ORIGINAL, wrapped

SPAM, HAM = [PILLS.message(number) for number in range(6)], [WORK.message(number) for number in range(6)]
ANN, BOB = "ann@example.org", "bob@example.org"


def lessons(site):
    with site.store() as store:
        return {(each.key, each.vector, each.spam) for each in store.log.everything()}


def clean_lessons(site):
    with site.store() as store:
        made = [site.feedback(store).lesson(raw, raw in SPAM, IMPORT) for raw in SPAM + HAM]
    return {(each.key, each.vector, each.spam) for each in made}


@pytest.fixture(scope="module")
def dovecot():
    server = accounts.MdboxDovecot({ANN: VMAIL, BOB: VMAIL}).start()
    try:
        server.write_account(ANN, SPAM[:4], HAM[:4])
        server.write_account(BOB, SPAM[4:], HAM[4:])
        yield server
    finally:
        server.stop()


@pytest.mark.parametrize("write", [accounts.write_thunderbird, accounts.write_takeout, accounts.write_german_maildir])
def test_a_real_store_gives_the_lessons_of_clean_files(spamd, write):
    spamd.run("train", *write(spamd.folder / "mail", SPAM, HAM))
    assert lessons(spamd) == clean_lessons(spamd)


def test_all_of_dovecots_users_give_the_lessons_of_clean_files_and_no_mail_changes(spamd, dovecot):
    before = dovecot.admin("fetch", "-A", "uid flags", "all")
    (counts,) = spamd.json("train", "--dovecot", "--dovecot-dir", dovecot.folder)
    assert lessons(spamd) == clean_lessons(spamd)
    assert {"folder": f"{ANN}: Fort", "messages": 2, "label": None, "left_out": "in Trash"} in counts["sources"]
    assert dovecot.admin("fetch", "-A", "uid flags", "all") == before


def test_a_dry_run_shows_the_table_alone_and_changes_nothing(spamd, dovecot):
    shown = spamd.run("train", "--dry-run", "--dovecot", "b*", "--dovecot-dir", dovecot.folder).stdout
    assert [" ".join(line.split()) for line in shown.splitlines()] == [
        "messages taken as from",
        f"2 spam {BOB}: Kübel",
        f"2 ham {BOB}: INBOX",
        f"2 left out: deleted {BOB}: INBOX",
        f"1 left out: in Trash {BOB}: Fort",
        f"1 left out: sent mail {BOB}: Raus",
        "",
        "Would take correspondents from 1 sent message; 0 had none to give.",
    ]
    assert not spamd.state.exists()


def test_an_unknown_user_is_named_before_anything_is_learnt(spamd, dovecot):
    result = spamd.run("train", "--dovecot", ANN, "eve@example.org", "--dovecot-dir", dovecot.folder, status=2)
    assert "eve@example.org" in result.stderr
    assert not spamd.state.exists()


def test_learn_and_check_pass_over_deleted_copies_and_forget_does_not(spamd):
    live, deleted = (b"X-Mozilla-Status: %s\n" % status for status in (b"0001", b"0009"))
    accounts.write(
        spamd.folder / "mail/Inbox", accounts.mbox_entry(HAM[0], live) + accounts.mbox_entry(SPAM[0], deleted)
    )
    accounts.write(spamd.folder / "mail/scan.pdf", b"%PDF-1.4")
    assert [row["path"] for row in spamd.json("check", "mail")] == ["mail/Inbox:1"]
    assert spamd.json("learn", "ham", "mail")[0]["learnt"] == 1
    assert spamd.json("learn", "spam", stdin=accounts.mbox_entry(SPAM[0], deleted))[0]["learnt"] == 1
    assert spamd.json("forget", "mail") == [{"forgotten": 2}]


@pytest.mark.parametrize("copy", [wrapped(ORIGINAL), ORIGINAL.replace(b"Subject:", b"Subject: [EXTERNAL]")])
def test_a_lesson_that_the_first_release_stored_on_a_marked_copy_is_replaced_and_forgotten(spamd, copy):
    with spamd.store() as store:
        message = read_message(copy)
        store.log.append([Lesson(former_keys(message, message.key())[0], b"\1\0\0\0", False, "cli", "", 1.0)])
        assert spamd.feedback(store).report(copy, True, "cli") == "changed"
    assert spamd.json("forget", stdin=copy) == [{"forgotten": 2}]


@pytest.mark.parametrize(
    ("subject", "key"),
    [
        (b"[club] Notes", "cbd9052280f96ff9ee6685d9db948aa8"),
        (b"*** Notes", "c19572deaaa2bc5f2c7ea1a41b283bc4"),
        (b"[Spammers] Notes", "04bd4c376c045dde18fe53e6e8f4b881"),
    ],
)
def test_a_lesson_that_the_first_release_stored_on_debians_python_is_found(spamd, subject, key):
    raw = b"From: a@example.org\nSubject: " + subject + b"\n\nHello\n"
    with spamd.store() as store:
        store.log.append([Lesson(bytes.fromhex(key), b"\1\0\0\0", False, "cli", "", 1.0)])
        assert spamd.feedback(store).report(raw, True, "cli") == "changed"
    assert spamd.json("forget", stdin=raw) == [{"forgotten": 2}]
