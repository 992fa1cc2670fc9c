"""Seeded random histories read the same as on LangGraph's in-memory saver."""

import random
from itertools import count

import pytest
from langchain_core.messages import RemoveMessage
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.types import ERROR, INTERRUPT, RESUME
from langgraph.types import Command

from tests.langgraph.graphs import Chat, asks, chain, on, plain, says, turn

SEEDS = range(4)
CHANNELS = ["a", "b", "c"]


class Pair:
    """Our saver beside the model. Only ours is reopened, folded and moved to a copy."""

    def __init__(self, seed, open_saver, fold):
        self.rng, self.open_saver, self.fold = random.Random(seed), open_saver, fold
        self.ours, self.model, self.thread_id = open_saver(), InMemorySaver(), "t"

    def both(self, call):
        """Call it on each saver and its thread id, and demand the same result."""
        ours = call(self.ours, self.thread_id)
        assert ours == call(self.model, "t")
        return ours

    def disturb(self):
        match self.rng.randrange(12):
            case 0 | 1:
                self.ours = self.open_saver()
            case 2 | 3 | 4:
                self.fold(on(self.thread_id), full=self.rng.random() < 0.5, saver=self.ours)
            case 5:
                self.ours.copy_thread(self.thread_id, f"{self.thread_id}+")
                self.thread_id += "+"


def comparable(saved):
    parent = saved.parent_config and saved.parent_config["configurable"]["checkpoint_id"]
    return saved.checkpoint, saved.metadata, parent, saved.pending_writes


class Calls(Pair):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.numbers, self.saved = count(1), {"": [], "sub": [], "sub|inner": []}

    def edited(self, old):
        start, stop = sorted(self.rng.randint(0, len(old)) for _ in range(2))
        new = self.rng.randbytes(self.rng.choice([1, 100, 2000]))
        return self.rng.choice([old + new, old[start:] + new, old[:start] + new + old[stop:]])

    def put(self, namespace):
        saved, number = self.saved[namespace], next(self.numbers)
        parent = self.rng.choice([saved[-1]] * 3 + [self.rng.choice(saved)]) if saved else None
        values = dict(parent["channel_values"]) if parent else {}
        changed = dict.fromkeys(self.rng.sample(CHANNELS, self.rng.randint(0, 2)), number)
        for channel in changed:
            old = values.pop(channel, b"")
            if self.rng.random() < 0.8:
                values[channel] = self.edited(old)
        versions = (parent["channel_versions"] if parent else {}) | changed
        checkpoint = empty_checkpoint() | {"id": f"{number:04}", "channel_values": values}
        checkpoint["channel_versions"] = versions
        if self.rng.random() < 0.2:
            self.put_writes(namespace, checkpoint)
        place = {"checkpoint_ns": namespace, "checkpoint_id": parent and parent["id"]}
        for saver, thread_id in (self.ours, self.thread_id), (self.model, "t"):
            saver.put(on(thread_id, **place), checkpoint, {"odd": number % 2}, changed)
        saved.append(checkpoint)

    def put_writes(self, namespace, checkpoint):
        place = {"checkpoint_ns": namespace, "checkpoint_id": checkpoint["id"]}
        channels = self.rng.choices([*CHANNELS, ERROR, INTERRUPT, RESUME], k=self.rng.randint(1, 3))
        writes = [(c, self.edited(checkpoint["channel_values"].get(c, b""))) for c in channels]
        task, path = self.rng.choice([("x", "~2"), ("y", "~1"), ("z", "~1")])
        self.both(lambda saver, name: saver.put_writes(on(name, **place), writes, task, path))

    def check(self, namespace):
        chosen = {"checkpoint_id": self.rng.choice(self.saved[namespace])["id"]}
        narrowed = {"before": on(None, **chosen), "filter": {"odd": 1}, "limit": 3}

        def read(saver, thread_id):
            head = on(thread_id, checkpoint_ns=namespace)
            old = on(thread_id, checkpoint_ns=namespace, **chosen)
            found = [saver.get_tuple(head), saver.get_tuple(old), *saver.list(head, **narrowed)]
            deltas = saver.get_delta_channel_history(config=old, channels=CHANNELS)
            return list(map(comparable, [*found, *saver.list(head)])), deltas

        self.both(read)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_calls(seed, open_saver, fold):
    pair = Calls(seed, open_saver, fold)
    for step in range(100):
        namespace = pair.rng.choice(["", *pair.saved])
        pair.put(namespace)
        if pair.rng.random() < 0.5:
            pair.put_writes(namespace, pair.rng.choice(pair.saved[namespace][-5:]))
        if step % 4 == 0:
            pair.disturb()
            pair.check(namespace)

    pair.ours = open_saver()
    for namespace in pair.saved:
        pair.check(namespace)


def desk(saver):
    def reply(state):
        return {"log": ["reply"], "messages": [("ai", f"seen {len(state['messages'])}")]}

    inner = chain(None, says("in"), asks)
    return chain(
        saver, reply, lambda _: {"log": inner.invoke({"log": []})["log"]}, reply, state=Chat
    )


def act(graph, config, rng):
    """One thing that a user might do, chosen by `rng` alone."""
    history = list(graph.get_state_history(config))
    state, past = graph.get_state(config), rng.choice(history).config if history else config
    options = {"durability": rng.choice(["sync", "async", "exit"])}
    match rng.randrange(8):
        case 0 | 1 | 2 if state.interrupts:
            graph.invoke(Command(resume=rng.random()), config, **options)
        case 3 if history:
            graph.invoke(None, past, **options)
        case 4:
            graph.invoke(turn("branch"), past, **options)
        case 5:
            graph.update_state(past, turn("edit"), as_node="n0")
        case 6 if messages := state.values.get("messages"):
            graph.update_state(config, {"messages": [RemoveMessage(messages[0].id)]}, as_node="n2")
        case _:
            graph.invoke(turn(rng.random()), config, **options)
    return plain(graph.get_state(config).values)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_use_of_a_graph(seed, open_saver, fold):
    def history(saver, thread_id):
        states = desk(saver).get_state_history(on(thread_id))
        return [(plain(state.values), state.next, len(state.interrupts)) for state in states]

    pair = Pair(seed, open_saver, fold)
    for step in range(12):
        choices = f"{seed}.{step}"
        pair.both(lambda saver, name, c=choices: act(desk(saver), on(name), random.Random(c)))
        pair.disturb()

    pair.ours = open_saver()
    assert pair.both(history)
