"""The CPU time to read, score and learn a message, compiled and uncompiled, in turns."""

import argparse
import time
from pathlib import Path

from benchmarks import load
from tests.harness.builds import importing_uncompiled, learning_judge

MESSAGES = 300


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path)
    corpus = load.read_corpus(parser.parse_args().index)
    mail = [raw for _, raw in corpus[:: max(len(corpus) // MESSAGES, 1)]]
    compiled = learning_judge()
    assert compiled.is_compiled, "this needs the compiled build"
    with importing_uncompiled():
        source = learning_judge()
    seconds = {compiled: 0, source: 0}
    for start in range(0, len(mail), 20):
        for judge in seconds:
            before = time.process_time()
            for raw in mail[start : start + 20]:
                judge(raw)
            seconds[judge] += time.process_time() - before
    fast, slow = (1000 * each / len(mail) for each in seconds.values())
    print(f"compiled {fast:.1f} ms, uncompiled {slow:.1f} ms: {slow / fast:.0f} times as long")


if __name__ == "__main__":
    main()
