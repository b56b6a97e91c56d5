import re
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from spamd.demo.samples import PILLS, WORK
from spamd.features.vector import FAMILY_MASK, Family, from_bytes
from spamd.mail.envelope import Envelope, Mailbox
from spamd.monitoring import history_writer, recorder
from spamd.monitoring.activity import Activity
from spamd.monitoring.history import History
from spamd.monitoring.history_rows import MAX_RECIPIENTS, Evidence, HistoryRow, PendingRow
from spamd.monitoring.history_search import exact_term, loose_terms
from spamd.policy.header_edits import HeaderEdits
from spamd.policy.verdict import UNSCORED, Verdict
from spamd.scan.decision import Copy, Decision, Outcome
from spamd.settings.history import HistoryLimits
from spamd.settings.schema import Actions, Settings, Users
from spamd.settings.values import Endpoint
from spamd.settings.web import Web
from tests.harness.basics import wait_until
from tests.harness.filter import Filter

FORMATS = Path(__file__).parents[1] / "formats"
ENVELOPE = Envelope(Mailbox("sender@example.net"), (Mailbox("reader@example.org"),))
PAGE = {"listen": "127.0.0.1:1"}
SETTINGS = Settings(
    actions=Actions(subject_tag="(Unwanted?)"), users=Users(aliases={"sales@example.org": "bob@example.org"})
)


def opened(spamd):
    return closing(History(spamd.state / "history.sqlite"))


def rows_in(spamd, text=""):
    with opened(spamd) as history:
        return history.search(loose_terms(text, spamd.loaded), 10_000)


def entry(sender, subject="", days_ago=0):
    row_id = time.time_ns() - days_ago * 86400 * 10**9
    row = HistoryRow(row_id, Verdict(False, 0, 5, UNSCORED), "deliver", sender, [], 0, "", "", "", subject, b"")
    return PendingRow(row, b"", Evidence(b"", None) if subject else None)


def note(writer, envelope, judgement, next_id=""):
    everyone = envelope.recipients
    copy = Copy("deliver", judgement.verdict, everyone, everyone, HeaderEdits([]), judgement)
    own = {each.address: judgement for each in everyone}
    writer.note(envelope, [copy], 0)
    writer.remember(
        Decision(envelope, [copy], copy.verdict, 0, own, "one@host.example"), [Outcome(copy, next_id)], time.time_ns()
    )


def record(spamd, messages, envelope=ENVELOPE, times=1, next_id=""):
    """Returns the counts."""
    with spamd.store() as store:
        judgements, writer = [spamd.judge(store)(raw) for raw in messages], recorder.Recorder(spamd.loaded, store.state)
        for judgement in judgements * times:
            note(writer, envelope, judgement, next_id)
        writer.close()
        with closing(Activity(store.state.activity)) as activity:
            return activity.totals()


def on_disk(spamd):
    return b"".join(file.read_bytes() for file in spamd.state.glob("history.sqlite*"))


def test_without_the_page_a_row_holds_no_subject_no_author_and_no_word_or_hash_of_one(spamd):
    raw = PILLS.message(40)
    record(spamd.train(), [raw], replace(ENVELOPE, sender=Mailbox("caf\udce9@example.net"), queue_id="4Q1"))
    (row,) = rows_in(spamd, "4q1")
    assert (row.sender, row.message_id, row.verdict.label) == ("caf?@example.net", "one@host.example", "spam")
    words = [*re.findall(rb"[a-z]{6,}", raw.lower().partition(b"subject:")[2].replace(b"message", b"")), b"pharmacy"]
    assert [word for word in words if word in on_disk(spamd).lower() and word != b"example"] == []
    with opened(spamd) as history:
        families = set((from_bytes(history.find(row.id)[1].vector) & FAMILY_MASK).tolist())
    assert families <= {Family.SENDER_GRAM, Family.HEADER_SHAPE, Family.TRAIT, 12}


