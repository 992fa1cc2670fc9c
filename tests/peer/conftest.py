from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.peer import servers
from tests.peer.recorder import Recorder
from tests.peer.scenarios import BY_PROJECT

AT_ONCE = 4


@pytest.fixture(scope="session")
def notes(request, tmp_path_factory):
    """By scenario, a future of what it noted on the peer, and one of what it noted here.

    The scenarios mostly wait, so they run several at once, ahead of the tests that read them.
    """
    wanted = _wanted(request.session.items)
    # The servers stop first, which ends any scenario that hangs.
    with ThreadPoolExecutor(AT_ONCE) as pool, ExitStack() as stack:
        hosts = {
            project: [
                stack.enter_context(start(project, tmp_path_factory.mktemp(start.__name__)))
                for start in (servers.peer, servers.ours)
            ]
            for project, scenarios in BY_PROJECT.items()
            if wanted & scenarios.keys()
        }
        yield {
            name: [pool.submit(_play, scenario, server) for server in both]
            for project, both in hosts.items()
            for name, scenario in BY_PROJECT[project].items()
            if name in wanted
        }
        pool.shutdown(wait=False, cancel_futures=True)


def _wanted(tests):
    """A test that names no scenario reads them all."""
    every = [name for scenarios in BY_PROJECT.values() for name in scenarios]
    return {
        name
        for test in tests
        if "notes" in test.fixturenames
        for name in (
            [test.callspec.params["scenario"]] if "scenario" in test.fixturenames else every
        )
    }


def _play(scenario, server):
    recorder = Recorder(server, scenario.__name__)
    scenario(recorder)
    return recorder.notes
