import os
import re
import signal
import socket
import sqlite3
import sys
from contextlib import closing

import pytest

from spamd.demo.samples import PILLS, SEMINARS, WORK
from tests.harness.basics import is_listening, wait_until
from tests.harness.dialogue import Dialogue, without_stamp

HAM, SPAM = WORK.message(100), PILLS.message(100)


def status_of(spamd, sink, raw, **envelope):
    spamd.send(raw, **envelope)
    return sink.messages[-1].headers["X-Spam-Status"]


def test_the_cold_start_is_visible_and_tokens_count_for_nothing_in_it(spamd, sink):
    spamd.run("learn", "spam", stdin=SPAM)
    spamd.start()
    missing = "needs 19 more spam and 20 more ham"
    assert status_of(spamd, sink, HAM) == f'No, score=0.0 required=5.0 tests=COLD_START note="{missing}"'
    assert spamd.log.count(missing) == 2
    assert missing in spamd.run("status").stdout


def test_a_report_reaches_every_worker_and_a_forgotten_one_leaves_them(spamd, sink):
    spamd.configure(workers=2).train().start()
    missed = SEMINARS.message(1)
    before = status_of(spamd, sink, missed)
    assert before.startswith("No")
    spamd.run("learn", "spam", stdin=sink.messages[-1].data)
    wait_until(lambda: status_of(spamd, sink, missed).startswith("Yes"))
    assert len({status_of(spamd, sink, missed) for _ in range(20)}) == 1
    spamd.run("forget", stdin=missed)
    assert {status_of(spamd, sink, missed) for _ in range(20)} == {before}


def test_a_users_reports_count_for_that_user_alone(spamd, sink):
    spamd.train().start()
    spamd.run("learn", "spam", "--user", "Ann@Example.org", stdin=HAM)
    spamd.catch_up()
    shared = status_of(spamd, sink, HAM, to="bob@example.org")
    assert status_of(spamd, sink, HAM, to="ann+lists@example.org").startswith("Yes")
    spamd.send(HAM, ["ann@example.org", "bob@example.org"])
    copies = {tuple(each.recipients): each for each in sink.messages[-2:]}
    assert (copies["bob@example.org",].headers["X-Spam-Status"], copies["ann@example.org",].flagged) == (shared, True)
    assert f"score={spamd.run('check', stdin=HAM, status=None).stdout.split()[1]} " in shared


def test_sigterm_finishes_the_message_in_flight(spamd, sink):
    spamd.start()
    with Dialogue(spamd.port) as busy, Dialogue(spamd.port) as idle:
        busy.begin()
        spamd.process.terminate()
        assert idle.reply().startswith("421")
        assert not is_listening(spamd.port)
        assert busy.say(HAM + b".").startswith("250")
    assert spamd.process.wait(20) == 0
    assert without_stamp(sink.messages[0].data) == HAM


def test_sighup_reloads_without_dropping_a_connection_and_bad_settings_change_nothing(spamd, sink):
    spamd.train().start()
    with Dialogue(spamd.port) as client:

        def status():
            assert client.send(SPAM).startswith("250")
            return sink.messages[-1].headers["X-Spam-Status"]

        spamd.reload(scoring={"threshold": 500}, workers=2, state_dir="/nonexistent")
        wait_until(lambda: "required=500.0" in status() and len(spamd.pids("worker")) == 2)
        assert "state_dir keeps its old value" in spamd.log
        spamd.configure(scoring={"treshold": 1}).process.send_signal(signal.SIGHUP)
        wait_until(lambda: "the old settings stay in force" in spamd.log)
        assert "required=500.0" in status()


@pytest.mark.parametrize("role", ["worker", "maintenance process"])
def test_a_dead_child_is_replaced(spamd, sink, role):
    spamd.train().start()
    os.kill(spamd.pids(role)[0], signal.SIGKILL)
    wait_until(lambda: len(spamd.pids(role)) == 2)
    spamd.run("learn", "spam", stdin=SEMINARS.message(1))
    wait_until(lambda: status_of(spamd, sink, SEMINARS.message(1)).startswith("Yes"))


def test_children_do_not_outlive_a_killed_supervisor(spamd):
    spamd.start().process.kill()
    wait_until(lambda: not is_listening(spamd.port))
    spamd.start().send(HAM)


def test_a_second_daemon_or_a_taken_port_stops_the_start(spamd, make_filter):
    spamd.start()
    assert "another spamd is already serving" in spamd.run("serve", status=2).stderr
    other = make_filter(smtp={"listen": f"127.0.0.1:{spamd.port}"})
    assert f"smtp.listen: cannot listen on 127.0.0.1:{spamd.port}" in other.run("serve", status=2).stderr
    spamd.send(HAM)


def test_a_next_hop_that_is_down_or_is_spamd_under_another_name_means_451(make_filter):
    spamd = make_filter()
    spamd.start()
    with Dialogue(spamd.port) as client:
        assert client.say(b"MAIL FROM:<a@b>").startswith("451")
        assert f"127.0.0.1:{spamd.next_hop_port} cannot be reached" in spamd.log
        spamd.reload(smtp={"next_hop": f"127.1:{spamd.port}"})
        wait_until(lambda: client.say(b"MAIL FROM:<a@b>").startswith("451") and "mail would loop" in spamd.log)


