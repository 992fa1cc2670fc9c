"""Pending writes and checkpoints, in whatever order they arrive."""

import itertools
from collections import deque

import pytest
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.serde.types import ERROR, INTERRUPT, RESUME
from langgraph.runtime import RunControl, Runtime
from langgraph.types import Command

from agentvisor.langgraph.private_api import ERROR_SOURCE
from tests.langgraph.graphs import Chat, asks, chat, on, parallel, put, says, thread_of, turn


def at(config, checkpoint_id):
    return on(**config["configurable"], checkpoint_id=checkpoint_id)


def test_writes_may_come_before_their_checkpoint_or_after_the_next(open_saver, config):
    saver, reader = open_saver(), open_saver()
    for number, order in enumerate(itertools.permutations(range(4))):
        if order.index(0) > order.index(1):
            continue
        base = on(thread_of(config), checkpoint_ns=f"n{number}")
        calls = [
            (put, saver, base, {"v": 1}, None, "c1"),
            (put, saver, at(base, "c1"), {"v": 2}, None, "c2"),
            (saver.put_writes, at(base, "c1"), [("v", "out")], "t1"),
            (saver.put_writes, at(base, "c2"), [(INTERRUPT, "well?")], "t2"),
        ]
        for call, *arguments in map(calls.__getitem__, order):
            call(*arguments)

        assert [(each.checkpoint["id"], each.pending_writes) for each in reader.list(base)] == [
            ("c2", [("t2", INTERRUPT, "well?")]),
            ("c1", [("t1", "v", "out")]),
        ]


def test_early_writes_outlive_a_fold_and_their_process(open_saver, config, fold):
    first = put(open_saver(), config)
    open_saver().put_writes(at(config, "later"), [("v", "early" * 100)], "t")
    fold(config, full=True)

    put(open_saver(), first, id="later")

    assert open_saver().get_tuple(config).pending_writes == [("t", "v", "early" * 100)]


def test_special_writes_overwrite_and_ordinary_ones_do_not(open_saver, config):
    saver = open_saver()
    saved = put(saver, config)
    saver.put_writes(saved, [("v", "first")], "t")
    saver.put_writes(saved, [(INTERRUPT, 1)], "t")
    saver.put_writes(saved, [(INTERRUPT, 2)], "t")
    mixed = deque([("v", "again"), (RESUME, [1]), (RESUME, [1, 2]), ("w", "new"), (ERROR, "e")])
    saver.put_writes(saved, mixed, "t")

    writes = [write[1:] for write in open_saver().get_tuple(config).pending_writes]

    assert writes == [(RESUME, [1, 2]), (INTERRUPT, 2), (ERROR, "e"), ("v", "first"), ("w", "new")]


def test_writes_are_sorted_by_path_before_task(saver, config):
    saved = put(saver, config)
    for task, path in ("a", "~2"), ("z", "~1"), ("b", "~1"):
        saver.put_writes(saved, [("v", task)], task, path)

    assert [write[0] for write in saver.get_tuple(config).pending_writes] == ["b", "z", "a"]


def test_the_head_is_the_last_commit_whatever_the_clock_said(open_saver, config):
    saver, parent = open_saver(), config
    for checkpoint_id in "c7", "c8", "c3":
        parent = put(saver, parent, id=checkpoint_id)

    reader = open_saver()
    assert reader.get(config)["id"] == "c3"
    assert [each.checkpoint["id"] for each in reader.list(config, before=parent, limit=1)] == ["c8"]


def test_versions_that_collide_across_forks_keep_their_own_values(open_saver, config):
    saver = open_saver()
    root = put(saver, config, {"v": "root"})
    for name in "left", "right":
        checkpoint = saver.get(root) | {"id": name, "channel_values": {"v": name}}
        saver.put(root, checkpoint | {"channel_versions": {"v": 2}}, {}, {"v": 2})

    found = [each.checkpoint["channel_values"]["v"] for each in open_saver().list(config)]

    assert found == ["right", "left", "root"]


@pytest.mark.parametrize("pinned", [True, False])
def test_pending_writes_are_pinned_when_the_thread_is_created(pinned, open_saver, config):
    def fails(state):
        raise KeyError("sibling")

    parallel(open_saver(pending_writes=pinned), says("a")).invoke({"log": []}, config)
    saver = open_saver(pending_writes=not pinned)
    with pytest.raises(KeyError):
        parallel(saver, says("kept"), fails).invoke({"log": []}, config | {"max_concurrency": 1})
    saver.copy_thread(thread_of(config), "copy")

    for thread in config, on("copy"):
        resumed = parallel(saver, says("rerun"), says("b")).invoke(None, thread)
        assert resumed["log"] == ["a", "kept" if pinned else "rerun", "b"]
    assert saver.backend.sessions.open("copy", refresh=False).pending_writes is pinned


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_without_pending_writes_pauses_and_delta_channels_work(durability, open_saver, config):
    saver = open_saver(pending_writes=False)
    parallel(saver, says("kept"), asks).invoke({"log": []}, config, durability=durability)
    for number in range(2):
        chat(saver).invoke(turn(number), on("chat"), durability=durability)
    chat(saver).update_state(on("chat"), {"log": ["edit"]})

    later = open_saver()
    answered = parallel(later, says("rerun"), asks).invoke(Command(resume="yes"), config)
    assert answered["log"] == ["kept", "yes"]
    assert chat(later).get_state(on("chat")).values["log"] == [0, "reply", 1, "reply", "edit"]


