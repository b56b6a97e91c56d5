"""The quarantine's Maildir, which people and mail readers also put their hands in."""

import os
import shutil

import pytest

from spamd.errors import SpamdError
from spamd.quarantine.store import Quarantine
from tests.formats.test_formats import FORMAT_1

(HELD,) = (FORMAT_1 / "quarantine" / "new").iterdir()
FOREIGN = ["new/2024-notes.Mail", "new/17.M1P2.host,S=9", "cur/1.Meeting.txt", "cur/.DS_Store", "new/5.M1Rab.bak"]


@pytest.fixture
def folder(tmp_path):
    for name in ("new", "cur"):
        (tmp_path / name).mkdir()
    return tmp_path


def test_expiry_passes_over_foreign_files_and_leaves_them(folder):
    for name in [*FOREIGN, "new/1.M1Ra", "new/2.M1Ra:2,", "cur/3.M1Ra", "cur/4.M1Ra,S=9:2,S", "new/99999999999.M1Ra"]:
        shutil.copy(HELD, folder / name)
    (folder / "new" / "6.M1Ra").mkdir()
    quarantine = Quarantine(folder)
    assert list(quarantine.expire(30)) == ["4.M1Ra", "3.M1Ra", "2.M1Ra", "1.M1Ra"]
    assert quarantine.ids() == ["99999999999.M1Ra"]
    assert all((folder / name).exists() for name in FOREIGN)


def test_expiry_goes_on_when_a_message_is_released_meanwhile(folder):
    for number in (1, 2, 3):
        shutil.copy(HELD, folder / "new" / f"{number}.M1Ra")
    expiry = Quarantine(folder).expire(30)
    assert next(expiry) == "3.M1Ra"
    Quarantine(folder).remove("2.M1Ra")
    assert list(expiry) == ["1.M1Ra"]


def test_a_message_is_found_after_a_mail_reader_has_moved_it(folder):
    quarantine, path = Quarantine(folder), shutil.copy(HELD, folder / "new" / "1.M1Ra")
    (held_id,) = quarantine.ids()
    for name in ("1.M1Ra:2,", "1.M1Ra:2,S"):
        path = path.rename(folder / "cur" / name)
        assert quarantine.describe(held_id).subject == "held"
    os.unlink(path)
    with pytest.raises(SpamdError, match="no message"):
        quarantine.describe(held_id)


def test_removals_in_bulk_reach_the_disk_together_even_after_a_failure(folder, monkeypatch):
    for name in ("new/1.M1Ra", "new/2.M1Ra", "new/3.M1Ra"):
        shutil.copy(HELD, folder / name)
    quarantine, synced = Quarantine(folder), []
    monkeypatch.setattr("spamd.quarantine.store.sync_folder", lambda path: synced.append(os.listdir(path)))
    with pytest.raises(SpamdError), quarantine.in_bulk():
        for held_id in ("1.M1Ra", "2.M1Ra", "9.M1Ra"):
            quarantine.remove(held_id)
    quarantine.remove("3.M1Ra")
    assert synced == [["3.M1Ra"], []]
