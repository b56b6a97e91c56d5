"""One suite for both kinds of log."""

import random
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest

from spamd.demo.samples import HAM_KINDS, SPAM_KINDS
from spamd.errors import SpamdError
from spamd.evaluation.replay import MemoryLog
from spamd.features.vector import from_bytes, to_bytes
from spamd.lessons.backup import back_up, merge, restore
from spamd.lessons.lesson import GUESS, IMPORT, Lesson, Selection, withheld_guess
from spamd.lessons.mixing import mix_if_sorted
from spamd.mail.message import read_message
from spamd.model.learner import Model
from tests.harness.vectors import vectorize

KINDS = (*SPAM_KINDS, *HAM_KINDS)


@cache
def stored_form(number):
    message = read_message(KINDS[number % len(KINDS)].message(number))
    return message.key(), to_bytes(vectorize(message))


def lesson(number, spam=True, source="cli", user="", time=100.0):
    return Lesson(*stored_form(number), spam, source, user, time)


def scores(store):
    """What the model makes of some mail, for the site and for two users."""
    assert store.writer.wait(timeout=30)
    store.writer.close()
    model = store.model()
    vectors = [from_bytes(stored_form(number)[1]) for number in range(12)]
    return model.totals(), [model.score(vector, user).points for vector in vectors for user in ("", "ann", "bob")]


def whole_table(store):
    scores(store)
    rows, tally = store.model().table.read(np.arange(len(store.model().table), dtype=np.uint32))
    return rows.tobytes(), tally


def test_reporting_twice_counts_once_and_the_opposite_replaces_it(store):
    outcomes = store.log.append([lesson(1), lesson(1), lesson(1, False), lesson(1, False), lesson(1, True, user="ann")])
    assert outcomes == ["learnt", "known", "changed", "known", "learnt"]
    assert store.log.counts() == {("cli", False): 1, ("cli", True): 1}
    assert [entry.replaces for entry in store.log.entries(0, 9)] == [None, lesson(1), None]


def test_a_guess_yields_to_any_report_and_is_overruled_once(store):
    guess = lesson(1, False, GUESS)
    reports = [lesson(1, user="ann"), lesson(1, user="bob"), lesson(1)]
    assert store.log.append([guess, guess, *reports, guess]) == ["learnt", "known", *["learnt"] * 3, "known"]
    assert [entry.replaces for entry in store.log.entries(0, 9)] == [None, guess, None, None]
    assert store.log.counts() == {("cli", True): 3}


def test_a_report_that_waited_yields_to_a_newer_one(store):
    store.log.append([lesson(1, False, time=200)])
    assert store.log.append([lesson(1, time=150), lesson(1, time=250)], late=True) == ["known", "changed"]


def test_an_import_never_overrules_a_report(store):
    outcomes = store.log.append([lesson(1, True, IMPORT), lesson(1, False), lesson(1, True, IMPORT)])
    assert outcomes == ["learnt", "changed", "known"]


def test_a_failed_append_stores_nothing(store):
    def lessons():
        yield lesson(1)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        store.log.append(lessons())
    assert store.log.head().position == 0


def test_only_reports_count_as_the_last_report(store):
    store.log.append([lesson(1, source=IMPORT, time=300), lesson(2, False, GUESS, time=400)])
    assert store.log.last_report_time() is None
    store.log.append([lesson(3, time=200), lesson(4, source="imap", time=250)])
    assert store.log.last_report_time() == 250


def test_user_names_stay_text(store):
    name = "o'brien%s?); DROP TABLE spamd_lessons; --é"
    store.log.append([lesson(1, user=name), lesson(2)])
    assert [record.user for record in store.log.records(Selection(user=name), 9)] == [name]


HISTORY = [lesson(n, n % 5 < 2, user=("", "ann", "bob")[n % 3], time=n) for n in range(30)]
HISTORY += [lesson(1, False, user="ann", time=30), lesson(1, True, user="ann", time=31)]


