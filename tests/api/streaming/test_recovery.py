"""One stream, with no gap and no duplicate, whatever becomes of the attempt that writes it."""

import pytest

from agentvisor.hosting.events import EventWriter
from agentvisor.storage.blobs import open_store
from agentvisor.storage.events import EventLog
from tests.api.streaming import data_of, logs, read_until
from tests.support import wait_for

MODES = ["values", "updates", "custom", "checkpoints"]


def kinds(client, thread_id):
    return [attempt["kind"] for attempt in client.runs.list(thread_id)[0]["attempts"]]


def test_across_a_crash(client, thread_id, steered):
    parts = list(client.runs.stream(thread_id, "crashes", input=steered, stream_mode=MODES))

    assert kinds(client, thread_id) == ["crash", "finished"]
    assert [each["attempt"] for each in data_of(parts, "metadata")] == [1, 2]
    assert data_of(parts, "custom") == ["one", "two", "three"]
    assert [node for each in data_of(parts, "updates") for node in each] == [
        "one", "two", "crash", "three",
    ]  # fmt: skip
    assert [len(log) for log in logs(parts)] == [0, 1, 2, 3, 4]
    assert [each["metadata"]["step"] for each in data_of(parts, "checkpoints")] == [*range(-1, 5)]
    run_id = parts[0].data["run_id"]
    for place in range(0, len(parts), 3):
        rest = client.runs.join_stream(thread_id, run_id, last_event_id=parts[place].id)
        assert list(rest) == parts[place + 1 :]


def test_a_task_that_was_saved_before_its_sibling_crashed_is_told_once(
    client, thread_id, steered, tmp_path
):
    stream = client.runs.stream(thread_id, "crashes_beside", input=steered, stream_mode="updates")
    seen = read_until(stream, {"left": {"log": ["left"]}})
    wait_for(lambda: any(task["result"] for task in client.threads.get_state(thread_id)["tasks"]))
    (tmp_path / "gate").touch()

    assert [list(each) for each in data_of([*seen, *stream], "updates")] == [["left"], ["right"]]


def test_across_a_hand_off(client, thread_id):
    parts = list(client.runs.stream(thread_id, "hands_off", input={"log": []}, stream_mode=MODES))

    assert kinds(client, thread_id) == ["handoff", "finished"]
    assert data_of(parts, "custom") == ["one", "two"]
    assert [list(each) for each in data_of(parts, "updates")] == [["one"], ["drain"], ["two"]]
    assert [len(log) for log in logs(parts)] == [0, 1, 2, 3]
    assert [each["metadata"]["step"] for each in data_of(parts, "checkpoints")] == [*range(-1, 4)]


@pytest.mark.slow
def test_across_a_restart_of_the_whole_stack(stack, client, thread_id, steered, tmp_path):
    stream = client.runs.stream(thread_id, "gated", input=steered, stream_mode=MODES)
    seen = read_until(stream, "waiting")
    stream.close()
    stack.stop()
    (tmp_path / "gate").touch()
    stack.start()
    run_id = seen[0].data["run_id"]
    parts = [*seen, *client.runs.join_stream(thread_id, run_id, last_event_id=seen[-1].id)]

    assert [len(log) for log in logs(parts)] == [0, 1, 2, 3]
    assert [list(each) for each in data_of(parts, "updates")] == [["one"], ["wait"], ["two"]]
    assert list(client.runs.join_stream(thread_id, run_id, last_event_id="-1")) == parts


def test_an_attempt_that_was_given_up_for_dead_adds_nothing(tmp_path):
    store = open_store(tmp_path.as_uri())
    log = EventLog(store, "run")
    with EventWriter(store, "run", 1, ["custom"]) as frozen:
        frozen.emit("custom", "early")
        frozen.flush()
        log.fence(1)
        with EventWriter(store, "run", 2, ["custom"]) as replacement:
            frozen.emit("custom", "late")
            frozen.flush()
            replacement.emit("custom", "again")

    batches = [log.require(number) for number in range(1, log.last_number() + 1)]
    assert [data for batch in batches for _, data in batch.events] == [b'"early"', b'"again"']