def test_with_the_page_a_row_holds_the_subject_and_no_line_of_the_body(spamd):
    raw = PILLS.message(40)
    record(spamd.configure(web=PAGE).train(), [raw])
    (row,) = rows_in(spamd, "PHARMACY reader")
    assert row.author == PILLS.author
    assert not any(line in on_disk(spamd) for line in raw.partition(b"\r\n\r\n")[2].splitlines())
    assert rows_in(spamd, "%") == rows_in(spamd, "pharmacy elsewhere") == []


def test_a_row_bears_the_time_of_its_delivery_so_that_a_report_at_once_comes_after_it(spamd):
    spamd.start()
    before = time.time()
    spamd.send(WORK.message(40))
    after = time.time()
    spamd.stop()
    assert before < rows_in(spamd)[-1].time < after


def test_switched_off_it_writes_nothing_and_erases_what_there_was(spamd):
    record(spamd.train(), [WORK.message(40)])
    record(spamd.configure(history={"enabled": False}), [WORK.message(41)])
    assert len(rows_in(spamd)) == 1
    with opened(spamd) as history:
        history.expire(spamd.loaded)
    assert b"reader@example.org" not in on_disk(spamd)


def test_every_recipient_of_a_large_mailing_is_found(spamd):
    everyone = tuple(Mailbox(f"user{number}@example.org") for number in range(2 * MAX_RECIPIENTS + 1))
    record(spamd.train(), [WORK.message(40)], replace(ENVELOPE, recipients=everyone))
    assert [address for row in rows_in(spamd)[::-1] for address in row.recipients] == [
        each.address for each in everyone
    ]
    assert len(rows_in(spamd, everyone[-1].address)) == 1


@pytest.fixture(scope="module")
def one_message(tmp_path_factory):
    spamd = Filter(tmp_path_factory.mktemp("history"), web=PAGE).train()
    raw = "From: Billing <bills@mail.straße.example>\r\nSubject: In\u200bvoice  for Ｍarch\r\n\r\nText.\r\n".encode()
    recipients = Mailbox("Ann+shop@example.org"), Mailbox("bob@example.org")
    envelope = Envelope(Mailbox("bounce-7@mx.mailer.example"), recipients, "192.0.2.7", queue_id="4XkP2m1Qz")
    record(spamd, [raw], envelope, next_id="4XkP2m3Rb")
    with opened(spamd) as history:
        yield history


@pytest.mark.parametrize(
    "query",
    """ann@example.org|ANN+shop@Example.ORG|ann@|ann|sales@example.org|example.org|@example.org|mailer.example|
    mx.mailer.example.|bills@mail.straße.example|straße.example|xn--strae-oqa.example|mail.straße.example|192.0.2.7|
    4XkP2m1Qz|4XkP2m1Qz:|next_id=4XkP2m3Rb|one@host.example|<one@host.example>|message-id=<one@host.example>|
    to=<bob@example.org>,|mailto:bob@example.org|Billing <bills@mail.straße.example>|Message-ID: <one@host.example>|
    bob@example.org\u200b """.split("|"),
)
def test_a_message_is_found_by_any_of_its_names_as_people_paste_them(one_message, query):
    assert len(one_message.search([exact_term(query, SETTINGS.users)], 9)) == 1


@pytest.mark.parametrize(
    "query", "nn@example.org ann+bank@example.org ann@example.or ample.org host.example 192.0.2.70 4XkP2m % _".split()
)
def test_part_of_a_name_is_another_name(one_message, query):
    assert one_message.search([exact_term(query, SETTINGS.users)], 9) == []


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ("(Unwanted?) Invoice for March", 1),
        ("***SPAM*** invoice", 1),
        ('"invoice for march"', 1),
        ("“for March” bob", 1),
        ('"march for"', 0),
        ("in\u200bvoice", 1),
        ("ann@", 1),
        ("4XkP2m3Rb", 1),
        ("<one@host.example>", 1),
    ],
)
def test_the_page_finds_a_subject_as_it_was_seen(one_message, query, count):
    assert len(one_message.search(loose_terms(query, SETTINGS), 9)) == count


@given(st.text(st.characters() | st.sampled_from('@<>"\0\udce9 .+')))
def test_no_query_makes_a_search_fail(one_message, query):
    for terms in ([exact_term(query, SETTINGS.users)], loose_terms(query, SETTINGS)):
        assert len(one_message.search(terms, 9)) <= 1


