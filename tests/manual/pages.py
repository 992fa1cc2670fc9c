"""The manual's pages, and the code in them."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/README.md")])
STRICT_SHELL = """set -e -o pipefail
agentvisor() { command agentvisor "$@" || test $? = 3; }  # a pause is no failure
curl() { command curl --fail-with-body --silent --show-error --noproxy '*' "$@"; }
"""

_FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


class Snippet(NamedTuple):
    language: str
    code: str


def name_of(page):
    return str(page.relative_to(ROOT))


def snippets(page):
    return [Snippet(*found) for found in _FENCED.findall(page.read_text())]


def prose(page):
    return _FENCED.sub("", page.read_text())
