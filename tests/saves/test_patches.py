"""What the patches assume of the standard library."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from queue import Queue

import pytest

from agentvisor.saves import patches
from agentvisor.saves.inheritance import inherited
from agentvisor.saves.running import Running, Stop

giver = inherited("giver", "nobody")


def on_a_thread(work, pool):
    threading.Thread(target=work).start()


def on_a_timer(work, pool):
    threading.Timer(0, work).start()


def by_submit(work, pool):
    pool.submit(work)


def by_map(work, pool):
    pool.map(lambda _: work(), [None])


def by_a_loop(work, pool):
    async def give():
        await asyncio.get_running_loop().run_in_executor(pool, work)

    asyncio.run(give())


@pytest.mark.parametrize("give", [on_a_thread, on_a_timer, by_submit, by_map, by_a_loop])
def test_each_way_to_another_thread_passes_through_a_patch(give, monkeypatch):
    for owner, name in (threading.Thread, "start"), (ThreadPoolExecutor, "submit"):
        monkeypatch.setattr(owner, name, getattr(owner, name))  # restores them afterwards
    patches.extend_to_threads()
    seen = Queue()

    with ThreadPoolExecutor(1) as pool:
        for name in "first", "second":  # the second reuses the pool's thread
            giver.set(name)
            give(lambda: seen.put(giver.get()), pool)
            assert seen.get(timeout=60) == name


async def test_a_stop_from_to_thread_waits_for_the_step_beside_it():
    running, order = Running(), []
    patches.see_out_of_threads(running)

    async def step():
        with running.step(is_async=True):
            while not running.is_stopping:
                await asyncio.sleep(0)
            await asyncio.wait([stopping], timeout=0.2)  # time for an unpatched stop to arrive
            order.append("step")

    async def stop():
        with pytest.raises(Stop):
            await asyncio.to_thread(running.stop)
        order.append("stop")

    beside, stopping = asyncio.create_task(step()), asyncio.create_task(stop())
    await asyncio.gather(beside, stopping)

    assert order == ["step", "stop"]
