import json
import os
import pty
import shlex
import subprocess
import sys
from contextlib import suppress
from importlib import import_module

import pytest

from spamd.cli.main import COMMANDS, build_parser
from spamd.demo.samples import PILLS, SEMINARS, WORK, training_mail
from tests.harness.filter import SPAMD

HAM, SPAM = WORK.message(900), PILLS.message(900)


def write_corpus(folder, each=30):
    """Returns the lines of its index."""
    lines = []
    for number, (spam, raw) in enumerate(training_mail(each)):
        label = "spam" if spam else "ham"
        (folder / label).mkdir(exist_ok=True)
        (folder / label / f"{number:04}").write_bytes(raw)
        lines.append(f"{label} {label}/{number:04}\n")
    return lines


def test_training_in_one_run_or_two_or_from_a_sorted_index_gives_an_equally_good_model(make_filter):
    sites = [make_filter() for _ in range(3)]
    corpus = sites[0].folder
    (corpus / "index").write_text("".join(sorted(write_corpus(corpus, 150))))
    assert "Learnt 150 spam and 150 ham" in sites[0].run("train", "--spam", "spam", "--ham", "ham").stdout
    assert "needs 20 more spam" in sites[1].run("train", "--ham", corpus / "ham").stdout
    assert "mixed order" in sites[1].run("train", "--spam", corpus / "spam").stderr
    assert "mixed order" in sites[2].run("train", "--index", corpus / "index").stderr
    for raw in (HAM, SPAM, SEMINARS.message(1)):
        assert len({site.json("check", stdin=raw)[0]["score"] for site in sites}) == 1
    assert "0 spam and 0 ham; 300 already known" in sites[0].run("train", "--index", "index").stdout
    (status,) = sites[0].json("status")
    assert (status["ready"], status["lessons"]) == (True, {"spam": 150, "ham": 150})


def test_an_ascii_locale_changes_no_result(spamd, monkeypatch):
    (spamd.folder / "é").write_bytes(SPAM + "Grüße 发票".encode())
    (spamd.folder / "index").write_bytes("spam é".encode())
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    assert "Learnt 1 spam" in spamd.train().run("train", "--index", "index").stdout
    assert r"\u53d1" in spamd.run("explain", "--top", 9999, "é").stdout


def test_a_junk_folder_inside_the_ham_is_learnt_as_spam(spamd):
    for name, raw in (("mail/cur/1", HAM), ("mail/new/2", WORK.message(1)), ("mail/.Junk/cur/3", SPAM)):
        (spamd.folder / name).parent.mkdir(parents=True)
        (spamd.folder / name).write_bytes(raw)
    (counts,) = spamd.json("train", "--spam", spamd.folder / "mail/.Junk", "--ham", "mail")
    assert (counts["spam"], counts["ham"], counts["known"]) == (1, 2, 0)
    assert "1  left out: in Junk  mail/.Junk" in spamd.run("train", "--ham", "mail").stdout
    assert spamd.json("status")[0]["lessons"] == {"spam": 1, "ham": 2}


def test_training_shows_progress_on_a_terminal(spamd):
    write_corpus(spamd.folder)
    ours, theirs = pty.openpty()
    command = [*SPAMD, "train", "--spam", "spam", "--ham", "ham", "-c", spamd.config]
    with subprocess.Popen(command, cwd=spamd.folder, stderr=theirs, env=os.environ | {"TERM": "xterm"}):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 9999):
                shown += chunk
    os.close(ours)
    assert b"Learning 60 messages" in shown


def test_check_tells_by_its_exit_status_and_sorts_by_certainty(spamd):
    spamd.train()
    (spamd.folder / "a\x1b[2J").write_bytes(HAM)
    (spamd.folder / "b").write_bytes(SPAM)
    spamd.run("check", stdin=HAM, status=0)
    lines = spamd.run("check", "--sort", "a\x1b[2J", "b", status=1).stdout.splitlines()
    assert [(line.split()[0], line.split()[2]) for line in lines] == [("spam", "b"), ("ham", r"a\x1b[2J")]
    result = spamd.run("check", "--json", "missing", "b", status=2)
    assert (json.loads(result.stdout)["path"], result.stderr) == ("b", "spamd: missing: No such file or directory\n")


