"""Fuzzes the compiled loops against their source, which also tells the fuzzer what it has reached.

uv run --with atheris python -m benchmarks.fuzz_builds [FOLDER OF MESSAGES] -max_total_time=60
"""

import sys

import atheris

from tests.harness.builds import importing_uncompiled, learning_judge

if __name__ == "__main__":
    compiled = learning_judge()
    assert compiled.is_compiled, "this needs the compiled build"
    with importing_uncompiled(), atheris.instrument_imports(include=["spamd"]):
        source = learning_judge()

    def compare(raw):
        assert compiled(raw) == source(raw)

    atheris.Setup(sys.argv, compare)
    atheris.Fuzz()
