"""Signals as a member of the score: their points, the site's history, and caution."""

import numpy as np
import pytest

from spamd.features.sender_entries import Proof, SenderFacts
from spamd.features.signal_entries import Channel, MailKind, signal_entries
from spamd.model.learner import SPAM_POINTS, Example, Model
from spamd.settings.signal_table import SIGNALS
from tests.model.made_up import Mail, is_flagged

PLAIN_SPAM = "FROM_CHEAP_TLD", "NAME_CLAIMS_BRAND", "LINK_TO_STORED_PAGE"


@pytest.fixture
def mail():
    return Mail()


def having(tokens, *names, kind=MailKind.PLAIN, domain="", network="", mailing_list="", proof=Proof.UNKNOWN, address=0):
    entries = signal_entries(names, Channel.named(kind, domain, network, *mailing_list.split()))
    return np.union1d(tokens, np.array(entries + SenderFacts(address, proof=proof).entries(), np.uint32))


def taught(mail, **ham):
    model = Model.create(1 << 18)
    for _ in range(60):
        model.learn(Example(having(mail.message(False), **ham), False, "import"))
        model.learn(Example(having(mail.message(True)), True, "import"))
    return model


def test_with_no_lessons_signals_alone_decide_and_a_rescue_overrules_them(mail):
    model, spam = Model.create(1 << 18), having(mail.message(False), *PLAIN_SPAM)
    assert model.score(spam).points == pytest.approx(sum(SIGNALS[name].points for name in PLAIN_SPAM))
    assert is_flagged(model, spam) and model.score(having(mail.message(True))).points == 0
    model.learn(Example(spam, False, "report", "ann"))
    assert not is_flagged(model, spam, "ann") and is_flagged(model, spam, "bob")


def test_lessons_move_a_signal_slowly_and_never_erase_it(mail):
    def points():
        return model.score(having(mail.message(True), "DMARC_FAIL_REJECT")).signals["DMARC_FAIL_REJECT"]

    model, built_in, seen = Model.create(1 << 18), SIGNALS["DMARC_FAIL_REJECT"].points, []
    for _ in range(300):
        model.learn(Example(having(mail.message(False), "DMARC_FAIL_REJECT", *PLAIN_SPAM), False, "import"))
        seen.append(points())
    assert 0.95 * built_in < seen[0] < built_in and seen[-1] == pytest.approx(built_in / 2)


def test_fixed_points_replace_those_of_a_signal_or_add_one(mail):
    fixed = {"SPF_FAIL": 0.25, "DKIM_FAIL": 9, "OUR_RULE": 2}
    model, vector = mail.trained(), having(mail.message(False), "SPF_FAIL")
    score = model.score(vector, signals=model.read_signals(vector, fixed))
    assert (score.signals, score.shares["signals"]) == ({"SPF_FAIL": 0.25, "OUR_RULE": 2}, 2.25)


def test_a_domains_history_counts_only_with_proof_and_goes_with_its_lessons(mail):
    def names(proof, network=""):
        return set(model.score(having(mail.message(False), domain="a", proof=proof, network=network)).signals)

    model = mail.trained()
    model.learn(Example(having(mail.message(False), domain="a", network="list"), False, "import"))
    assert names(Proof.PROVEN) == names(Proof.FAILED) == set()
    good = Example(having(mail.message(False), domain="a", proof=Proof.PROVEN), False, "import")
    model.learn(good)
    for _ in range(3):
        model.learn(Example(having(mail.message(True), domain="a", proof=Proof.FAILED), True, "import"))
    assert [names(proof) for proof in Proof] == [
        set(),
        {"DOMAIN_KNOWN_GOOD"},
        {"KNOWN_SENDER_UNPROVEN"},
        {"KNOWN_SENDER_FORGED"},
    ]
    assert names(Proof.FAILED, "list") == {"NETWORK_KNOWN_GOOD"}
    model.learn(Example(good.vector, True, "report"), replaces=good)
    model.learn(Example(having(mail.message(True), domain="a", proof=Proof.PROVEN), True, "report"))
    assert names(Proof.PROVEN) == {"DOMAIN_KNOWN_BAD"}


