"""The crash sweep for these agents: a kill before or after any commit changes nothing."""

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import pytest

from tests.api.client import kinds
from tests.guest.rig import Rig
from tests.guest.test_sweep import ACTIONS, MOMENTS

pytestmark = pytest.mark.slow

IS_FULL = os.environ.get("SWEEP") == "full"


@pytest.fixture(scope="module")
def rig(temporal_address, tmp_path_factory):
    project = Path(__file__).with_name("project")
    with Rig(temporal_address, tmp_path_factory.mktemp("rig"), project) as rig:
        yield rig


def tell(rig, agent, kill=None, commit=0):
    """A refund, approved: what was seen, the most commits of a run, the kills and the calls."""
    thread = rig.thread()
    journal, endings, commits, kills = rig.folder / f"{thread.id}-steps", [], [], 0
    order = {"prompt": f"{journal.name}:refund"}
    for act in (
        lambda: thread.run(agent, order),
        lambda: thread.wake("/approve", {"type": "approve"}),
    ):
        before = thread.position()
        if kill:
            thread.arm(*kill, commit)
        endings.append(kinds(act())[-1])
        thread.disarm()
        commits.append(thread.position() - before)
        kills += bool(thread.victims())
    effects = journal.read_text().splitlines()  # each is a step's name and its idempotency key
    calls = len(effects) + len(journal.with_suffix(".model").read_text().split())
    distinct = [line.split()[0] for line in dict.fromkeys(effects)]
    return (endings, distinct, thread.read()["values"]["output"]), max(commits), kills, calls


@pytest.mark.timeout(1800 if IS_FULL else 300)
@pytest.mark.parametrize("agent", ["pydantic", "openai_nested"])
def test_a_kill_at_any_commit_repeats_at_most_the_call_that_it_cut(rig, agent):
    peace, commits, _, calls = tell(rig, agent)
    assert peace[:2] == (["paused", "finished"], ["research", "draft", "pay"])
    cases = [
        (kill, commit)
        for commit, kill in product(range(1, commits + 1), product(ACTIONS, MOMENTS))
        if IS_FULL or (commit < 6 and kill == (ACTIONS[0], MOMENTS[commit % 2]))
    ]

    with ThreadPoolExecutor(4) as pool:
        tellings = list(pool.map(lambda case: tell(rig, agent, *case), cases))

    print(f"{agent}: {sum(kills for _, _, kills, _ in tellings)} kills")
    assert any(kills for _, _, kills, _ in tellings)
    for case, (seen, _, kills, made) in zip(cases, tellings, strict=True):
        assert (seen, made - calls <= kills) == (peace, True), case
