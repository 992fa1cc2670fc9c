"""Behind a gateway: responses that must end, streamed by the adapter or buffered."""

from itertools import islice

import pytest
from langgraph_sdk import get_sync_client

from tests.api.streaming import data_of, logs
from tests.support import wait_for
from tests.support.front import BUFFERED, front_door, limit_invocations

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["streamed", "buffered"])
def door(request, stack):
    with front_door(stack, BUFFERED if request.param == "buffered" else {}) as url:
        yield url, request.param


@pytest.fixture
def client(door):
    """Each of its responses has about a second."""
    url, delivery = door
    with get_sync_client(url=url, api_key=None) as client:
        client.paths = limit_invocations(client.http.client, 4 if delivery == "buffered" else 2)
        yield client


def test_a_client_rejoins_until_it_has_had_every_event(client, thread_id, steered, tmp_path):
    def open_the_gate_on_the_third_rejoin(_):
        if sum(path.endswith("/stream") for path in client.paths) > 3:
            (tmp_path / "gate").touch()

    client.http.client.event_hooks["response"].append(open_the_gate_on_the_third_rejoin)
    modes = ["values", "custom"]
    parts = list(client.runs.stream(thread_id, "gated", input=steered, stream_mode=modes))

    assert data_of(parts, "custom") == ["one", "waiting", "two"]
    assert [len(log) for log in logs(parts)] == [0, 1, 2, 3]
    assert parts[-1].event == "end"
    run_id = parts[0].data["run_id"]
    assert not list(client.runs.join_stream(thread_id, run_id, last_event_id=parts[-1].id))


def test_a_client_rejoins_the_stream_of_a_thread_between_runs(client, thread_id):
    def start_a_run_on_the_first_rejoin(request):
        if request.url.path.endswith("~unfinished/stream") and not runs:
            runs.append(client.runs.create(thread_id, "steps", input={"log": []}))

    runs = []
    client.http.client.event_hooks["request"].append(start_a_run_on_the_first_rejoin)
    stream = client.threads.join_stream(thread_id, stream_mode="lifecycle")
    began, ended = islice((part.data for part in stream if part.event != "heartbeat"), 2)

    assert began["run_id"] == runs[0]["run_id"]
    assert ended == {"status": "run_done", "run_id": runs[0]["run_id"]}


@pytest.mark.parametrize("door", ["streamed"], indirect=True)  # both hold the same lease
def test_a_client_that_stops_rejoining_has_disconnected(client, thread_id, steered):
    stream = client.runs.stream(
        thread_id, "gated", input=steered, stream_mode="custom", on_disconnect="cancel"
    )
    next(stream)
    stream.close()

    [run] = wait_for(lambda: client.runs.list(thread_id, status="interrupted"))
    assert "disconnected" in run["cancel_reason"]


@pytest.mark.parametrize("door", ["buffered"], indirect=True)
def test_a_buffered_wait_goes_on_by_redirects(client, thread_id, steered, tmp_path):
    def open_the_gate_on_the_rejoin(request):
        if request.url.path.endswith("/join"):
            (tmp_path / "gate").touch()

    client.http.client.event_hooks["request"].append(open_the_gate_on_the_rejoin)
    client.http.client.follow_redirects = True

    assert client.runs.wait(thread_id, "gated", input=steered)["log"] == ["one", "through", "two"]


@pytest.mark.parametrize("door", ["streamed"], indirect=True)
def test_a_wait_that_outlasts_its_invocation_ends_whole_and_says_where_to_join(
    client, thread_id, steered, tmp_path
):
    body = {"assistant_id": "gated", "input": steered}
    error = client.http.post(f"/threads/{thread_id}/runs/wait", json=body)["__error__"]
    assert error["message"].endswith(f"GET /threads/{thread_id}/runs/{error['run_id']}/join")

    (tmp_path / "gate").touch()
    limit_invocations(client.http.client, 60)
    assert client.runs.join(thread_id, error["run_id"])["log"] == ["one", "through", "two"]
