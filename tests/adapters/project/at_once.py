"""Functions whose steps and questions run side by side, on tasks or threads."""

import asyncio
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial

from world import act, needs_approval, outlast_a_stop

from agentvisor import checkpoint


async def asks_two(_):
    async def ask(question):
        return checkpoint.ask(question)

    async with asyncio.TaskGroup() as group:
        asked = [group.create_task(ask(question)) for question in ("left?", "right?")]
    return [task.result() for task in asked]


def _slow(order, begun):
    act("slow", order)
    begun.set()
    outlast_a_stop()
    act("slower", order)
    return "slow"


def _quick(order, begun):
    if checkpoint.load(key="met") is None:
        begun.wait()
        checkpoint.save("met", True)
    done = checkpoint.ask("go?") if needs_approval(order) else act("quick", order)
    checkpoint.save("quick", done)  # where a hand-off would make this step run again
    return done


async def gathers(given):
    """Two steps at once. The quick one stops the agent while the slow one runs."""

    async def apart(work):
        return await asyncio.to_thread(work, given["prompt"], begun)

    begun = threading.Event()
    async with asyncio.TaskGroup() as group:
        steps = [group.create_task(checkpoint.once(w.__name__, apart, w)) for w in (_slow, _quick)]
    return [step.result() for step in steps]


def threads(given):
    def in_the_background():
        with suppress(BaseException):
            slow.set_result(checkpoint.once("slow", _slow, given["prompt"], begun))

    begun, slow = threading.Event(), Future()
    threading.Thread(target=in_the_background, daemon=True).start()
    quick = checkpoint.once("quick", _quick, given["prompt"], begun)
    return [slow.result(), quick]


async def reviews(given):
    """Ten at once, which is more than asyncio has threads for. Each drafts, asks and pays."""

    async def work(step):
        return await asyncio.to_thread(act, step, given["prompt"])

    async def review(n):
        await checkpoint.once(f"draft {n}", work, f"draft{n}")
        ask = partial(checkpoint.ask, f"{n}?")
        answer = ask() if given["bare"] else await asyncio.to_thread(ask)
        return answer and await checkpoint.once(f"pay {n}", work, f"pay{n}")

    async def as_a_step(n):
        return await checkpoint.once(f"review {n}", review, n)

    return await asyncio.gather(*map(review if given["bare"] else as_a_step, range(10)))


async def hides(given):
    """Filters out what its steps raise, stops included."""

    async def work(n):
        await asyncio.sleep(0)
        return act(f"n{n}", given["prompt"])

    async def all_of_them():
        steps = [checkpoint.once("work", work, n) for n in range(2)]
        found = await asyncio.gather(*steps, return_exceptions=True)
        return [each for each in found if isinstance(each, str)]

    return await checkpoint.once("all", all_of_them)


async def clashes(given):
    async def add_up(n):
        return checkpoint.ask("sum?") if given["asks"] else checkpoint.once("sum", sum, [n])

    async with asyncio.TaskGroup() as group:
        for n in range(2):
            group.create_task(add_up(n))


async def queues(given):
    """Each job waits its turn inside a step, and then takes a step of its own."""
    turnstile = asyncio.Lock()

    async def job(n):
        async with turnstile:
            return await checkpoint.once("call", asyncio.to_thread, act, f"n{n}", given["prompt"])

    return await asyncio.gather(*(checkpoint.once(f"job {n}", job, n) for n in range(3)))


async def hurries(_):
    with suppress(TimeoutError):
        await asyncio.wait_for(checkpoint.once("sleep", asyncio.sleep, 600), 0.01)
    return "gave up"


def delegates(given):
    """Two steps do the same on other threads: ask, and take a step of their own."""
    pool = ThreadPoolExecutor(1)

    def in_a_pool(work):
        return pool.submit(work).result()

    def on_a_thread(work):
        def run():
            try:
                done.set_result(work())
            except BaseException as error:
                done.set_exception(error)

        done = Future()
        threading.Thread(target=run).start()
        return done.result()

    def handle(n):
        act(f"look{n}", given["prompt"])
        return checkpoint.ask("pay?") and checkpoint.once("pay", act, f"pay{n}", given["prompt"])

    apart = in_a_pool if given["pool"] else on_a_thread
    return [checkpoint.once(f"order {n}", apart, partial(handle, n)) for n in range(3)]


async def shares(given):
    """The slow step uses a client, which the quick one's hand-off must leave open."""

    def slow():
        act("slow", order)
        begun.set()
        outlast_a_stop()
        time.sleep(1)  # past the quick one's timeout
        assert not closed.is_set()

    def quick():
        begun.wait()
        checkpoint.save("met", True)
        act("quick", order)

    async def on_a_thread():
        await asyncio.to_thread(checkpoint.once, "quick", quick)

    async def on_the_loop():
        await asyncio.to_thread(begun.wait)
        checkpoint.once("quick", quick)

    async def with_a_timeout():
        async def work():
            await asyncio.to_thread(quick)
            limit.reschedule(asyncio.get_running_loop().time() + 0.5)

        async with asyncio.timeout(None) as limit:
            await checkpoint.once("quick", work)

    async def before_a_sync_step():
        async def log():
            await asyncio.to_thread(outlast_a_stop)
            checkpoint.once("log", int)

        await asyncio.gather(on_a_thread(), log())

    order, begun, closed = given["prompt"], threading.Event(), threading.Event()
    ways = {w.__name__: w for w in (on_a_thread, on_the_loop, with_a_timeout, before_a_sync_step)}
    if checkpoint.load(key="met"):
        return
    with ExitStack() as client:
        client.callback(closed.set)
        await asyncio.gather(asyncio.to_thread(checkpoint.once, "slow", slow), ways[given["how"]]())


async def has_workers(given):
    async def work():
        while True:
            n = await jobs.get()
            await checkpoint.once(f"job {n}", asyncio.to_thread, act, f"n{n}", given["prompt"])
            checkpoint.ask(f"{n}?")
            jobs.task_done()

    jobs = asyncio.Queue()
    jobs.put_nowait(0)
    worker = asyncio.create_task(work())
    await jobs.join()
    worker.cancel()
    return "done"
