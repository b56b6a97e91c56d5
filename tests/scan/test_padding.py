import pytest

from spamd.demo.samples import CLUB, HAM_KINDS, PILLS, WORK, training_mail
from spamd.features.tokens import Source
from spamd.feedback.implicit_ham import worth_keeping
from spamd.mail.message import read_message
from spamd.model.learner import Example, Model
from spamd.scan.explanation import explain
from spamd.scan.judge import Judge
from spamd.scan.padding import worst_stretch
from spamd.settings.schema import Scoring, Settings
from tests.harness.vectors import vectorize

HEADER, _, PITCH = PILLS.message(100).decode().replace("\r", "").partition("\n\n")
HEADER = HEADER.rpartition("\n")[0]
MIXED = "multipart/{}; boundary=b\n\n--b\nContent-Type: text/{}\n\n{{{}}}\n--b\nContent-Type: text/{}\n\n{{{}}}\n--b--"
PLACES = [
    "text/plain\n\n{ham}\n{pitch}",
    "text/plain\n\n{pitch}\n{ham}",
    "text/plain\n\n{ham}\n{pitch}\n{ham}",
    MIXED.format("mixed", "plain", "pitch", "plain; name=notes.txt", "ham"),
    MIXED.format("alternative", "html", "ham", "html", "pitch"),
    MIXED.format("alternative", "plain", "pitch", "html", "ham"),
    "text/html\n\n<p style='display:none;display:x'>{ham}</p>{pitch}",
    "text/html\n\n<style>div b {{ display: none }}</style><div><b>{ham}</b></div>{pitch}",
    "text/html\n\n" + "<i></i>" * 10_000 + "<p hidden>{ham}</p>{pitch}",
]


def good_text(words):
    texts = [HAM_KINDS[number % 3].message(100 + number).partition(b"\r\n\r\n")[2] for number in range(words // 50)]
    return b" ".join(b" ".join(texts).split()[:words]).decode()


def padded(place, words=1600):
    return f"{HEADER}\nContent-Type: {place.format(ham=good_text(words), pitch=PITCH)}\n".encode()


@pytest.fixture
def judge():
    model = Model.create(1 << 18)
    judge = Judge(Settings(), lambda: model)
    for spam, raw in training_mail():
        model.learn(Example(judge(raw).vector, spam, "import"))
    return judge


@pytest.mark.parametrize("place", PLACES, ids=range(len(PLACES)))
def test_good_text_anywhere_does_not_hide_a_pitch(judge, place):
    assert [judge(padded(place, words)).verdict.spam for words in (200, 1600, 10_000)] == [True] * 3


def test_the_reasons_are_those_of_the_stretch_and_add_up(judge):
    judgement = judge(padded(PLACES[2]))
    reasons = explain(judgement, judge.model(), "sum")
    assert judge.model().score(judgement.vector).points < 5 < judgement.verdict.points == pytest.approx(reasons.points)
    assert sum(reasons.shares.values()) == pytest.approx(reasons.points)
    assert "pills" in judgement.excerpt.message.text
    assert len(judgement.excerpt.message.text) < len(PITCH) + 100


def test_a_long_digest_and_good_mail_that_quotes_a_line_of_spam_pass(judge):
    quote = b"> " + PITCH.splitlines()[0].encode()
    assert not judge(WORK.message(100) + good_text(10_000).encode()).verdict.spam
    assert not judge(CLUB.message(100) + quote + b"\r\n" + good_text(200).encode()).verdict.spam


@pytest.mark.parametrize("user", ["", "ann@example.org"])
def test_a_ham_report_outranks_a_stretch_that_its_lesson_does_not_hold(judge, user):
    raw = padded(PLACES[0], 10_000)
    judge.model().learn(Example(judge(raw).vector, False, "report", user))
    assert not judge(raw, user).verdict.spam


def test_padded_spam_that_passes_a_high_threshold_is_not_guessed_as_ham(judge):
    settings = Settings(scoring=Scoring(threshold=50))
    lenient = Judge(settings, judge.model)
    assert worth_keeping(lenient(padded(PLACES[0])), settings) is None
    assert worth_keeping(lenient(WORK.message(100) + good_text(1600).encode()), settings) is not None


def test_a_word_repeated_as_a_decoy_does_not_stand_in_for_the_pitch(judge):
    judgement = judge(padded("text/plain\n\n" + "pills " * 600 + "\n{ham}\n{pitch}"))
    assert judgement.verdict.spam
    assert PITCH.splitlines()[1] in judgement.excerpt.message.text


def test_a_subject_that_runs_on_with_good_text_is_left_out_of_the_stretch(judge):
    raw = padded("text/plain\n\n{pitch}").replace(b"Subject: ", f"Subject: {good_text(400)} ".encode())
    stretch = worst_stretch(Source(message := read_message(raw)), vectorize(message), judge.model())
    assert stretch.message.subject == ""
    assert judge(raw).verdict.spam


def test_a_few_tags_around_a_pitch_earn_no_caution_where_no_lesson_had_any(judge):
    for number in range(300):
        judge.model().learn(Example(judge(HAM_KINDS[number % 3].message(200 + number)).vector, False, "import"))
    layout = "".join(f"<table width={number}><tr><td align=left>" for number in range(20))
    assert "caution" in judge(padded(f"text/html\n\n{layout}{{pitch}}")).score.shares
    assert "caution" not in judge(padded("text/html\n\n<p>{pitch}</p>")).score.shares
