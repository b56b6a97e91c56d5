"""Compiles spamd/loops into the wheel. Without a C compiler or Python's headers, the wheel has their source alone."""

import os
import shutil
import subprocess
import sys
import tempfile
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LOOPS = Path("spamd/loops")
# Python's own rules for indexes and division hold. A fused multiply-add would round otherwise than Python does.
DIRECTIVES = "boundscheck=True,wraparound=True,cdivision=False,language_level=3"
CFLAGS = "-O2 -g0 -DNDEBUG -fwrapv -ffp-contract=off"


def compile_loops(sources, folder):
    """Returns the libraries, which it makes under `folder`. Raises CalledProcessError if any does not compile."""
    (folder / LOOPS).mkdir(parents=True)
    for package in (LOOPS.parent, LOOPS):
        (folder / package / "__init__.py").touch()
    copies = [shutil.copy(source, folder / LOOPS) for source in sources]
    jobs = str(min(len(os.sched_getaffinity(0)), len(copies)))
    subprocess.run(
        [sys.executable, "-m", "Cython.Build.Cythonize", "--inplace", "-q", "-j", jobs, "-X", DIRECTIVES, *copies],
        cwd=folder,
        env=os.environ | {"CFLAGS": f"{CFLAGS} {os.environ.get('CFLAGS', '')}"},
        check=True,
    )
    return sorted((folder / LOOPS).glob("*.so"))


class CompileLoops(BuildHookInterface):
    def initialize(self, version, build_data):
        self._folder = tempfile.TemporaryDirectory()
        loops = Path(self.root, LOOPS)
        if version == "editable":  # Python would load an old library in the place of its changed source
            for library in loops.glob(f"*{EXTENSION_SUFFIXES[0]}"):
                library.unlink()
        try:
            libraries = compile_loops(sorted(loops.glob("[!_]*.py")), Path(self._folder.name))
        except subprocess.CalledProcessError:
            self.app.display_warning("spamd's loops were not compiled. It gives the same results, but more slowly.")
            return
        build_data.update(pure_python=False, infer_tag=True)
        for library in libraries:
            if version == "editable":
                shutil.copy(library, loops)
            else:
                build_data["force_include"][str(library)] = str(LOOPS / library.name)

    def finalize(self, version, build_data, artifact_path):
        self._folder.cleanup()
