import random
from pathlib import Path

from spamd import loops
from tests.harness.builds import importing_uncompiled, learning_judge, require_compiled


def test_no_library_is_older_than_its_source():
    libraries = Path(loops.__file__).parent.glob("*.so")
    sources = {library: library.with_name(library.name.split(".")[0] + ".py") for library in libraries}
    stale = [library.name for library, source in sources.items() if library.stat().st_mtime < source.stat().st_mtime]
    assert not stale, "uv sync --reinstall-package spamd builds them again"


def test_both_builds_read_score_and_learn_mail_alike_to_the_last_bit():
    require_compiled()
    compiled = learning_judge()
    with importing_uncompiled():
        source = learning_judge()
    assert (compiled.is_compiled, source.is_compiled) == (True, False)
    samples = [path.read_bytes() for path in sorted((Path(__file__).parents[1] / "mail/messages").glob("*.eml"))]
    chance = random.Random(0)
    for raw in samples + [b"".join(chance.sample(samples, 3)) for _ in range(100)]:
        results = compiled(raw)
        assert results == source(raw)
    assert "bayes" in results[2]
