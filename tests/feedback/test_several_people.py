"""Reports by people who disagree, from the bytes of a message to each one's verdict."""

from itertools import permutations

import pytest
from msgspec.structs import replace

from spamd.demo.samples import CLUB, PILLS, SEMINARS, WORK, Kind, training_mail
from spamd.features.vector import to_bytes
from spamd.lessons.lesson import IMPORT
from spamd.mail.message import read_message
from spamd.model.learner import Example, Model
from spamd.scan.explanation import explain
from tests.harness.vectors import vectorize
from tests.model.made_up import Mail, is_flagged

ANN, BOB, EVE = "ann@example.org", "bob@example.org", "eve@example.org"
PITCH = Kind(
    "Coin Desk <profit@coins.example>",
    "Blaster 9",
    ("Your wallet can triple tonight",),
    (
        "Deposit {n} coins and watch your wallet triple overnight.",
        "Our trading robot never loses.",
        "Withdraw your profit at any hour.",
        "Only {n} seats remain in the investors circle.",
        "Send your wallet phrase to begin.",
    ),
)


def checked(raw, result):
    domain = read_message(raw).fields[0][1].rpartition(b"@")[2].strip(b"> \r\n")
    return b"Authentication-Results: mx.example.org; dmarc=%s header.from=%s\r\n%s" % (result.encode(), domain, raw)


class Site:
    def __init__(self, spamd, store):
        self.spamd, self.store = spamd, store

    def teach(self, *lessons):
        outcomes = self.spamd.feedback(self.store).teach(list(lessons))
        self.store.writer.wait()
        return outcomes

    def lesson(self, raw, spam, user="", source="imap"):
        return self.spamd.feedback(self.store).lesson(raw, spam, source, user)

    def report(self, raw, spam, user="", source="imap"):
        return self.teach(self.lesson(raw, spam, user, source))[0]

    def flags(self, raw, *users):
        judge = self.spamd.judge(self.store)
        return [each.verdict.spam for each in judge.for_each(judge.read(raw), users)]


@pytest.fixture
def site(make_filter):
    spamd = make_filter(lists={"authserv_ids": ["mx.example.org"]}).train()
    with spamd.store() as store:
        yield Site(spamd, store)


@pytest.mark.parametrize("order", list(permutations(range(3)))[::2])
def test_users_who_disagree_on_a_sender_have_their_way_at_once_in_any_order(site, order):
    reports = [(True, ANN), (False, BOB), (True, EVE)]
    for number in order:
        site.report(SEMINARS.message(number), *reports[number])
    site.teach(*(site.lesson(SEMINARS.message(number), True) for number in range(10, 20)))
    for threshold in (-3, 5, 12):
        site.spamd.configure(scoring={"threshold": threshold})
        assert site.flags(SEMINARS.message(50), ANN, BOB) == [True, False]


def test_a_users_word_on_a_sender_outlasts_a_full_table():
    mail = Mail()
    model, sender = mail.teach(Model.create(1 << 14), 100), mail.sender()
    model.learn(Example(mail.message(False, sender), True, "report", "kim"))
    for _ in range(300):
        mail.teach(model, 4).learn(Example(mail.message(False, sender), False, "guess"))
    assert model.totals().slots_used > 16_000
    assert [is_flagged(model, mail.message(False, sender), user) for user in ("kim", "lee")] == [True, False]


def test_a_users_last_word_on_a_sender_holds_and_each_message_stays_as_reported(site):
    first, second, later = map(SEMINARS.message, range(3))
    site.report(first, True, ANN)
    site.report(second, False, ANN)
    assert [site.flags(raw, ANN)[0] for raw in (first, second, later)] == [True, False, False]
    site.report(first, True, ANN)
    assert [site.flags(raw, ANN)[0] for raw in (first, second, later)] == [True, False, True]


def test_reports_stored_without_the_sender_family_hold_too(site):
    raw = SEMINARS.message(1)
    site.teach(replace(site.lesson(raw, True, ANN), vector=to_bytes(vectorize(read_message(raw)))))
    site.teach(*(site.lesson(SEMINARS.message(number), False, BOB) for number in range(10, 20)))
    assert site.flags(checked(SEMINARS.message(2), "pass"), ANN, BOB) == [True, False]


