from pathlib import Path

from spamd import loops


def test_no_library_is_older_than_its_source():
    libraries = Path(loops.__file__).parent.glob("*.so")
    sources = {library: library.with_name(library.name.split(".")[0] + ".py") for library in libraries}
    stale = [library.name for library, source in sources.items() if library.stat().st_mtime < source.stat().st_mtime]
    assert not stale, "uv sync --reinstall-package spamd builds them again"