def test_systemd_is_told_of_readiness(spamd):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0spamd-test-{spamd.port}")
        systemd.settimeout(30)
        spamd.start(env=os.environ | {"NOTIFY_SOCKET": f"@spamd-test-{spamd.port}"})
        assert systemd.recv(100) == b"READY=1"


BUGS = """
import socket, sys
from spamd.cli.main import main
from spamd.scan import judge
from spamd.policy import header_edits

def failing(real, word):
    def wrapper(first, *rest, **options):
        if word in first:
            raise ValueError(first)
        return real(first, *rest, **options)
    return wrapper

judge.read_message = failing(judge.read_message, b"secret scoring bug")
header_edits.splice = failing(header_edits.splice, b"secret relay bug")
socket.getfqdn = socket.gethostbyaddr = None
main(sys.argv[sys.argv.index("serve"):])
"""


def test_a_bug_in_scoring_delivers_unscored_and_any_other_gets_451(spamd, sink):
    spamd.start(wrapper=[sys.executable, "-c", BUGS])
    with Dialogue(spamd.port) as client:
        assert client.send(b"\r\nsecret relay bug\r\n").startswith("451")
        assert client.send(b"\r\nsecret scoring bug\r\n").startswith("250")
    assert [m.headers["X-Spam-Status"] for m in sink.messages] == ["No, score=0.0 required=5.0 tests=UNSCORED"]
    assert "cannot score a message: ValueError at" in spamd.log
    assert "secret" not in spamd.log


@pytest.mark.parametrize(
    ("environment", "stamp"), [({}, r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d "), ({"JOURNAL_STREAM": "8:1"}, "")]
)
def test_each_line_of_the_log_starts_with_the_time_unless_the_journal_adds_it(spamd, environment, stamp):
    inherited = {name: value for name, value in os.environ.items() if name != "JOURNAL_STREAM"}
    spamd.start(env=inherited | environment).send(HAM)
    assert re.search(rf"(?ms)^{stamp}spamd \S+ is ready.*^{stamp}queue_id=- client=127.0.0.1 ", spamd.log)


def overwrite_the_middle(path):
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(b"\x55" * 500_000)


@pytest.mark.parametrize("damage", [os.unlink, lambda path: os.truncate(path, 5000), overwrite_the_middle])
def test_a_lost_or_damaged_model_is_rebuilt_before_mail_is_scored(spamd, sink, damage):
    spamd.train()
    (before,) = spamd.json("check", stdin=SPAM)
    damage(spamd.state / "model")
    spamd.start()
    assert status_of(spamd, sink, SPAM).startswith("Yes")
    assert spamd.json("check", stdin=SPAM) == [before]


def test_a_damaged_log_is_left_alone_while_mail_flows_and_reports_wait_for_the_restore(spamd, sink):
    spamd.train().run("backup", "saved")
    log = spamd.state / "lessons.sqlite"
    log.write_bytes(b"garbage" * 1000)
    spamd.start()
    assert status_of(spamd, sink, SPAM).startswith("Yes")
    assert "spamd restore" in spamd.log
    assert "spamd restore" in spamd.run("learn", "spam", stdin=SEMINARS.message(1)).stderr
    assert log.read_bytes() == b"garbage" * 1000
    spamd.run("restore", "saved")
    wait_until(lambda: status_of(spamd, sink, SEMINARS.message(1)).startswith("Yes"))
    assert [path.read_bytes() for path in spamd.state.glob("lessons-damaged-*.sqlite")] == [b"garbage" * 1000]


def test_a_locked_log_holds_up_no_mail_and_loses_no_report(spamd, sink):
    spamd.train().start()
    with closing(sqlite3.connect(spamd.state / "lessons.sqlite")) as hog:
        hog.execute("BEGIN EXCLUSIVE")
        assert spamd.json("learn", "spam", stdin=SEMINARS.message(1))[0]["waiting"] == 1
        assert status_of(spamd, sink, SPAM).startswith("Yes")
    wait_until(lambda: status_of(spamd, sink, SEMINARS.message(1)).startswith("Yes"))


def test_unreported_mail_is_learnt_after_the_delay_and_across_a_restart(spamd, sink):
    spamd.train().start()
    spamd.run("learn", "spam", stdin=PILLS.message(200))
    unreported, reported, exempt = (SEMINARS.message(1), WORK.message(201), WORK.message(202))
    for raw in (unreported, reported, SPAM):
        spamd.send(raw)
    spamd.send(exempt, to="postmaster@example.org")
    spamd.stop()
    (status,) = spamd.json("status")
    assert (status["day"]["messages"], status["day"]["spam"], status["guessing_paused"]) == (4, 1, "")
    assert spamd.json("lessons", "--source", "guess") == []
    spamd.run("learn", "ham", stdin=reported)
    spamd.configure(learning={"guess_after_hours": 1e-6}).start()
    wait_until(lambda: spamd.json("status")[0]["unreported_waiting"] == 0)
    assert [lesson["source"] for lesson in spamd.json("lessons", "-", stdin=unreported)] == ["guess"]
    assert len(spamd.json("lessons", "--source", "guess")) == 1
