"""A short simulation, and proof that it repeats and can fail."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


def simulate(*arguments):
    command = [sys.executable, "-m", "tests.simulation", "--processes=1", *arguments]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


def test_every_promise_holds():
    result = simulate("--faults=2000")
    assert (result.returncode, "2000 faults" in result.stdout) == (0, True), (
        result.stdout + result.stderr
    )


@pytest.mark.parametrize(
    ("bug", "promise"),
    [
        ("commits_overwrite", ""),
        ("a_paused_writer_trusts_its_position", "no acknowledged step is lost"),
        ("an_exception_is_retried", "no exception is retried"),
        ("a_folded_commit_reads_as_a_conflict", "input applies once"),
        ("a_delayed_run_holds_its_thread", "callers are served"),
    ],
)
def test_a_planted_bug_is_found_and_its_seed_replays_it(bug, promise):
    found = simulate(f"--plant={bug}")
    assert f"BROKEN: {promise}" in found.stdout, found.stdout + found.stderr

    again = simulate(f"--plant={bug}", *re.findall(r"(--replay) (\d+)", found.stdout)[0])
    assert re.findall("BROKEN.*", again.stdout) == re.findall("BROKEN.*", found.stdout)
