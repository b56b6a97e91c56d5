import argparse

from spamd.demo.story import play

EXAMPLES = """
spamd demo    # needs no settings, and touches no mail system
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    play()
    return 0