@pytest.mark.parametrize(("network_of_ham", "names"), [("", set()), ("ours", {"NETWORK_KNOWN_BAD"})])
def test_a_network_is_bad_only_once_those_of_good_mail_are_known(mail, network_of_ham, names):
    model = taught(mail, network=network_of_ham)
    for _ in range(3):
        model.learn(Example(having(mail.message(True), network="theirs"), True, "report"))
    assert set(model.score(having(mail.message(False), network="theirs")).signals) == names


def test_a_word_for_word_forgery_gains_nothing_from_its_victim(mail):
    model, tokens = mail.trained(), mail.message(False)
    model.learn(Example(having(tokens, domain="a", proof=Proof.PROVEN, address=1), False, "import"))
    assert model.score(having(tokens, domain="a", proof=Proof.PROVEN, address=1)).points < 0
    assert is_flagged(model, having(tokens, "DMARC_FAIL", domain="a", proof=Proof.FAILED, address=1))


def test_one_users_rescue_of_an_unproven_sender_gives_the_name_no_credit(mail):
    model, name = mail.trained(), mail.sender()[:25]
    forgery = having(mail.message(True, name), *PLAIN_SPAM)
    before = model.score(forgery).points
    model.learn(Example(having(mail.message(False, name)), False, "report", "ann"))
    assert all(model.score(forgery, user).points > max(before - 0.2, SPAM_POINTS) for user in ("ann", "bob"))
    assert model.score(having(mail.message(True, name)), "ann").is_settled


def test_a_site_is_careful_with_the_kinds_that_its_good_mail_lacks(mail):
    def caution(model, **channel):
        return model.score(having(mail.message(True), **channel)).shares.get("caution", 0)

    only_a_list = taught(mail, mailing_list="users")
    assert only_a_list.lacking_kinds() == [MailKind.PLAIN, MailKind.DESIGNED]
    assert max(caution(only_a_list), caution(only_a_list, mailing_list="other")) < -2
    assert caution(only_a_list, mailing_list="users") == caution(only_a_list, mailing_list="forged users") == 0

    only_letters = taught(mail)
    assert only_letters.lacking_kinds() == [MailKind.DESIGNED] and caution(only_letters, kind=MailKind.DESIGNED) < -2
    assert caution(only_letters) == caution(only_letters, mailing_list="forged") == 0


def test_lessons_without_signals_keep_their_worth(mail):
    model = mail.trained()
    assert model.lacking_kinds() == []
    for spam in (True, False):
        tokens = mail.message(spam)
        assert model.score(having(tokens, kind=MailKind.DESIGNED)).points == pytest.approx(
            model.score(tokens).points, abs=0.01
        )


@pytest.mark.parametrize(
    ("names", "points"),
    [
        ("DMARC_FAIL_REJECT SPF_FAIL", 3.5),
        ("DMARC_FAIL_REJECT SPF_FAIL FORWARDED", 1),
        ("DMARC_FAIL_REJECT HELO_NOT_A_NAME BOUNCE_OF_OWN_MAIL", 1),
        ("DMARC_FAIL_REJECT SPF_FAIL OWN_DOMAIN_FORGED REPLY_TO_ELSEWHERE OWN_DOMAIN_SERVICE", 1),
        ("SENDER_UNPROVEN CLIENT_WITHOUT_NAME HELO_NOT_A_NAME", 1),
        ("DMARC_FAIL_REJECT OWN_DOMAIN_FORGED", 6.5),
        ("DMARC_FAIL_REJECT SPF_FAIL LINKS_ALL_ELSEWHERE", 5.6),
        ("DMARC_FAIL_REJECT SPF_FAIL FORWARDED WORDS_NEW_BANK_ACCOUNT", 6.2),
        ("DMARC_FAIL_REJECT OWN_DOMAIN_FORGED OWN_DOMAIN_SERVICE ATTACHMENT_SCRIPT", 8.5),
    ],
)
def test_failed_checks_count_in_full_only_beside_something_else_that_is_wrong(mail, names, points):
    score = Model.create(1 << 18).score(having(mail.message(False), *names.split()))
    assert score.points == pytest.approx(points)
