"""Whatever the manual names exists."""

import json
import re
import shlex
import subprocess
import tomllib

import click
import pytest

from agentvisor.cli import main
from agentvisor.model.settings import Settings
from tests.manual.pages import PAGES, ROOT, name_of, prose, snippets

pytestmark = pytest.mark.parametrize("page", PAGES, ids=name_of)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
    if page.parent.parent.is_relative_to(ROOT / "docs"):
        assert f"({name_of(page)})" in (ROOT / "README.md").read_text()
        assert f"({page.relative_to(ROOT / 'docs')})" in (ROOT / "docs/README.md").read_text()


def test_commands_and_their_options_exist(page):
    shell = "\n".join(code for language, code in snippets(page) if language == "sh")
    subprocess.run(["bash", "-n"], input=shell, text=True, check=True)
    lines = [*shell.splitlines(), *re.findall(r"`([^`\n]+)`", prose(page))]
    targets = re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    for line in lines:
        for target in re.findall(r"^make ([a-z-]+)", line):
            assert target in targets, line
        for words in re.findall(r"^(?:\S*/)?agentvisor ([a-z].*)", line):
            name, *arguments = shlex.split(words, comments=True)
            command = main.get_command(click.Context(main), name)
            assert command, line
            known = {option for parameter in command.params for option in parameter.opts}
            used = {word.strip("[]") for word in arguments if word.lstrip("[").startswith("--")}
            assert used <= known, line


def test_config_files_are_valid(page):
    for language, code in snippets(page):
        if language == "json":
            json.loads(code)
        elif language == "toml":
            Settings.parse(tomllib.loads(code), {}, page.name)
