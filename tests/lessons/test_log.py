"""One suite for both kinds of log."""

import random
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest

from spamd.demo.samples import HAM_KINDS, SPAM_KINDS
from spamd.errors import SpamdError
from spamd.features.families import vectorize
from spamd.features.vector import from_bytes, to_bytes
from spamd.lessons.backup import back_up, merge, restore
from spamd.lessons.lesson import GUESS, IMPORT, Lesson, Selection
from spamd.lessons.mixing import mix_if_sorted
from spamd.mail.message import read_message

KINDS = (*SPAM_KINDS, *HAM_KINDS)


@cache
def stored_form(number):
    message = read_message(KINDS[number % len(KINDS)].message(number))
    return message.key(), to_bytes(vectorize(message))


def lesson(number, spam=True, source="cli", user="", time=100.0):
    return Lesson(*stored_form(number), spam, source, user, time)


def scores(site):
    """What the model makes of some mail, for the site and for two users."""
    assert site.writer.wait(patience=30)
    site.writer.close()
    model = site.model()
    vectors = [from_bytes(stored_form(number)[1]) for number in range(12)]
    return model.totals(), [model.score(vector, user).points for vector in vectors for user in ("", "ann", "bob")]


def whole_table(site):
    scores(site)
    rows, tally = site.model().table.read(np.arange(len(site.model().table)))
    return rows.tobytes(), tally


def test_reporting_twice_counts_once_and_the_opposite_replaces_it(site):
    outcomes = site.log.append([lesson(1), lesson(1), lesson(1, False), lesson(1, False), lesson(1, True, user="ann")])
    assert outcomes == ["learnt", "known", "changed", "known", "learnt"]
    assert site.log.counts() == {("cli", False): 1, ("cli", True): 1}
    assert [entry.replaces for entry in site.log.entries(0, 9)] == [None, lesson(1), None]


def test_a_guess_yields_to_any_report_and_is_overruled_once(site):
    guess = lesson(1, False, GUESS)
    reports = [lesson(1, user="ann"), lesson(1, user="bob"), lesson(1)]
    assert site.log.append([guess, guess, *reports, guess]) == ["learnt", "known", *["learnt"] * 3, "known"]
    assert [entry.replaces for entry in site.log.entries(0, 9)] == [None, guess, None, None]
    assert site.log.counts() == {("cli", True): 3}


def test_a_report_that_waited_yields_to_a_newer_one(site):
    site.log.append([lesson(1, False, time=200)])
    assert site.log.append([lesson(1, time=150), lesson(1, time=250)], late=True) == ["known", "changed"]


def test_an_import_never_overrules_a_report(site):
    outcomes = site.log.append([lesson(1, True, IMPORT), lesson(1, False), lesson(1, True, IMPORT)])
    assert outcomes == ["learnt", "changed", "known"]


def test_a_failed_append_stores_nothing(site):
    def lessons():
        yield lesson(1)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        site.log.append(lessons())
    assert site.log.head().position == 0


def test_only_reports_count_as_the_last_report(site):
    site.log.append([lesson(1, source=IMPORT, time=300), lesson(2, False, GUESS, time=400)])
    assert site.log.last_report_time() is None
    site.log.append([lesson(3, time=200), lesson(4, source="imap", time=250)])
    assert site.log.last_report_time() == 250


def test_user_names_stay_text(site):
    name = "o'brien%s?); DROP TABLE spamd_lessons; --é"
    site.log.append([lesson(1, user=name), lesson(2)])
    assert [record.user for record in site.log.records(Selection(user=name), 9)] == [name]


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
def test_forgetting_gives_the_model_that_would_exist_without_those_lessons(make_site, selection, gone):
    site, other = make_site(), make_site()
    site.log.append(HISTORY)
    scores(site)
    kept = [old for at, old in enumerate(HISTORY) if not gone(at, old)]
    other.log.append(kept)
    assert site.log.forget(selection) == len(HISTORY) - len(kept)
    assert whole_table(site) == whole_table(other)


@pytest.mark.parametrize("seed", range(6))
def test_any_sequence_of_learning_and_forgetting_equals_a_rebuild(site, seed):
    chance = random.Random(seed)
    for time in range(120):
        number, user = chance.randrange(12), chance.choice(["", "ann", "bob"])
        if chance.random() < 0.04 and time < 90:
            site.log.forget(chance.choice([Selection(user=user), Selection(keys=(stored_form(number)[0],))]))
        elif chance.random() < 0.2:
            site.log.append([lesson(number, False, GUESS, "", time)])
        else:
            site.log.append([lesson(number, chance.random() < 0.5, chance.choice([IMPORT, "imap"]), user, time)])
        if chance.random() < 0.5:
            site.writer.wait()
    followed = whole_table(site)
    site.state.model.unlink()
    assert whole_table(site) == followed


