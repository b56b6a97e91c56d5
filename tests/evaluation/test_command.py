import base64
import json
import os
import re
import subprocess
import sys
import tracemalloc

import pytest

from spamd.cli.main import main
from spamd.demo.samples import PILLS, WORK, training_mail
from spamd.evaluation.replay import replay
from tests.evaluation.invented import SMALL, corpus, write_index

WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["sklearn", "scipy", "matplotlib", "jinja2"]))
from spamd.cli.main import main
sys.exit(main())
"""


@pytest.fixture
def site(make_filter):
    return make_filter()


@pytest.fixture
def index(tmp_path):
    return write_index(tmp_path / "mail", training_mail(30))


@pytest.fixture
def evaluate(site, capsys, monkeypatch):
    """Runs in this process, which spares each test the imports."""
    monkeypatch.chdir(site.folder)

    def run(*words, status=0):
        try:
            found = main(["evaluate", *map(str, words), "--config", str(site.config)])
        except SystemExit as usage:
            found = usage.code
        output = capsys.readouterr()
        assert found == status and "Traceback" not in output.err, output.err
        return output

    return run


def test_scores_has_a_line_for_every_message_and_no_state_is_made(site, index):
    output = site.run("evaluate", "--index", index, "--scores", "scores").stdout
    lines = [line.split() for line in (site.folder / "scores").read_text().splitlines()]
    assert [(label, int(flagged), float(score)) for label, flagged, score in lines] == [
        ("spam" if result.spam else "ham", result.flagged, result.score) for result in replay(corpus(30), SMALL)
    ]
    assert "Replayed 60 messages, and counted the 20" in output
    assert re.search(r"Ham flagged +0.00%  0 of 10, 95% sure to be 0.00–27.75%", output)
    assert re.search(r"Right verdicts +100.00%  flagging nothing would get 50.00%", output)
    assert not site.state.exists()


def test_json_follows_the_sites_threshold_and_names_the_mistakes(site, evaluate, index):
    site.configure(scoring={"threshold": 500})
    found = json.loads(evaluate("--index", index, "--json", "--feedback", "errors", "--report-rate", "50%").out)
    assert (found["spam_missed"]["count"], found["precision"], found["gain"]) == (10, 0.5, 1)
    assert {mistake["path"] for mistake in found["worst_spam"]} == {
        str(index.parent / f"{number}.eml") for number in range(40, 60, 2)
    }
    assert found["method"]["readers"] == {"feedback": "errors", "report_rate": 0.5, "wrong_labels": 0, "seed": 0}


def test_mboxes_of_spam_and_ham_are_merged(site, evaluate):
    for name, kind in (("junk", PILLS), ("inbox", WORK)):
        mbox = b"".join(b"From a Thu Jan  1 00:00:00 2026\n" + kind.message(number) for number in range(50))
        (site.folder / name).write_bytes(mbox)
    found = json.loads(evaluate("--spam", "junk", "--ham", "inbox", "--json").out)
    assert (found["messages"], found["notes"], found["one_minus_auc"]["share"]) == (100, [], 0)


def test_the_comparison_puts_spamd_beside_the_others_on_the_same_folds(evaluate, index):
    alone = json.loads(evaluate("--index", index, "--folds", 3, "--json").out)
    rivals = json.loads(evaluate("--index", index, "--folds", 3, "--compare", "--json").out)["comparison"]
    assert (rivals[0]["name"], rivals[0]["spam_missed"], len(rivals)) == ("spamd", alone["spam_missed"], 12)
    assert {(rival["ham_flagged"]["total"], rival["spam_missed"]["total"]) for rival in rivals} == {(30, 30)}


def test_the_report_is_one_file_with_three_charts_and_paths_cannot_steer_it(site, evaluate, tmp_path):
    site.configure(scoring={"threshold": 500})
    index = write_index(tmp_path / os.fsdecode(b"<script>&\x1b\xff"), training_mail(30))
    output = evaluate("--index", index, "--report", "report.html").out
    page = (site.folder / "report.html").read_text()
    assert "&lt;script&gt;&amp;" in page and "<script" not in page and "\x1b" not in output
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    charts = [base64.b64decode(source.removeprefix("data:image/svg+xml;base64,")) for source in sources]
    assert [b"<svg" in chart for chart in charts] == [True] * 3


def test_a_cold_start_that_never_ends_is_pointed_out(evaluate, tmp_path):
    index = write_index(tmp_path / "copies", training_mail(1) * 30)
    assert (
        "include 20 judged by signals alone in the cold start"
        in evaluate("--index", index, "--report", "report.html").err
    )


@pytest.mark.parametrize(("option", "status"), [("--folds=3", 0), ("--compare", 2), ("--report=report.html", 2)])
def test_only_the_comparison_and_the_report_need_the_extra(site, index, option, status):
    command = [sys.executable, "-c", WITHOUT_EXTRAS, "evaluate", "--index", index, option, "--config", site.config]
    result = subprocess.run(command, capture_output=True, text=True, cwd=site.folder, check=False)
    assert (result.returncode, "needs the 'evaluate' extra" in result.stderr) == (status, bool(status))


@pytest.mark.parametrize(
    ("words", "error"),
    [
        ("--report-rate 0.5", "--report-rate needs --feedback errors"),
        ("--feedback errors --report-rate 50", "expected a share from 0 to 1"),
        ("--wrong-labels nan", "expected a share from 0 to 1"),
        ("--feedback spam-only --compare", "needs a replay"),
        ("--tf-idf --folds 3", "need --compare"),
        ("--folds 1", "expected a whole number from 2"),
        ("--folds 31", "31 folds need 31 different messages of each class, and one class has 30"),
        ("--scores out --report ./out", "name the same file"),
        ("--scores nowhere/out", "nowhere/out: No such file"),
        ("--scores ../mail/index", "was not overwritten"),
        ("--report ../mail/3.eml", "was not overwritten"),
    ],
)
def test_bad_options_are_explained(evaluate, index, words, error):
    assert error in evaluate("--index", index, *words.split(), status=2).err


@pytest.mark.parametrize(
    ("mail", "error"),
    [
        ([], "found 0 spam and 0 ham"),
        (training_mail(20), "found 20 spam and 20 ham, but measuring takes more than 20 of each"),
        (training_mail(30)[::2], "found 30 spam and 0 ham"),
        (sorted(training_mail(30)), "no ham is left to count"),
    ],
    ids=["none", "too little", "one class", "sorted"],
)
def test_mail_that_cannot_give_figures_is_explained(evaluate, tmp_path, mail, error):
    assert error in evaluate("--index", write_index(tmp_path / "mail", mail), status=2).err


@pytest.mark.parametrize("option", ["--feedback=spam-only", "--folds=3"])
def test_memory_does_not_grow_with_the_size_of_the_mail(evaluate, tmp_path, option):
    attachment = b"Content-Type: application/octet-stream\r\n\r\n" + b"0" * 400_000
    mail = [(spam, raw.partition(b"Content-Type")[0] + attachment) for spam, raw in training_mail(40)]
    index = write_index(tmp_path / "mail", mail)
    tracemalloc.start()
    try:
        evaluate("--index", index, option)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < sum(len(raw) for _, raw in mail) / 3