def test_the_oldest_rows_leave_past_the_limit_and_subjects_leave_sooner(tmp_path, monkeypatch):
    monkeypatch.setattr("spamd.monitoring.history._BATCH", 2)
    web = Web(Endpoint("127.0.0.1", 1), history_messages=2)
    settings = Settings(web=web, history=HistoryLimits(messages=3))
    with closing(History(tmp_path / "history.sqlite")) as history:
        history.add([entry(sender, subject=sender.upper()) for sender in "abcdefghij"], settings)
        while history.expire(settings):
            pass
        assert [(row.sender, row.subject) for row in history.search([], 99)] == [("j", "J"), ("i", "I"), ("h", "")]


def test_old_rows_and_subjects_are_wiped_with_the_page_off_and_no_mail(spamd):
    spamd.store().close()
    with opened(spamd) as history:
        history.add([entry("old@example.net", days_ago=31), entry("new@example.net", "Secret", 8)], Settings())
    assert b"old@example.net" in on_disk(spamd) and b"Secret" in on_disk(spamd)
    spamd.start()
    wait_until(lambda: len(rows_in(spamd)) == 1)
    spamd.stop()
    assert [row.sender for row in rows_in(spamd)] == ["new@example.net"]
    assert b"old@example.net" not in on_disk(spamd) and b"secret" not in on_disk(spamd).lower()


def test_a_burst_with_no_time_for_words_loses_no_row(spamd, monkeypatch):
    monkeypatch.setattr(history_writer, "WAITING_MESSAGE_BYTES", 1 << 20)
    monkeypatch.setattr(recorder, "WORDS_SHARE", 0)
    counts = record(spamd.configure(web=PAGE).train(), [WORK.message(40) + b" " * 100_000], times=1000)
    assert (counts["verdict:ham"], counts.get("history_shed"), len(rows_in(spamd, "reader"))) == (1000, None, 1000)


def test_rows_wait_while_the_file_is_locked_and_are_counted_past_their_memory(spamd, monkeypatch, caplog):
    monkeypatch.setattr("spamd.state.sqlite.BUSY_SECONDS", 0)
    monkeypatch.setattr(history_writer, "WAITING_ROW_BYTES", 3 * entry("a").memory())
    with spamd.store() as store, closing(history_writer.HistoryWriter(store.state)) as writer:
        assert rows_in(spamd) == []
        with closing(sqlite3.connect(store.state.history)) as other:
            other.execute("BEGIN IMMEDIATE")
            for sender in "abcde":
                writer.offer(entry(sender))
            assert writer.write(spamd.loaded, 0) == 2
        assert writer.write(spamd.loaded, 0) == 0
    assert [row.sender for row in rows_in(spamd)] == ["c", "b", "a"]
    assert "cannot record history" in caplog.text


def test_a_damaged_file_costs_only_history_and_starts_afresh(spamd, caplog):
    (spamd.train().state / "history.sqlite").write_bytes(b"rubbish" * 1000)
    assert record(spamd, [WORK.message(40)])["verdict:ham"] == 1
    assert "cannot record history" in caplog.text
    record(spamd, [WORK.message(41)])
    assert rows_in(spamd)


@pytest.mark.parametrize("release", ["1", "2"])
def test_the_history_of_each_release_opens_whole_and_takes_new_rows(spamd, release):
    spamd.store().close()
    shutil.copy(FORMATS / release / "history.sqlite", spamd.state)
    with closing(sqlite3.connect(spamd.state / "history.sqlite")) as database:
        stored = database.execute(f"SELECT count(*) FROM {'verdicts' if release == '1' else 'messages'}").fetchone()[0]
    with opened(spamd) as history:
        history.add([entry("new@example.net")], Settings())
        assert len([history.find(row.id) for row in history.search([], 99)]) == stored + 1 > 1
    (held,) = spamd.json("why", "bob@example.org", "--label", "spam")
    assert (held["action"], held["subject"], held["recipients"]) == ("quarantine", "held", ["bob@example.org"])
    assert held["reasons"]