def test_past_the_cap_the_oldest_guesses_leave_and_what_people_taught_stays(site):
    site.log.append([lesson(0), *(lesson(n, False, GUESS, time=n) for n in range(1, 22))])
    assert (site.log.trim(guessed=True, limit=21), site.log.trim(guessed=True, limit=20)) == (0, 3)
    assert [record.time for record in site.log.records(Selection(), 99)] == [*range(21, 3, -1), 100]


def test_reports_do_not_wait_for_a_rebuild(site):
    site.log.append(lesson(n, n % 5 < 2, IMPORT) for n in range(400))
    site.writer.wait()
    site.log.forget(Selection(ids=(1,)))
    site.log.append([lesson(500, user="ann")])
    site.writer.step()
    assert site.model().knows("ann")
    assert not site.writer.is_current()


def test_writers_at_once_lose_nothing_and_every_host_reaches_the_same_model(make_site):
    first = make_site()
    hosts = [first, make_site(beside=first), make_site(beside=first)]

    def teach(host):
        for number in range(hosts.index(host), 90, 3):
            host.log.append([lesson(number, number % 5 < 2)])
            scores(host)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(teach, hosts))
    assert sum(first.log.counts().values()) == 90
    assert len({repr(scores(host)) for host in [*hosts, make_site(beside=first)]}) == 1


def test_a_restored_backup_gives_the_same_scores_and_keeps_what_it_replaced(make_site, tmp_path):
    site, other = make_site(), make_site()
    site.log.append(HISTORY)
    other.log.append([lesson(99)])
    scores(other)
    assert back_up(site.log, tmp_path / "backup") == len(HISTORY)
    count, kept = restore(other.log, other.state, tmp_path / "backup")
    assert (count, whole_table(other)) == (len(HISTORY), whole_table(site))
    assert restore(other.log, other.state, kept)[0] == 1


@pytest.mark.parametrize("cut", [0, 100, 30_000])
def test_a_damaged_backup_changes_nothing(site, tmp_path, cut):
    site.log.append(HISTORY)
    back_up(site.log, tmp_path / "backup")
    (tmp_path / "cut").write_bytes((tmp_path / "backup").read_bytes()[:cut])
    head = site.log.head()
    with pytest.raises(SpamdError, match="not a whole backup"):
        restore(site.log, site.state, tmp_path / "cut")
    assert site.log.head() == head


def test_merging_a_log_twice_adds_it_once(make_site, tmp_path):
    site, other = make_site(), make_site()
    site.log.append(HISTORY)
    back_up(site.log, tmp_path / "backup")
    assert [merge(other.log, tmp_path / "backup") for _ in range(2)] == [(len(HISTORY), 0), (0, len(HISTORY))]
    assert whole_table(other) == whole_table(site)


def test_a_report_that_comes_during_a_restore_is_kept(make_site, tmp_path, monkeypatch):
    site = make_site()
    site.log.append([lesson(1)])
    back_up(site.log, tmp_path / "backup")
    replace = site.log.replace
    monkeypatch.setattr(site.log, "replace", lambda *a, **k: (site.log.append([lesson(2)]), replace(*a, **k))[1])
    restore(site.log, site.state, tmp_path / "backup")
    assert list(site.log.everything()) == [lesson(1), lesson(2)]


def test_a_backup_replaces_only_a_backup_and_never_with_nothing(make_site, tmp_path):
    site, empty = make_site(), make_site()
    site.log.append([lesson(1)])
    (tmp_path / "notes").write_text("precious")
    assert [back_up(site.log, tmp_path / "backup") for _ in range(2)] == [1, 1]
    for log, name in ((empty.log, "backup"), (site.log, "notes")):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(SpamdError, match="was not replaced"):
            back_up(log, tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


@pytest.mark.parametrize(("labels", "is_sorted"), [("h" * 60 + "s" * 60 + "hsh", True), ("s" * 60 + "hhs" * 40, False)])
def test_a_long_run_of_one_class_is_mixed_unless_enough_follows_it(site, labels, is_sorted):
    site.log.append(lesson(number, label == "s", IMPORT) for number, label in enumerate(labels))
    assert mix_if_sorted(site.log) == is_sorted


def test_imports_sorted_by_label_end_as_the_model_of_mixed_ones(make_site):
    site, other = make_site(), make_site()
    spam, ham = ([lesson(2 * n + label, bool(label), IMPORT) for n in range(25)] for label in (1, 0))
    site.log.append(spam)
    assert not mix_if_sorted(site.log)
    site.log.append(ham)
    other.log.append(each for pair in zip(ham, spam, strict=True) for each in pair)
    assert (mix_if_sorted(site.log), mix_if_sorted(other.log)) == (True, False)
    assert whole_table(site) == whole_table(other)
