"""Measures accuracy on labelled corpora, beside bogofilter. Prints the tables of docs/accuracy.md, in percent."""

import argparse
import shutil
import subprocess
import tempfile
from itertools import chain
from pathlib import Path
from statistics import geometric_mean, mean

from benchmarks import accuracy_padding
from benchmarks import accuracy_people as people
from benchmarks import accuracy_stress as stress
from benchmarks.accuracy_corpus import Corpus, mistake_rates, one_minus_auc, play, print_table
from spamd.evaluation.measures import after_warm_up, mistakes
from spamd.evaluation.replay import Result

ORDERS = {"given": "given", "reversed": "reversed", "shuffled": 1}
FEEDBACK = {
    "every label": {},
    "both mistakes reported": {"feedback": "errors"},
    "spam reported": {"feedback": "spam-only"},
    "half of spam reported": {"feedback": "spam-only", "report_rate": 0.5},
}


def bogofilter(messages):
    results = []
    with tempfile.TemporaryDirectory() as home:
        for spam, stored in messages:
            command = ["bogofilter", "-C", "-d", home]
            verdict = subprocess.run([*command, "-TT"], input=stored.read(), capture_output=True, check=False)
            results.append(Result(stored.name, spam, verdict.returncode == 0, float(verdict.stdout or 0.5)))
            subprocess.run([*command, "-s" if spam else "-n"], input=stored.read(), check=True)
    return after_warm_up(results)


def ranking(corpora):
    """1−AUC with every label."""
    runs = {f"spamd, {label}": (play, order) for label, order in ORDERS.items()}
    if shutil.which("bogofilter"):
        runs["bogofilter, given"] = bogofilter, "given"
    figures = {}
    for name, (run, order) in runs.items():
        results = [run(corpus.in_order(order)) for corpus in corpora]
        figures[name] = [one_minus_auc(each) for each in results]
        yield name, *(f"{figure:.3g}" for figure in figures[name]), _pooled(corpora, results)
    if theirs := figures.get("bogofilter, given"):
        ratios = [their / max(our, 1e-4) for our, their in zip(figures["spamd, given"], theirs, strict=True)]
        yield "ratio, given", *(f"{ratio:.1f}" for ratio in ratios), f"geometric mean {geometric_mean(ratios):.1f}"


def feedback(corpora):
    """Ham flagged / spam missed at the default threshold."""
    for name, readers in FEEDBACK.items():
        for label, order in ORDERS.items():
            results = [play(corpus.in_order(order), **readers) for corpus in corpora]
            yield f"{name}, {label}", *map(mistake_rates, results), _pooled(corpora, results)
    for users in (1, 10, 1000):
        results = [play(corpus.messages, stress.SharedSite(users), feedback="spam-only") for corpus in corpora]
        yield f"spam reported by {users:,} of the users, given", *map(mistake_rates, results), _pooled(corpora, results)


def trend(corpora):
    """Spam missed in each third of a replay in which half of it is reported."""
    for label, order in ORDERS.items():
        cells = []
        for corpus in corpora:
            results = play(corpus.in_order(order), **FEEDBACK["half of spam reported"])
            spam = [result for result in results if result.spam]
            thirds = [spam[third * len(spam) // 3 : (third + 1) * len(spam) // 3] for third in range(3)]
            cells.append(", ".join(f"{100 * mistakes(third)[1].share:.0f}" for third in thirds))
        yield label, *cells


def noise(corpora):
    """1−AUC against the true labels, as the mean of the given order, its reverse and four shuffles."""
    figures = []
    for share in (0, 0.05):
        runs = list(enumerate(["given", "reversed", 1, 2, 3, 4]))
        figures.append([
            mean(one_minus_auc(play(corpus.in_order(order), wrong_labels=share, seed=seed)) for seed, order in runs)
            for corpus in corpora
        ])  # fmt: skip
        yield f"{share:.0%} of labels wrong", *(f"{figure:.3g}" for figure in figures[-1])
    yield "ratio", *(f"{noisy / max(clean, 1e-4):.1f}" for clean, noisy in zip(*figures, strict=True))


def _pooled(corpora, results):
    large = [each for corpus, each in zip(corpora, results, strict=True) if corpus.is_large]
    return mistake_rates(list(chain(*large)))


# Each measurement, and the columns that it has after those of the corpora.
TABLES = {
    ranking: ["pooled: ham flagged / spam missed"],
    feedback: ["pooled"],
    trend: [],
    noise: [],
    accuracy_padding.padding: [],
    accuracy_padding.spoiling: [],
    accuracy_padding.lookalikes: [],
    stress.evasion: ["all"],
    stress.imports: [],
    stress.rogue: [],
    people.several_people: [],
    stress.capacity: [],
    stress.families: ["geometric mean", "entries", "µs"],
}


def main():
    names = [table.__name__ for table in TABLES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path, metavar="CORPUS", help="an index, or a folder that has one")
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="the tables to make")
    arguments = parser.parse_args()
    corpora = [Corpus.load(path / "index" if path.is_dir() else path) for path in arguments.corpora]
    for table, more in TABLES.items():
        if table.__name__ in arguments.only:
            print_table(table.__doc__, ["", *(corpus.name for corpus in corpora), *more], table(corpora))


if __name__ == "__main__":
    main()