@pytest.mark.parametrize(
    ("selection", "gone"),
    [
        (Selection(user="ann"), lambda at, old: old.user == "ann"),
        (Selection(since=20), lambda at, old: old.time >= 20),
        (Selection(user="bob", since=20), lambda at, old: old.user == "bob" and old.time >= 20),
        (
            Selection(keys=(stored_form(1)[0], *(bytes([n % 256, n // 256]) for n in range(1200)))),
            lambda at, old: old.key == stored_form(1)[0],
        ),
        (Selection(ids=(31,)), lambda at, old: at == 30),
        (Selection(keys=()), lambda at, old: False),
    ],
)
def test_forgetting_gives_the_model_that_would_exist_without_those_lessons(make_store, selection, gone):
    store, other = make_store(), make_store()
    store.log.append(HISTORY)
    scores(store)
    kept = [old for at, old in enumerate(HISTORY) if not gone(at, old)]
    other.log.append(kept)
    assert store.log.forget(selection) == len(HISTORY) - len(kept)
    assert whole_table(store) == whole_table(other)


@pytest.mark.parametrize("seed", range(6))
def test_any_sequence_of_learning_and_forgetting_equals_a_rebuild(store, seed):
    chance = random.Random(seed)
    for time in range(120):
        number, user = chance.randrange(12), chance.choice(["", "ann", "bob"])
        if chance.random() < 0.04 and time < 90:
            store.log.forget(chance.choice([Selection(user=user), Selection(keys=(stored_form(number)[0],))]))
        elif chance.random() < 0.2:
            store.log.append([lesson(number, False, GUESS, "", time)])
        else:
            store.log.append([lesson(number, chance.random() < 0.5, chance.choice([IMPORT, "imap"]), user, time)])
        if chance.random() < 0.5:
            store.writer.wait()
    followed = whole_table(store)
    store.state.model.unlink()
    assert whole_table(store) == followed


def test_past_the_cap_the_oldest_guesses_leave_and_what_people_taught_stays(store):
    store.log.append([lesson(0), *(lesson(n, False, GUESS, time=n) for n in range(1, 22))])
    assert (store.log.trim(guessed=True, limit=21), store.log.trim(guessed=True, limit=20)) == (0, 3)
    assert [record.time for record in store.log.records(Selection(), 99)] == [*range(21, 3, -1), 100]


def test_reports_do_not_wait_for_a_rebuild(store):
    store.log.append(lesson(n, n % 5 < 2, IMPORT) for n in range(400))
    store.writer.wait()
    store.log.forget(Selection(ids=(1,)))
    store.log.append([lesson(500, user="ann")])
    store.writer.step()
    assert store.model().knows("ann")
    assert not store.writer.is_current()


def test_writers_at_once_lose_nothing_and_every_host_reaches_the_same_model(make_store):
    first = make_store()
    hosts = [first, make_store(beside=first), make_store(beside=first)]

    def teach(host):
        for number in range(hosts.index(host), 90, 3):
            host.log.append([lesson(number, number % 5 < 2)])
            scores(host)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(teach, hosts))
    assert sum(first.log.counts().values()) == 90
    assert len({repr(scores(host)) for host in [*hosts, make_store(beside=first)]}) == 1


def test_a_restored_backup_gives_the_same_scores_and_keeps_what_it_replaced(make_store, tmp_path):
    store, other = make_store(), make_store()
    store.log.append(HISTORY)
    other.log.append([lesson(99)])
    scores(other)
    assert back_up(store.log, tmp_path / "backup") == len(HISTORY)
    count, kept = restore(other.log, other.state, tmp_path / "backup")
    assert (count, whole_table(other)) == (len(HISTORY), whole_table(store))
    assert restore(other.log, other.state, kept)[0] == 1


@pytest.mark.parametrize("cut", [0, 100, 30_000])
def test_a_damaged_backup_changes_nothing(store, tmp_path, cut):
    store.log.append(HISTORY)
    back_up(store.log, tmp_path / "backup")
    (tmp_path / "cut").write_bytes((tmp_path / "backup").read_bytes()[:cut])
    head = store.log.head()
    with pytest.raises(SpamdError, match="not a whole backup"):
        restore(store.log, store.state, tmp_path / "cut")
    assert store.log.head() == head


def test_merging_a_log_twice_adds_it_once(make_store, tmp_path):
    store, other = make_store(), make_store()
    store.log.append(HISTORY)
    back_up(store.log, tmp_path / "backup")
    assert [merge(other.log, tmp_path / "backup") for _ in range(2)] == [(len(HISTORY), 0), (0, len(HISTORY))]
    assert whole_table(other) == whole_table(store)


def test_a_report_that_comes_during_a_restore_is_kept(make_store, tmp_path, monkeypatch):
    store = make_store()
    store.log.append([lesson(1)])
    back_up(store.log, tmp_path / "backup")
    replace = store.log.replace
    monkeypatch.setattr(store.log, "replace", lambda *a, **k: (store.log.append([lesson(2)]), replace(*a, **k))[1])
    restore(store.log, store.state, tmp_path / "backup")
    assert list(store.log.everything()) == [lesson(1), lesson(2)]


def test_a_backup_replaces_only_a_backup_and_never_with_nothing(make_store, tmp_path):
    store, empty = make_store(), make_store()
    store.log.append([lesson(1)])
    (tmp_path / "notes").write_text("precious")
    assert [back_up(store.log, tmp_path / "backup") for _ in range(2)] == [1, 1]
    for log, name in ((empty.log, "backup"), (store.log, "notes")):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(SpamdError, match="was not replaced"):
            back_up(log, tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


@pytest.mark.parametrize(("labels", "is_sorted"), [("h" * 60 + "s" * 60 + "hsh", True), ("s" * 60 + "hhs" * 40, False)])
def test_a_long_run_of_one_class_is_mixed_unless_enough_follows_it(store, labels, is_sorted):
    store.log.append(lesson(number, label == "s", IMPORT) for number, label in enumerate(labels))
    assert mix_if_sorted(store.log) == is_sorted


def test_imports_sorted_by_label_end_as_the_model_of_mixed_ones(make_store):
    store, other = make_store(), make_store()
    spam, ham = ([lesson(2 * n + label, bool(label), IMPORT) for n in range(25)] for label in (1, 0))
    store.log.append(spam)
    assert not mix_if_sorted(store.log)
    store.log.append(ham)
    other.log.append(each for pair in zip(ham, spam, strict=True) for each in pair)
    assert (mix_if_sorted(store.log), mix_if_sorted(other.log)) == (True, False)
    assert whole_table(store) == whole_table(other)


def test_trimming_keeps_both_classes_mixed_and_reports_before_imports(store):
    store.log.append([lesson(0, False, "imap", "ann"), *(lesson(n, False, IMPORT) for n in range(1, 40))])
    store.log.append([lesson(40, False, GUESS), *(lesson(n) for n in range(40, 100))])
    assert store.log.trim(guessed=False, limit=60) == 46
    assert store.log.counts() == {("imap", False): 1, (IMPORT, False): 26, ("cli", True): 27}
    assert 8 < sum(entry.lesson.spam for entry in store.log.entries(0, 20)) < 12
    store.log.trim(guessed=False, limit=1)
    assert scores(store)[0].ready


def test_trimming_vetoes_neither_costs_a_guess_nor_revives_one(store):
    store.log.append(lesson(n, False, GUESS) for n in range(3))
    store.log.append(withheld_guess(stored_form(n)[0], 100) for n in range(2, 9))
    assert store.log.trim(guessed=True, limit=4)
    assert store.log.counts() == {(GUESS, False): 2}
    assert scores(store)[0].guessed_ham == 2


def test_a_report_dated_by_a_wrong_clock_does_not_outrank_later_ones(store):
    store.log.append([lesson(1, time=1e11)])
    assert store.log.last_report_time() < 1e10
    assert store.log.append([lesson(1, False, time=200)], late=True) == ["changed"]
    assert store.log.last_report_time() == 200


def test_evaluate_learns_what_the_log_does(store):
    chance, model = random.Random(1), Model.create(1 << 14)
    memory_log = MemoryLog(model)
    for time in range(200):
        source, user = chance.choice([(GUESS, ""), (IMPORT, ""), ("imap", ""), ("imap", "ann"), (IMPORT, "bob")])
        each = lesson(chance.randrange(12), source != GUESS and chance.random() < 0.5, source, user, time)
        store.log.append([each])
        memory_log.teach(each)
    assert whole_table(store)[0] == model.table.read(np.arange(len(model.table), dtype=np.uint32))[0].tobytes()


def test_a_batch_has_the_outcomes_of_its_lessons_one_by_one(make_store):
    chance, (together, singly) = random.Random(0), (make_store().log, make_store().log)
    lessons = [
        Lesson(
            bytes([chance.randrange(90)]),
            bytes([chance.randrange(2)]) * 4,
            chance.random() < 0.5,
            chance.choice([IMPORT, GUESS, "cli"]),
            chance.choice(["", "ann"]),
            float(number),
            former_key=bytes([chance.randrange(256)]),
        )
        for number in range(300)
    ]
    assert together.append(lessons) == [singly.append([each])[0] for each in lessons]
    assert together.entries(0, 300) == singly.entries(0, 300)


def test_lessons_that_are_put_back_go_last_only_where_their_place_is_taken(store):
    first, second, third, other = (Lesson(bytes([number]), bytes(4), True, "cli", "", 1.0) for number in range(4))
    store.log.append([first])
    assert store.log.reinstate([(1, 1, other), (1, 1, first), (2, 2, second), (3, 3, third)]) == 3
    assert [entry.lesson for entry in store.log.entries(0, 9)] == [first, second, third, other]
