import httpx
import pytest
from langgraph_sdk.errors import NotFoundError, UnprocessableEntityError

from tests.api.streaming import data_of, logs, read_until
from tests.support import wait_for

HELLO = {"messages": [{"role": "user", "content": "hello"}]}


def stored_events(stack, run_id):
    return list(stack.data_dir.glob(f"blobs/threads/*/*/runs/{run_id}/events/*"))


def test_a_stream_is_metadata_then_values_then_end(client, thread_id):
    created = []
    parts = list(
        client.runs.stream(thread_id, "steps", input={"log": []}, on_run_created=created.append)
    )

    run_id = created[0]["run_id"]
    assert [part.event for part in parts] == ["metadata", "values", "values", "values", "end"]
    assert parts[0].data == {"run_id": run_id, "attempt": 1}
    assert logs(parts) == [[], ["one"], ["one", "two"]]
    assert parts[-1].data == {"run_id": run_id, "status": "success"}
    assert client.threads.get(thread_id)["status"] == "idle"


@pytest.mark.parametrize("beside", [[], ["events"]])
def test_each_mode_of_steps(client, thread_id, beside):
    modes = ["updates", "custom", "tasks", "checkpoints", "debug", *beside]
    config = {"configurable": {"api_key": "hunter2", "token": "hunter2", "tenant": "acme"}}
    parts = list(
        client.runs.stream(thread_id, "steps", input={"log": []}, stream_mode=modes, config=config)
    )

    assert {part.event for part in parts} == {"metadata", "end", *modes}
    assert data_of(parts, "updates") == [{"one": {"log": ["one"]}}, {"two": {"log": ["two"]}}]
    assert data_of(parts, "custom") == ["one", "two"]
    started, finished, *_ = data_of(parts, "tasks")
    assert (started["name"], started["input"]) == ("one", {"log": []})
    assert (finished["id"], finished["result"]) == (started["id"], {"log": ["one"]})
    history = client.threads.get_history(thread_id)[::-1]
    assert [
        (each["config"]["configurable"]["checkpoint_id"], each["next"])
        for each in data_of(parts, "checkpoints")
    ] == [(state["checkpoint_id"], state["next"]) for state in history]
    debugged = [each["type"] for each in data_of(parts, "debug")]
    assert debugged == ["checkpoint", *["checkpoint", "task", "task_result"] * 2, "checkpoint"]
    assert "hunter2" not in str(parts)


def test_tokens_come_in_each_of_their_three_forms(client, thread_id):
    modes = ["messages", "messages-tuple", "events"]
    parts = list(client.runs.stream(thread_id, "chat", input=HELLO, stream_mode=modes))

    chunks = data_of(parts, "messages")
    assert [chunk["content"] for chunk, _ in chunks] == ["one", " ", "two"]
    assert {(chunk["type"], about["langgraph_node"]) for chunk, about in chunks} == {
        ("AIMessageChunk", "reply")
    }
    [about] = data_of(parts, "messages/metadata")
    assert list(about) == [client.threads.get(thread_id)["values"]["messages"][-1]["id"]]
    partial = [(each["type"], each["content"]) for [each] in data_of(parts, "messages/partial")]
    assert partial == [("ai", "one"), ("ai", "one "), ("ai", "one two")]
    streamed = [e for e in data_of(parts, "events") if e["event"] == "on_chat_model_stream"]
    assert "".join(event["data"]["chunk"]["content"] for event in streamed) == "one two"


@pytest.mark.parametrize("subgraphs", [True, False])
def test_subgraphs_are_heard_only_if_asked_for(client, thread_id, subgraphs):
    stream = client.runs.stream(
        thread_id, "nested", input={"log": []}, stream_mode="updates", stream_subgraphs=subgraphs
    )
    heard = [(part.event.partition(":")[0], *part.data) for part in list(stream)[1:-1]]

    inner = [("updates|inner", "one"), ("updates|inner", "two")] if subgraphs else []
    assert heard == [*inner, ("updates", "inner")]


def test_a_pause_can_be_answered_the_moment_its_stream_ends(client, thread_id):
    modes = ["values", "updates"]
    parts = list(client.runs.stream(thread_id, "ask", input={"log": []}, stream_mode=modes))
    [question] = data_of(parts, "updates")[-1]["__interrupt__"]

    assert question["value"] == "ok?"
    assert data_of(parts, "values")[-1] == {"log": [], "__interrupt__": [question]}
    answered = client.runs.stream(thread_id, "ask", command={"resume": {question["id"]: "yes"}})
    assert logs(list(answered))[-1] == ["yes"]


