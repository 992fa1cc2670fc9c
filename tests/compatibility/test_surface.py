"""Every name that a release offered is still there."""

import json
import subprocess
import sys

import pytest

from tests.compatibility.releases import RELEASES, surface_of
from tests.deploy.template import ROOT


@pytest.fixture(scope="module")
def today():
    """From a process of its own, since importing Lambda's handlers freezes the collector."""
    command = [sys.executable, "-m", "tests.compatibility.surface"]
    return json.loads(subprocess.check_output(command, cwd=ROOT))


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_nothing_is_gone(today, release):
    offered = surface_of(release)

    assert [name for part in offered for name in offered[part] if name not in today[part]] == []