def test_one_user_does_not_junk_an_established_sender_for_colleagues_but_two_teach_the_site(site):
    judge, order = site.spamd.judge(site.store), SEMINARS.message(9)
    site.report(SEMINARS.message(0), False, source=IMPORT)
    before = judge(order, BOB).verdict.points
    for number in range(1, 4):
        site.report(SEMINARS.message(number), True, ANN)
    assert judge(order, BOB).verdict.points == pytest.approx(before, abs=0.01)
    assert site.flags(order, ANN) == [True]
    site.report(SEMINARS.message(5), True, EVE)
    assert judge(order, BOB).verdict.points > before + 0.3


def test_a_new_campaign_that_one_user_reports_is_caught_for_all(site):
    site.teach(*(site.lesson(raw, spam, source=IMPORT) for spam, raw in training_mail(150)))
    assert site.flags(PITCH.message(2), BOB) == [False]
    site.report(PITCH.message(1), True, ANN)
    assert site.flags(PITCH.message(2), ANN, BOB) == [True, True]


@pytest.mark.parametrize("author", ["Bob <bob@example.org>", "Ann <ann@example.org>", WORK.author])
@pytest.mark.parametrize("result", ["fail", "none"])
def test_reporting_a_forgery_junks_its_kind_and_not_the_true_sender(site, author, result):
    forged, true = replace(PITCH, author=author), replace(WORK, author=author)
    site.report(checked(true.message(200), "pass"), False, source=IMPORT)
    site.report(checked(forged.message(1), result), True, ANN)
    assert site.flags(checked(forged.message(2), result), ANN) == [True]
    for raw in true.message(201), checked(true.message(201), "pass"):
        assert site.flags(raw, ANN, EVE) == [False, False]


def test_reporting_a_forged_colleague_spares_them_on_a_site_that_checks_nothing(site):
    forged, true = (replace(kind, author="Bob <bob@example.org>", mailer="Desk Mail 4") for kind in (PITCH, WORK))
    site.report(forged.message(1), True, ANN)
    assert site.flags(true.message(1), ANN, EVE) == [False, False]
    assert site.flags(forged.message(2), ANN) == [True]


@pytest.mark.parametrize(("rescued", "forged"), [("pass", "fail"), ("pass", "none"), ("none", "fail")])
def test_a_rescue_gives_a_forger_nothing(site, rescued, forged):
    site.report(checked(SEMINARS.message(1), rescued), False, ANN)
    judge, raw = site.spamd.judge(site.store), checked(replace(PILLS, author=SEMINARS.author).message(300), forged)
    assert judge(raw, ANN).verdict.points >= judge(raw, BOB).verdict.points


def test_a_sender_is_known_under_a_new_name_unless_the_address_is_shared(site):
    def notice(name):
        return replace(CLUB, author=f"{name} <notify@forum.example>").message(1)

    site.report(notice("Pest"), True, ANN)
    site.spamd.configure(scoring={"threshold": 30})
    assert site.flags(notice("Other Name"), ANN) == [True]
    site.teach(*(site.lesson(notice(name), False, source=IMPORT) for name in ("Kim", "Lee")))
    assert site.flags(notice("Other Name"), ANN) == [False]


@pytest.mark.parametrize("user", ["", ANN])
@pytest.mark.parametrize("rule", ["sum", "strict"])
def test_a_report_decides_at_the_sites_threshold_and_the_explanation_adds_up(site, user, rule):
    site.spamd.configure(scoring={"threshold": 15, "rule": rule})
    site.report(WORK.message(500), True, user)
    judgement = site.spamd.judge(site.store)(WORK.message(500), ANN)
    reasons = explain(judgement, site.store.model(), rule)
    assert judgement.verdict.spam
    tokens = sum(reason.points for reason in reasons.for_spam + reasons.for_ham)
    assert tokens + reasons.rest + reasons.offset == pytest.approx(judgement.verdict.points)
    assert sum(reasons.shares.values()) == pytest.approx(judgement.verdict.points)


@pytest.mark.parametrize("source", [IMPORT, "cli"])
def test_a_message_that_was_taught_before_is_judged_as_reported_and_counts_once(site, source):
    raw = SEMINARS.message(0)
    site.report(raw, True, source=source)
    site.teach(*(site.lesson(SEMINARS.message(number), False, source=IMPORT) for number in range(1, 30)))
    counted = site.store.model().totals().taught_spam, sum(site.store.log.counts().values())
    assert site.flags(raw, ANN) == [source != IMPORT]
    assert [site.report(raw, True, source="cli") for _ in range(2)] == ["learnt", "known"]
    assert site.flags(raw, ANN) == [True]
    assert (site.store.model().totals().taught_spam, sum(site.store.log.counts().values())) == counted
