"""`langgraph_sdk`: the ways of running that need no thread, and large states."""

import httpx
import pytest
from langgraph_sdk import get_sync_client
from langgraph_sdk.errors import APIStatusError, NotFoundError

from tests.support import wait_for


def test_wait_and_join_give_each_runs_own_result(client, thread_id):
    first = client.runs.create(thread_id, "ask", input={"log": []})["run_id"]
    asked = client.runs.join(thread_id, first)

    assert [question["value"] for question in asked["__interrupt__"]] == ["ok?"]
    assert client.runs.wait(thread_id, "ask", command={"resume": 0}) == {"log": ["before", 0]}
    assert client.runs.join(thread_id, first) == asked
    with pytest.raises(Exception, match="IndexError"):
        client.runs.wait(None, "echo", input={"log": []})


def test_a_stateless_runs_thread_goes_unless_it_is_to_be_kept(client):
    def is_gone(thread_id):
        try:
            client.threads.get(thread_id)
        except NotFoundError:
            return True
        return False

    _, gone = client.runs.wait(None, "echo", input={"log": ["a"]})["log"]
    _, kept = client.runs.wait(None, "echo", input={"log": ["a"]}, on_completion="keep")["log"]

    wait_for(lambda: is_gone(gone))
    assert client.threads.get(kept)["ttl"] is None


def test_a_batch_starts_each_run(client):
    runs = client.runs.create_batch(
        [{"assistant_id": "echo", "input": {"log": [word]}} for word in "ab"]
    )

    assert [client.runs.join(run["thread_id"], run["run_id"])["log"][0] for run in runs] == [*"ab"]


def test_runs_can_be_cancelled_together_listed_and_deleted(client, thread_id):
    ids = [client.runs.create(thread_id, "ask", after_seconds=3600)["run_id"] for _ in "ab"]
    assert len(client.runs.list(thread_id, status="pending")) == 2

    client.runs.cancel_many(thread_id=thread_id, status="pending")
    wait_for(lambda: client.threads.get(thread_id)["status"] == "idle")
    client.runs.delete(thread_id, ids[0])

    listed = client.runs.list(thread_id, select=["run_id", "status"])
    assert listed == [{"run_id": ids[1], "status": "interrupted"}]


def test_a_state_too_large_for_lambda_is_streamed_or_fetched_from_s3(
    client, thread_id, buffered_url, minio_endpoint
):
    values = client.runs.wait(thread_id, "grow", input={"log": []})
    assert len(values["log"][0]) == 7_000_000
    assert client.threads.get_state(thread_id)["values"] == values

    response = httpx.get(f"{buffered_url}/threads/{thread_id}", follow_redirects=True, timeout=60)
    assert [each.status_code for each in response.history] == [303]
    assert str(response.url).startswith(minio_endpoint)
    assert response.url.params["X-Amz-Expires"] == "60"
    assert response.json()["values"] == values

    with (
        get_sync_client(url=buffered_url, api_key=None) as follows_no_redirect,
        pytest.raises(APIStatusError, match="6,000,000") as refused,
    ):
        follows_no_redirect.threads.get(thread_id)
    assert httpx.get(refused.value.body["url"]).json()["values"] == values
