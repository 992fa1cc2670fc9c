"""`threads.join_stream`, which stays open from one run to the next."""

from itertools import islice

import httpx
import pytest

from tests.api.streaming import data_of, logs, read_until


def done(run):
    return {"status": "run_done", "run_id": run["run_id"]}


def start(client, thread_id, agent="steps", **fields):
    return client.runs.create(thread_id, agent, input={"log": []}, **fields)


def test_a_replay_has_every_run_and_carries_on_from_any_event(client, thread_id):
    start(client, thread_id, "fails", stream_mode="custom")
    last = start(client, thread_id)
    client.runs.join(thread_id, last["run_id"])

    parts = read_until(client.threads.join_stream(thread_id, last_event_id="-"), done(last))

    failed, unrecorded = ["custom", "custom", "error"], ["values"]
    assert [part.event for part in parts] == [
        name for events in (failed, unrecorded) for name in ("metadata", *events, "metadata")
    ]
    for n, part in enumerate(parts[:-1], 1):
        rest = client.threads.join_stream(thread_id, last_event_id=part.id)
        assert read_until(rest, done(last)) == parts[n:]


def test_it_follows_a_live_run_and_then_the_next(client, thread_id, steered, tmp_path):
    client.runs.create(thread_id, "gated", input=steered, stream_mode="custom")
    stream = client.threads.join_stream(thread_id, last_event_id="-")
    read_until(stream, "waiting")

    (tmp_path / "gate").touch()
    read_until(stream, "two")
    following = start(client, thread_id, stream_resumable=True)

    assert [len(log) for log in logs(read_until(stream, done(following)))] == [3, 4, 5]


def test_joining_at_the_present_gives_only_what_follows(client, thread_id):
    client.runs.wait(thread_id, "steps", input={"log": []})

    def edit_once_joined(response):
        if response.url.path.endswith("/stream"):
            client.threads.update_state(thread_id, {"log": ["edit"]})

    client.http.client.event_hooks["response"].append(edit_once_joined)
    stream = client.threads.join_stream(thread_id, stream_mode=["lifecycle", "state_update"])
    edit = next(stream)
    run = start(client, thread_id, stream_resumable=True)

    assert edit.event == "state_update"
    assert edit.data["state"]["values"]["log"] == ["one", "two", "edit"]
    assert data_of(islice(stream, 2), "metadata") == [
        {"run_id": run["run_id"], "attempt": 1},
        done(run),
    ]


def test_it_ends_with_an_error_when_the_thread_is_deleted(client, thread_id):
    run = start(client, thread_id)
    stream = client.threads.join_stream(thread_id, last_event_id="-")
    read_until(stream, done(run))

    client.threads.delete(thread_id)

    assert [error["error"] for error in data_of(stream, "error")] == ["NotFoundError"]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"last_event_id": "3-1"}, "Last-Event-ID"),
        ({"last_event_id": "9.0.0-1"}, "has sent no event"),
        ({"stream_mode": "values"}, "stream_mode"),
    ],
)
def test_a_bad_id_or_mode_is_refused(client, thread_id, options, complaint):
    with pytest.raises(httpx.HTTPStatusError, match=complaint):
        next(client.threads.join_stream(thread_id, **options))
