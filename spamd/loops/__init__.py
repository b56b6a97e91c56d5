"""The few loops that touch every byte or feature of a message.

They are typed for Cython's pure-Python mode, and hatch_build.py compiles them where it can, with bounds checks on.
Uncompiled, the same source gives the same results more slowly. So a loop uses no pointers, masks any integer that
could overflow, and does its arithmetic in doubles. No signal interrupts a compiled loop, so each takes linear time.
"""

from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path


def is_compiled() -> bool:
    sources = Path(__file__).parent.glob("[!_]*.py")
    return all(source.with_suffix(EXTENSION_SUFFIXES[0]).exists() for source in sources)