def test_a_failure_ends_the_stream_after_all_that_came_before_it(client, thread_id):
    parts = list(client.runs.stream(thread_id, "fails", input={"log": []}, stream_mode="custom"))

    assert [(part.event, part.data) for part in parts[1:]] == [
        ("custom", "one"),
        ("custom", "about to fail"),
        ("error", {"error": "ValueError", "message": "the ledger does not balance"}),
    ]


def test_a_plain_function_streams_its_result_or_its_error(client, thread_id):
    parts = list(client.runs.stream(thread_id, "double", input={"number": 21}))
    assert [part.event for part in parts] == ["metadata", "values", "end"]
    assert parts[1].data == {"doubled": 42}

    _, failure = client.runs.stream(thread_id, "double", input={})
    assert (failure.event, failure.data["error"]) == ("error", "KeyError")


def test_awkward_text_does_not_break_the_stream(stack, client, thread_id):
    body = rb'{"assistant_id": "steps", "input": {"log": ["a\u0000\n\ndata: b\ud800"]}}'
    path = stack.http.post(f"/threads/{thread_id}/runs/stream", content=body).headers["Location"]
    parts = list(client.runs.join_stream(thread_id, path.split("/")[-2], last_event_id="-1"))

    assert logs(parts)[0] == ["a\0\n\ndata: b?"]


def test_a_stream_resumes_after_any_of_its_events(client, thread_id):
    modes = ["values", "custom"]
    parts = list(client.runs.stream(thread_id, "steps", input={"log": []}, stream_mode=modes))
    run_id = parts[0].data["run_id"]

    def after(event_id, **options):
        return list(client.runs.join_stream(thread_id, run_id, last_event_id=event_id, **options))

    assert after("-1") == parts
    for place, part in enumerate(parts, 1):
        assert after(part.id) == parts[place:]
    assert after(None) == parts[-1:]
    assert after("-1", stream_mode="custom") == [part for part in parts if part.event != "values"]
    with pytest.raises(UnprocessableEntityError, match="no 'debug' events"):
        after("-1", stream_mode=["custom", "debug"])
    with pytest.raises(UnprocessableEntityError, match="Last-Event-ID"):
        after("yesterday")
    with pytest.raises(NotFoundError, match="99-1"):
        after("99-1")


def test_events_arrive_while_the_run_goes_on(client, thread_id, steered, tmp_path):
    stream = client.runs.stream(thread_id, "gated", input=steered, stream_mode="custom")
    seen = read_until(stream, "waiting")
    stream.close()
    rest = client.runs.join_stream(thread_id, seen[0].data["run_id"], last_event_id=seen[-1].id)
    (tmp_path / "gate").touch()

    assert data_of([*seen, *rest], "custom") == ["one", "waiting", "two"]


def test_leaving_cancels_the_run_if_it_asked_for_that(client, thread_id, steered):
    stream = client.runs.stream(
        thread_id, "gated", input=steered, stream_mode="custom", on_disconnect="cancel"
    )
    run_id = read_until(stream, "waiting")[0].data["run_id"]
    other = client.runs.join_stream(thread_id, run_id, last_event_id="-1")
    stream.close()

    assert list(other)[-1].data == {"run_id": run_id, "status": "interrupted"}


def test_leaving_a_wait_cancels_too(stack, client, thread_id, steered):
    body = {"assistant_id": "gated", "input": steered, "on_disconnect": "cancel"}
    with httpx.stream("POST", f"{stack.url}/threads/{thread_id}/runs/wait", json=body) as response:
        assert response.status_code == 200

    wait_for(lambda: client.runs.list(thread_id, status="interrupted"))


def test_only_a_run_that_asked_stores_events_and_they_go_with_it(stack, client, thread_id):
    def replay(**options):
        run_id = client.runs.create(thread_id, "steps", input={"log": []}, **options)["run_id"]
        return run_id, logs(list(client.runs.join_stream(thread_id, run_id, last_event_id="-1")))

    silent, told = replay()
    assert told == [["one", "two"]]
    assert not stored_events(stack, silent)

    resumable, told = replay(stream_resumable=True)
    assert len(told) == 3
    assert stored_events(stack, resumable)
    client.runs.delete(thread_id, resumable)
    assert not stored_events(stack, resumable)


def test_a_missing_batch_is_an_error_that_names_it(stack, client, thread_id):
    opening, *_ = client.runs.stream(thread_id, "steps", input={"log": []})
    run_id = opening.data["run_id"]

    for pick in max, min:
        (lost := pick(stored_events(stack, run_id))).unlink()
        *_, failure = client.runs.join_stream(thread_id, run_id, last_event_id="-1")
        assert failure.event == "error"
        assert f"events/{lost.name} is missing" in failure.data["message"]
