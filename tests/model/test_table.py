import numpy as np
import pytest

from spamd.errors import ModelUnavailable
from spamd.model.table import ROW_WORDS, Table

SLOTS = np.array([2, 5], np.uint32)


def rows(value):
    return np.full((len(SLOTS), ROW_WORDS), value, np.uint32)


def seen(table):
    found, tally = table.read(SLOTS)
    return set(found.ravel().tolist()), tally[0], table.position


@pytest.fixture
def path(tmp_path):
    with (tmp_path / "model").open("w+b") as file:
        table = Table.create(8, model_version=1, descriptor=file.fileno())
    with table.update(position=1) as tally:
        table.write(SLOTS, rows(7))
        tally[0] = 1
    return tmp_path / "model"


def test_a_reader_sees_an_update_whole_or_not_at_all(path):
    writer, reader = Table.open(path, writable=True), Table.open(path)
    with writer.update(position=2) as tally:
        writer.write(SLOTS, rows(8))
        writer.write(SLOTS, rows(9))
        tally[0] = 2
        assert seen(reader) == ({7}, 1, 1)
    assert seen(reader) == ({9}, 2, 2)


def test_the_next_writer_undoes_what_a_killed_one_left(path):
    Table.open(path, writable=True).write(SLOTS, rows(8))
    table = Table.open(path, writable=True)
    table.roll_back()
    assert table.draft(SLOTS).tolist() == rows(7).tolist()
    assert table.verify()


def test_damage_is_found_and_then_refused(path):
    with path.open("r+b") as file:
        file.seek(-1, 2)
        file.write(b"\1")
    assert not Table.open(path, writable=True).verify()
    with pytest.raises(ModelUnavailable, match="damaged"):
        Table.open(path)
