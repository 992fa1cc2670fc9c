"""Prune, copy and the history limit take away history and never state."""

import os
import random

import pytest
from langgraph.types import Command

from agentvisor.model.errors import ConflictError, DamageError, NotFoundError
from agentvisor.storage.blobs import open_store
from tests.langgraph.graphs import asks, chain, chat, on, plain, put, says, thread_of, turn
from tests.support.logs import FaultyStore


def converse(saver, config, turns):
    for number in turns:
        config["configurable"]["run_id"] = f"run-{number}"
        state = chat(saver).invoke(turn(number), config)
    return plain(state)


def state_of(saver, config):
    return plain(chat(saver).get_state(config).values)


def namespaces(saver, config):
    return [c.config["configurable"]["checkpoint_ns"] for c in saver.list(on(thread_of(config)))]


@pytest.mark.usefixtures("fold")
def test_prune_and_copy_keep_delta_channels_and_transcripts(open_saver, config):
    saver = open_saver()
    for turns in range(2), range(2, 5):  # before the channel's first snapshot, and after
        state = converse(saver, config, turns)
        saver.prune([thread_of(config)])
        saver.copy_thread(thread_of(config), f"copy-{turns.stop}")

        reader = open_saver()
        assert len(list(reader.list(config))) == 1
        assert state_of(reader, config) == state_of(reader, on(f"copy-{turns.stop}")) == state

    saver.delete_thread(thread_of(config))
    log, messages = converse(open_saver(), on("copy-5"), [5])
    assert log == [item for number in range(6) for item in (number, "reply")]
    assert messages == [*state[1], "turn 5", "seen 11"]


@pytest.mark.usefixtures("fold")
def test_deleting_runs_leaves_the_others_whole(open_saver, config):
    saver = open_saver()
    second, _ = converse(saver, config, range(2)), converse(saver, config, [2])

    saver.delete_for_runs(["run-0", "run-2"], thread_ids=[thread_of(config)])

    reader = open_saver()
    assert {each.metadata["run_id"] for each in reader.list(config)} == {"run-1"}
    assert state_of(reader, config) == second
    assert converse(reader, config, [3])[1] == [*second[1], "turn 3", "seen 5"]


def test_pruning_does_not_shut_an_older_release_out(open_saver, config):
    converse(saver := open_saver(), config, range(2))
    saver.prune([thread_of(config)])

    store = open_store(os.environ["AGENTVISOR_STORAGE_URL"])
    assert {store.get(each.key)[:4] for each in store.list() if "/layouts/" in each.key} == {
        b"AVL\x01"
    }


def test_the_limit_bounds_history_and_spares_state(open_saver, config, fold):
    saver = open_saver(history=4)
    converse(saver, config, [0])
    lost = saver.get_tuple(config).config
    state = converse(saver, config, range(1, 6))
    shown = [plain(each.values) for each in chat(saver).get_state_history(config)]

    for _ in "before a full fold", "after":
        graph = chat(open_saver())
        assert [plain(each.values) for each in graph.get_state_history(config)] == shown
        assert (len(shown), shown[0]) == (4, state)
        with pytest.raises(NotFoundError, match="max_checkpoint_history"):
            graph.invoke(turn("branch"), lost)
        with pytest.raises((NotFoundError, ConflictError), match="checkpoint"):
            graph.update_state(lost, turn("edit"), as_node="n0")
        fold(config, full=True)

    assert len(list(open_saver(history=0).list(config))) < 18


@pytest.mark.parametrize(("history", "calls_kept"), [(4, 1), (0, 3)])
def test_a_subgraph_goes_with_the_checkpoint_that_owns_it(history, calls_kept, open_saver, config):
    graph = chain(open_saver(history=history), chain(None, *map(says, "abcd"), chain(None, asks)))
    for _ in range(3):
        graph.invoke({"log": []}, config)
        graph.invoke(Command(resume="yes"), config)

    found = namespaces(open_saver(), config)

    assert len(set(found)) == 1 + 2 * calls_kept
    assert max(map(found.count, found)) == (history or 9)


@pytest.mark.parametrize("pruned", [False, True])
def test_a_copy_carries_a_paused_subgraph(pruned, open_saver, config):
    saver = open_saver(history=1 if pruned else 0)
    chain(saver, chain(None, says("once"), chain(None, asks))).invoke({"log": []}, config)
    if pruned:
        saver.prune([thread_of(config)])
    saver.copy_thread(thread_of(config), "copy")

    graph = chain(open_saver(), chain(None, pytest.fail, chain(None, asks)))
    for thread, answer in (on("copy"), "yes"), (config, "no"):
        assert graph.invoke(Command(resume=answer), thread)["log"] == ["once", "once", answer]


def test_a_copy_never_replaces_a_thread(saver):
    put(saver, on("source"), {"v": 1})
    put(saver, on("target"), {"v": 2})

    with pytest.raises(ConflictError, match="already exists"):
        saver.copy_thread("source", "target")
    assert saver.get(on("target"))["channel_values"] == {"v": 2}


def test_a_long_delta_history_is_read_in_one_pass(open_saver, config, environment, fold):
    saver, saved, rng = open_saver(), [config], random.Random(0)
    items = [rng.randbytes(200) for _ in range(150)]
    for item in items:
        saved.append(put(saver, saved[-1]))
        saver.put_writes(saved[-1], [("log", item)], "t")
    fold(config, full=True)

    for count in 149, 3:
        store = FaultyStore(open_store(environment["AGENTVISOR_STORAGE_URL"]))
        read = open_saver(store=store).get_delta_channel_history
        history = read(config=saved[count + 1], channels=["log"])

        assert [write[2] for write in history["log"]["writes"]] == items[:count]
        assert store.counts.total() <= 12


def test_a_missing_ancestor_is_an_error_and_not_an_empty_channel(
    open_saver, config, fold, monkeypatch
):
    converse(open_saver(history=1), config, range(2))
    with monkeypatch.context() as careless:
        careless.setattr("agentvisor.storage.log.retain.parent_of", lambda *_: None)
        fold(config, full=True)

    with pytest.raises(DamageError, match="channel 'log' is rebuilt from it"):
        state_of(open_saver(), config)
