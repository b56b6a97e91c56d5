"""The manual's links lead somewhere, and its settings and commands are ones that spamd takes."""

import re
import shlex
from pathlib import Path

from spamd.cli.main import COMMANDS, build_parser
from spamd.settings.file import parse_settings

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"))}


def blocks(language):
    return [block for text in PAGES.values() for block in re.findall(rf"(?s)```{language}\n(.*?)```", text)]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?s)```.*?```", "", PAGES[page]))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    for page, text in PAGES.items():
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / name).resolve() if name else page
            assert target.exists(), (page.name, name)
            assert not anchor or anchor in anchors(target), (page.name, name, anchor)


def test_the_readme_lists_every_page():
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name}" not in PAGES[ROOT / "README.md"]] == []


def test_every_example_of_settings_is_valid():
    for block in blocks("yaml"):
        if "scrape_configs" not in block:  # Prometheus's
            parse_settings(block.encode())


def test_every_example_of_a_command_has_options_that_exist():
    parser = build_parser(list(COMMANDS))
    commands = re.findall(r"(?m)^(?:sudo |uv run )?spamd ([a-z][^|\n]*)", "".join(blocks("sh")))
    assert commands
    for command in commands:
        parser.parse_args(shlex.split(command, comments=True))
