import gc
import os
import pwd
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from spamd.demo.samples import PILLS, SEMINARS
from spamd.errors import Damaged, ModelUnavailable
from spamd.lessons import replay
from spamd.model import table
from tests.harness.basics import require
from tests.protocols.test_daemon import overwrite_the_middle

SPAM = PILLS.message(100)


def test_a_model_that_lost_pages_in_a_power_cut_is_rebuilt_after_the_boot(spamd, monkeypatch):
    with spamd.train().store() as store:
        before = spamd.judge(store)(SPAM).verdict
    overwrite_the_middle(spamd.state / "model")
    damaged = (spamd.state / "model").stat().st_ino
    monkeypatch.setattr(table.Table, "verified_since_boot", lambda _: False)
    with spamd.store() as store:
        store.writer.wait()
        assert spamd.judge(store)(SPAM).verdict == before
    assert (spamd.state / "model").stat().st_ino != damaged


def test_an_older_log_put_back_by_hand_takes_the_model_with_it(spamd):
    before = spamd.train().json("check", stdin=SEMINARS.message(1))
    shutil.copy(spamd.state / "lessons.sqlite", spamd.folder / "copy")
    spamd.run("learn", "spam", stdin=SEMINARS.message(1))
    assert spamd.json("check", stdin=SEMINARS.message(1)) != before
    shutil.copy(spamd.folder / "copy", spamd.state / "lessons.sqlite")
    for number in (1, 2):  # past the model's position, before any writer looks
        spamd.run("learn", "spam", stdin=PILLS.message(100 + number))
    followed = spamd.json("check", stdin=SEMINARS.message(1))
    (spamd.state / "model").unlink()
    assert spamd.json("check", stdin=SEMINARS.message(1)) == followed


def test_a_missing_log_beside_a_taught_model_is_damage_until_it_is_restored(spamd):
    spamd.train().run("backup", "saved")
    (spamd.state / "lessons.sqlite").unlink()
    assert "it is missing" in spamd.run("backup", "saved", status=2).stderr
    spamd.run("check", stdin=SPAM, status=1)
    assert "Restored 60 lessons" in spamd.run("restore", "saved").stdout


def test_a_command_does_not_wait_for_ever_on_a_writer_that_is_stuck(spamd, monkeypatch):
    monkeypatch.setattr(replay, "_STUCK_SECONDS", 0.1)
    with spamd.store() as stuck, spamd.store() as store, pytest.raises(ModelUnavailable, match="stuck"):
        assert stuck.writer.acquire()
        store.writer.wait()


def test_an_emptied_log_is_damage_and_not_a_fresh_start(spamd):
    log = spamd.train().state / "lessons.sqlite"
    log.write_bytes(b"")
    with spamd.store() as store, pytest.raises(Damaged):
        store.log.head()
    assert log.read_bytes() == b""


@pytest.mark.parametrize("command", ["serve", "status", "check", "learn spam"])
def test_a_newer_format_is_refused(spamd, command):
    with closing(sqlite3.connect(spamd.train().state / "lessons.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 99")
    assert "has format 99, from a newer spamd" in spamd.run(*command.split(), stdin=SPAM, status=2).stderr


def test_what_root_writes_belongs_to_the_owner_of_the_state(spamd):
    require("chown", "coreutils", root=True)
    owner = pwd.getpwnam("nobody").pw_uid
    spamd.state.mkdir()
    os.chown(spamd.state, owner, -1)
    spamd.train().run("status")
    assert {path.stat().st_uid for path in spamd.state.rglob("*")} == {owner}


def test_a_throttled_rebuild_gives_the_same_model(spamd):
    with spamd.train().store() as store:
        before = spamd.judge(store)(SPAM).verdict, store.model().totals(), store.model().table.generation
        store.log.reorder([])
        assert store.writer.acquire()
        while store.writer.step(throttled=True):
            pass
        assert (spamd.judge(store)(SPAM).verdict, store.model().totals()) == before[:2]
        assert store.model().table.generation != before[2]


def test_after_a_boot_a_lesson_dirties_only_the_pages_that_it_changes(spamd, monkeypatch):
    def written():
        return int(Path("/proc/thread-self/io").read_text().split("write_bytes:")[1].split()[0])

    spamd.configure(learning={"capacity_bits": 22}).train()
    gc.collect()  # a file that is mapped stays in memory
    with (spamd.state / "model").open("rb") as file:
        os.fsync(file)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    with spamd.store() as store:
        assert store.writer.acquire()
        store.writer.verify()
        spamd.feedback(store).report(SPAM, True, "cli")
        before = written()
        store.writer.wait()
        assert written() - before < (spamd.state / "model").stat().st_size / 10