@pytest.mark.parametrize("rule", ["sum", "strict"])
def test_the_explanation_adds_up_to_the_real_score(spamd, rule):
    spamd.configure(scoring={"rule": rule}).train().run("learn", "ham", "--user", "ann", stdin=PILLS.message(1))
    (score,) = (row["score"] for row in spamd.json("check", "--user", "ann", stdin=SPAM))
    (reasons,) = spamd.json("explain", "--user", "ann", stdin=SPAM)
    tokens = sum(reason["points"] for reason in reasons["for_spam"] + reasons["for_ham"])
    assert tokens + reasons["rest"] + reasons["offset"] == pytest.approx(score)
    assert sum(reasons["shares"].values()) == pytest.approx(score, abs=1e-4)
    assert f"{score:+.3f}  total" in spamd.run("explain", "--detail", "--user", "ann", stdin=SPAM).stdout


def test_lessons_lists_who_taught_what_and_forget_takes_it_back(spamd):
    spamd.run("learn", "spam", "--user", "Ann+x@Example.org", stdin=SPAM)
    assert "1 already known" in spamd.run("learn", "SPAM", "--user", "ann@example.org", stdin=SPAM).stdout
    (spamd.folder / "ham").write_bytes(HAM)
    spamd.run("learn", "ham", "--json", "ham")
    listed = [(row["label"], row["user"], row["source"]) for row in spamd.json("lessons", "--since", "1h")]
    assert listed == [("ham", "", "cli"), ("spam", "ann@example.org", "cli")]
    assert spamd.json("forget") == spamd.json("forget", "--since", "2999-01-01") == [{"forgotten": 0}]
    assert spamd.json("forget", "--user", "ANN@example.org") == [{"forgotten": 1}]
    assert spamd.json("status")[0]["lessons"] == {"spam": 0, "ham": 1}


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("learn spam", "standard input: the message is empty"),
        ("learn spam nowhere", "nowhere: No such file"),
        ("learn junk", "invalid choice"),
        ("forget --user ''", "expected an address"),
        ("forget --since 01/02/03", "expected 2031-04-28"),
        ("train", "nothing to learn from"),
        ("train --spam . --ham .", "both --spam and --ham"),
        ("restore nowhere", "does not exist"),
        ("restore config.yaml", "not a whole backup"),
        ("backup state/lessons.sqlite", "is the live lesson log"),
        ("migrate", "first set 'database"),
        ("quarantine show 1.x", "no message '1.x'"),
    ],
)
def test_a_mistake_gets_its_cause_and_no_traceback(spamd, line, words):
    assert words in spamd.run(*shlex.split(line), status=2).stderr


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_examples_that_it_accepts(name):
    examples = import_module(f"spamd.cli.{name}").EXAMPLES.replace("\\\n", "").splitlines()
    commands = [line.partition("spamd ")[2] for line in examples if f"spamd {name}" in line]
    assert commands
    for command in commands:
        words = shlex.split(command, comments=True)
        end = next((at for at, word in enumerate(words) if word in ("<", ">", "|")), None)
        assert build_parser([name]).parse_args(words[:end]).command == name


def test_bash_completes_commands_and_options(spamd):
    script = spamd.run("completion", "bash").stdout
    ask = 'COMP_WORDS=(spamd train --ind); COMP_CWORD=2; _shtab_spamd; echo "${COMPREPLY[@]}"'
    assert (
        subprocess.run(["bash"], input=f"{script}\n{ask}", capture_output=True, text=True, check=False).stdout
        == "--index\n"
    )


def test_listing_held_mail_does_without_numpy(spamd):
    command = [sys.executable, "-X", "importtime", "-m", "spamd", "quarantine", "list", "-c", spamd.config]
    assert b"numpy" not in subprocess.run(command, capture_output=True, check=True).stderr


def test_scoring_one_message_imports_nothing_heavy(spamd):
    spamd.train()
    command = [sys.executable, "-X", "importtime", "-m", "spamd", "check", "-c", spamd.config]
    imports = subprocess.run(command, input=HAM, capture_output=True, check=True).stderr.decode()
    assert {line.rpartition("|")[2].strip() for line in imports.splitlines()} & {
        "rich",
        "asyncio",
        "email",
        "numpy",
    } == {"numpy"}
