import asyncio
import random
import threading
from contextlib import suppress

from world import act, needs_approval

from agentvisor import checkpoint


def desk(given):
    order = given["prompt"]
    done = [checkpoint.once(step, act, step, order) for step in ("research", "draft")]
    if not needs_approval(order) or checkpoint.ask("pay?")["approved"]:
        done.append(checkpoint.once("pay", act, "pay", order))
    return checkpoint.once("file", _file, done)


async def desk_async(given):
    async def work(step):
        return await asyncio.to_thread(act, step, order)

    order = given["prompt"]
    done = [await checkpoint.once(step, work, step) for step in ("research", "draft")]
    if not needs_approval(order) or checkpoint.ask("pay?")["approved"]:
        done.append(await checkpoint.once("pay", work, "pay"))
    return checkpoint.once("file", _file, done)


def _file(done):
    everything = sorted({*(checkpoint.load(key="done") or []), *done})
    checkpoint.save("done", everything)
    return everything


def count(given):
    """Carries on from its last save, as a loop with no `once` does."""
    while (n := checkpoint.load("") or 0) < given["to"]:
        act(f"n{n}", given["prompt"])
        checkpoint.save("n", n + 1)
    return n


def tally(_):
    checkpoint.save("runs", (checkpoint.load(key="runs") or 0) + 1)
    return checkpoint.load("")


def lingers(_):
    threading.Event().wait()


def insists(_):
    refusals = 0
    while not checkpoint.ask("now?", schema={"type": "boolean"}):
        refusals += 1
    return refusals


def swallows(given):
    with suppress(BaseException):
        return checkpoint.ask("pay?")
    return "not asked"


def hoards(_):
    rng, notes = random.Random(1), []
    for _ in range(25):
        notes.append(rng.randbytes(4000).hex())
        checkpoint.save("notes", notes)