def fails_once_beside_a_draw(saver):
    """A step whose first task writes 0 to a delta channel, and 1 when it is run again."""
    draws, failures = itertools.count(), [KeyError("once")]

    def flaky(state):
        if failures:
            raise failures.pop()

    graph = parallel(saver, lambda state: {"log": [next(draws)]}, flaky, state=Chat)
    return graph.with_config(max_concurrency=1)


@pytest.mark.parametrize("then", ["resumed", "abandoned", "edited"])
def test_without_pending_writes_a_failed_step_leaves_nothing_behind(then, open_saver, config):
    graph = fails_once_beside_a_draw(open_saver(pending_writes=False))
    with pytest.raises(KeyError):
        graph.invoke({"log": []}, config)

    if then == "edited":
        graph.update_state(config, {"log": [1]}, as_node="n1")
    else:
        graph.invoke(None if then == "resumed" else {"log": []}, config)

    assert graph.get_state(config).values["log"] == [1]


def in_a_run(saver, config):
    """A config as a running graph gives it to its saver."""
    config = on(**config["configurable"], __pregel_runtime=Runtime(control=RunControl()))
    saver.get_tuple(config)
    return config


def put_delta(saver, parent, checkpoint_id):
    checkpoint = empty_checkpoint() | {"id": checkpoint_id, "channel_versions": {"log": 1}}
    return saver.put(parent, checkpoint, {"counters_since_delta_snapshot": {"log": (1, 1)}}, {})


def history_of(saver, config):
    history = saver.get_delta_channel_history(config=config, channels=["log"])
    return [value for *_, value in history["log"]["writes"]]


def test_without_pending_writes_a_task_that_is_run_again_replaces_its_own(open_saver, config):
    saver = open_saver(pending_writes=False)
    run = in_a_run(saver, config)
    put(saver, run, id="c1")
    for output in "first try", "second try":
        saver.put_writes(at(run, "c1"), [("log", output)], "t")
    last = put_delta(saver, at(run, "c1"), "c2")

    assert history_of(open_saver(), last) == ["second try"]


def test_without_pending_writes_a_slow_clock_loses_none(open_saver, config):
    saver = open_saver(pending_writes=False)
    put(saver, config, id="c9")
    run = in_a_run(saver, config)
    saver.put_writes(at(run, "c1"), [("log", "kept")], "t")  # the graph runs ahead of its saves
    put_delta(saver, at(run, "c9"), "c1")
    last = put_delta(saver, at(run, "c1"), "c2")

    assert history_of(open_saver(), last) == ["kept"]


def test_a_failure_that_a_handler_will_take_is_never_deferred(saver, open_saver, config):
    saver.backend.defers = True
    saved = saver.put(config, empty_checkpoint(), {}, {})
    saver.backend.sessions.open(config["configurable"]["thread_id"], refresh=False).writer.flush()
    saver.put_writes(saved, [(ERROR, "failed"), (ERROR_SOURCE, "pay")], "task")
    session = saver.backend.sessions.open(config["configurable"]["thread_id"], refresh=False)
    assert not session.log.has_staged
    stored = open_saver().get_tuple(saved).pending_writes
    assert {channel for _, channel, _ in stored} == {ERROR, ERROR_SOURCE}


def test_a_wide_steps_writes_share_a_commit_however_few_the_threads(saver, config, monkeypatch):
    monkeypatch.setattr("agentvisor.storage.log.writer.LINGER_SECONDS", 1)
    graph = parallel(saver, *map(says, range(40)))

    graph.invoke({"log": []}, config | {"max_concurrency": 3}, durability="sync")

    # Two, unless a slow machine lets the input or a write go alone.
    assert saver.backend.sessions.open(thread_of(config), refresh=False).log.position < 8
    _, before_the_step = saver.list(config, limit=2)
    assert len(before_the_step.pending_writes) == 40


def test_a_paused_step_returns_only_once_every_siblings_output_is_stored(open_saver, config):
    graph = parallel(open_saver(), asks, *map(says, range(20)))

    graph.invoke({"log": []}, config | {"max_concurrency": 3}, durability="sync")

    stored = open_saver().get_tuple(config).pending_writes
    assert sorted(value[0] for _, channel, value in stored if channel == "log") == list(range(20))
