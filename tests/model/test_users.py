import numpy as np

from spamd.model.learner import Example
from tests.model.made_up import Mail, is_flagged


def test_a_user_who_taught_nothing_gets_exactly_the_shared_score():
    mail = Mail()
    model, vector = mail.trained(), mail.message(False)
    model.learn(Example(vector, True, "report", "kim"))
    model.learn(Example(mail.message(False), False, "guess", "lee"))
    assert [model.knows(user) for user in ("kim", "lee", "")] == [True, False, False]
    assert model.score(vector, "lee") == model.score(vector)


def test_two_users_who_disagree_on_a_newsletter_each_get_their_way_within_three_reports():
    mail = Mail()
    model, newsletter = mail.trained(), mail.sender()
    for _ in range(5):
        model.learn(Example(mail.message(False, newsletter), False, "import"))
    for _ in range(3):
        issue = mail.message(False, newsletter)
        model.learn(Example(issue, True, "report", "kim"))
        model.learn(Example(issue, False, "report", "lee"))
    issues = [mail.message(False, newsletter) for _ in range(20)]
    assert all(is_flagged(model, issue, "kim") and not is_flagged(model, issue, "lee") for issue in issues)
    assert mail.flagged(model, spam=False, user="kim") == 0


def test_an_ordinary_report_teaches_everyone():
    mail = Mail()
    model, campaign = mail.trained(), mail.sender()
    first, second = (np.union1d(campaign, mail.features(10)) for _ in range(2))
    assert not is_flagged(model, second)
    model.learn(Example(first, True, "report", "kim"))
    assert is_flagged(model, second)


def test_a_user_who_reports_good_mail_as_spam_harms_nobody_else_and_buys_no_guesses():
    mail = Mail()
    model = mail.trained()
    for _ in range(300):
        model.learn(Example(mail.message(False), False, "guess"))
    budget, probes = model.tally().guess_budget, [mail.message(False) for _ in range(50)]
    before = [model.score(probe).points for probe in probes]
    for _ in range(500):
        model.learn(Example(vector := mail.message(False), True, "report", "rogue"))
        assert is_flagged(model, vector, "rogue")
    assert max(model.score(probe).points - points for probe, points in zip(probes, before, strict=True)) < 1
    assert model.tally().guess_budget - budget < 100


def test_taking_back_a_personal_report_takes_nothing_from_the_shared_counts():
    mail = Mail()
    model = mail.trained()
    reports = [Example(mail.message(False), True, "report", "kim") for _ in range(5)]
    for report in reports:
        model.learn(report)
    mass = model.tally().spam_mass
    model.learn(Example(reports[-1].vector, False, "report", "kim"), replaces=reports[-1])
    assert model.tally().spam_mass == mass
