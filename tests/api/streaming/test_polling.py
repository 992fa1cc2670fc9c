from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from agentvisor.runs.follow import _in_turn


def test_polls_that_hang_hold_up_no_other_stream():
    all_polling = Barrier(10)

    def poll(_):
        with _in_turn():
            return all_polling.wait(timeout=30)

    with ThreadPoolExecutor(10) as streams:
        assert sorted(streams.map(poll, range(10))) == [*range(10)]
