import pytest
from msgspec.structs import replace

from spamd.demo.samples import training_mail
from spamd.errors import SpamdError
from spamd.evaluation.folds import cross_validate, split
from spamd.evaluation.measures import measure
from spamd.evaluation.replay import Readers, replay
from tests.evaluation.invented import SMALL, corpus, labelled, unwatched


def test_every_message_is_held_out_once_and_each_class_is_dealt_evenly():
    messages = corpus(30)
    folds = split(messages, 3, Readers(), unwatched)
    assert sorted(position for fold in folds for position in fold.held_out) == list(range(60))
    for fold in folds:
        assert sorted(fold.training + fold.held_out) == list(range(60))
        assert sum(messages[position][0] for position in fold.held_out) == 10
        assert fold.labels == [messages[position][0] for position in fold.training]


def test_copies_of_a_message_share_a_fold():
    for fold in split(labelled(training_mail(30) * 2), 3, Readers(), unwatched):
        assert {(position + 60) % 120 for position in fold.held_out} == set(fold.held_out)


def test_the_seed_decides_the_folds_and_the_wrong_labels():
    first, again, other = (split(corpus(30), 3, Readers(wrong_labels=0.3, seed=seed), unwatched) for seed in (1, 1, 2))
    assert first == again != other
    told = zip(first[0].training, first[0].labels, strict=True)
    assert 5 < sum(label != (position % 2 == 0) for position, label in told) < 20


def test_a_held_out_message_is_scored_by_a_filter_that_learnt_only_the_other_folds():
    messages = corpus(30)
    folds = split(messages, 3, Readers(), unwatched)
    position = folds[2].held_out[-1]
    *_, expected = replay([messages[each] for each in (*folds[2].training, position)], SMALL)
    assert cross_validate(messages, folds, SMALL, unwatched)[position] == expected


def test_mail_that_is_sorted_by_label_does_no_harm():
    messages = labelled(sorted(training_mail(30)))
    results = cross_validate(messages, split(messages, 3, Readers(), unwatched), SMALL, unwatched)
    assert [result.name for result in results] == [stored.name for _, stored in messages]
    assert measure(results).one_minus_auc.share == 0


def test_folds_that_leave_the_filter_in_its_cold_start_are_refused():
    with pytest.raises(SpamdError, match=r"too little mail for 2 folds.*needs 5 more spam and 5 more ham"):
        cross_validate(corpus(30), split(corpus(30), 2, Readers(), unwatched), SMALL, unwatched)


def test_the_sites_own_subject_tag_is_not_learnt():
    settings = replace(SMALL, actions=replace(SMALL.actions, subject_tag="(Unwanted)"))
    plain = list(training_mail(30))
    tagged = [(spam, raw.replace(b"Subject: ", b"Subject: (Unwanted) ") if spam else raw) for spam, raw in plain]
    folds = split(labelled(plain), 3, Readers(), unwatched)
    first, second = (cross_validate(labelled(mail), folds, settings, unwatched) for mail in (plain, tagged))
    assert first == second
