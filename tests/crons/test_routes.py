"""Crons on a whole stack, through LangGraph's own client."""

import asyncio
import signal
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from langgraph_sdk.errors import NotFoundError
from temporalio.client import Client

from agentvisor.runs.start import digest
from tests.api import sdk
from tests.api.client import Thread, body_of, refusal
from tests.api.test_owners import callers
from tests.assistants.conftest import PROJECT
from tests.support import wait_for
from tests.support.stack import DevStack

__all__ = ["callers"]

YEARLY, OFTEN = "0 0 1 1 *", "* * * * * */5"


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    settings = {"AGENTVISOR_AUTH_APPROVE_SCOPE": "approve"}
    with DevStack(PROJECT, tmp_path_factory.mktemp("data"), settings) as stack:
        yield stack


@pytest.fixture
def client(stack):
    with sdk.connect(stack.url, "sync") as client:
        yield client
        for cron in client.crons.search(limit=100):
            client.crons.delete(cron["cron_id"])


def on_schedule(stack, cron, act):
    async def call():
        temporal = await Client.connect(stack.env["TEMPORAL_ADDRESS"])
        queue = stack.env.get("AGENTVISOR_TEMPORAL_TASK_QUEUE", "agentvisor")
        return await act(temporal.get_schedule_handle(f"{queue}:cron/{cron['cron_id']}"))

    return asyncio.run(call())


def description(stack, cron):
    return on_schedule(stack, cron, lambda handle: handle.describe())


def threads_of(client, cron):
    return client.threads.search(metadata={"cron_id": cron["cron_id"]}, limit=1000)


def test_a_cron_reads_as_it_was_made(client):
    fields = {"input": {"note": "hi"}, "metadata": {"team": "x"}, "context": {"api_key": "sk-1"}}
    cron = client.crons.create("echo", schedule="30 9 * * *", timezone="Asia/Tokyo", **fields)

    [found] = client.crons.search()
    assert found | {"now": None} == cron | {"now": None}
    assert cron["assistant_id"] == client.assistants.get("echo")["assistant_id"]
    assert (cron["thread_id"], cron["enabled"], cron["on_run_completed"]) == (None, True, "delete")
    assert cron["payload"]["input"] == {"note": "hi"}
    assert cron["payload"]["context"] == {"api_key": "[redacted]"}
    due = datetime.fromisoformat(cron["next_run_date"])
    assert f"{due.astimezone(ZoneInfo('Asia/Tokyo')):%H:%M}" == "09:30"


def test_a_schedule_from_a_file_reads_as_a_clean_one(client):
    cron = client.crons.create("echo", schedule="\ufeff@daily\r\n", timezone="Asia/Tokyo\r\n")

    assert (cron["schedule"], cron["timezone"]) == ("@daily", "Asia/Tokyo")


def test_an_edit_merges_metadata_replaces_the_rest_and_reaches_temporal(client, stack):
    end = datetime(2200, 1, 1, tzinfo=UTC)
    cron = client.crons.create("echo", schedule=YEARLY, metadata={"a": 1}, end_time=end, input={})

    edited = client.crons.update(cron["cron_id"], schedule="0 5 * * *", metadata={"b": 2})
    assert (edited["metadata"], edited["payload"]["input"]) == ({"a": 1, "b": 2}, {})
    assert datetime.fromisoformat(edited["end_time"]) == end
    assert description(stack, cron).info.next_action_times[0].hour == 5
    assert client.crons.update(cron["cron_id"], end_time=None)["end_time"] is None
    assert client.crons.update(cron["cron_id"], enabled=False)["enabled"] is False
    assert description(stack, cron).schedule.state.paused


def test_search_and_count(client):
    thread_id = client.threads.create()["thread_id"]
    first = client.crons.create("echo", schedule="0 0 29 2 *", metadata={"a": 1}, enabled=False)
    second = client.crons.create_for_thread(thread_id, "ask", schedule="@daily")

    def found(**fields):
        return [each["cron_id"] for each in client.crons.search(select=["cron_id"], **fields)]

    assert found() == found(sort_by="next_run_date", sort_order="asc")
    assert found() == [second["cron_id"], first["cron_id"]]
    assert found(offset=1) == found(enabled=False) == found(metadata={"a": 1}) == found()[1:]
    assert found(thread_id=thread_id) == found(assistant_id=second["assistant_id"]) == found()[:1]
    assert [client.crons.count(thread_id=each) for each in (None, thread_id, "ghost")] == [2, 1, 0]


def test_a_cron_on_a_thread_runs_with_its_assistants_settings_once_enabled(client):
    own = client.assistants.create("echo", context={"model": "a", "tone": "dry"})["assistant_id"]
    thread_id = client.threads.create()["thread_id"]
    fields = {"input": {"note": "hi"}, "context": {"tone": "warm"}, "metadata": {"team": "x"}}
    cron = client.crons.create_for_thread(thread_id, own, schedule=OFTEN, enabled=False, **fields)
    client.assistants.update(own, context={"model": "b"})
    client.crons.update(cron["cron_id"], enabled=True)

    seen = wait_for(lambda: (client.threads.get(thread_id)["values"] or {}).get("seen"))[0]

    assert (seen["note"], seen["context"]["model"], seen["context"]["tone"]) == ("hi", "b", "warm")
    assert (seen["configurable"]["cron_id"], seen["metadata"]["team"]) == (cron["cron_id"], "x")


@pytest.mark.slow
def test_each_firing_starts_one_run_though_the_stack_is_killed_among_them(client, stack):
    # Only a few firings, or on a slow machine their runs would pile up and starve the restart.
    end = datetime.now(UTC) + timedelta(seconds=20)
    fields = {"input": {}, "on_run_completed": "keep", "end_time": end}
    cron = client.crons.create("echo", schedule=OFTEN, **fields)
    made = datetime.now(UTC)
    wait_for(lambda: threads_of(client, cron))
    stack.stop(signal.SIGKILL)
    stack.start()

    seconds = range(int(made.timestamp()) + 1, int(end.timestamp()) + 1)
    due = {digest(f"cron/{cron['cron_id']}/{second}") for second in seconds if second % 5 == 0}
    assert len(due) > 1
    wait_for(lambda: due <= {t["thread_id"] for t in threads_of(client, cron)}, 180)
    for thread_id in due:
        assert len(wait_for(lambda t=thread_id: client.runs.list(t))) == 1
    assert client.crons.search()[0]["next_run_date"] is None


def test_crons_go_with_their_thread_and_their_assistant(client, stack):
    own, thread_id = (
        client.assistants.create("echo")["assistant_id"],
        client.threads.create()["thread_id"],
    )
    gone = [client.crons.create(own, schedule=YEARLY)]
    gone.append(client.crons.create_for_thread(thread_id, "echo", schedule=YEARLY, enabled=False))
    kept = client.crons.create("echo", schedule=YEARLY)

    client.threads.delete(thread_id)
    client.assistants.delete(own)

    assert [each["cron_id"] for each in client.crons.search()] == [kept["cron_id"]]
    for cron in gone:
        with pytest.raises(NotFoundError):
            client.crons.delete(cron["cron_id"])
        with pytest.raises(Exception, match=r"not found|already completed"):
            description(stack, cron)


def test_verify_names_a_lost_schedule_and_rebuild_restores_it(client, stack):
    cron = client.crons.create("echo", schedule=YEARLY)
    ended = client.crons.create("echo", schedule=YEARLY, end_time=datetime(2020, 1, 1, tzinfo=UTC))
    for each in cron, ended:
        on_schedule(stack, each, lambda handle: handle.delete())

    found = stack.command("verify")
    assert ended["cron_id"] not in found.stdout
    assert (found.returncode, f"cron {cron['cron_id']}: " in found.stdout) == (1, True)
    assert f"cron {cron['cron_id']}: rebuilt" in stack.command("verify", "--rebuild").stdout
    assert description(stack, cron).info.next_action_times[0].isoformat() == cron["next_run_date"]
    assert f"{cron['cron_id']}  echo " in stack.command("crons").stdout


def test_crons_and_assistants_are_their_makers_alone(client, callers):
    ann, bob = callers
    own = body_of(ann.post("/assistants", json={"graph_id": "echo"}))["assistant_id"]
    body = {"assistant_id": own, "schedule": OFTEN, "input": {}, "on_run_completed": "keep"}
    cron = body_of(ann.post("/runs/crons", json=body))

    for path in f"/runs/crons/{cron['cron_id']}", f"/assistants/{own}":
        for method in "GET", "PATCH", "DELETE":
            refusal(bob.request(method, path, json={"metadata": {"a": 1}}), 404)
    refusal(bob.post("/runs/crons", json=body), 404)
    refusal(bob.post("/runs", json={"assistant_id": own}), 404)
    refusal(bob.patch("/assistants/echo", json={"name": "mine"}), 403)
    taken = {"graph_id": "echo", "assistant_id": own, "if_exists": "do_nothing"}
    refusal(bob.post("/assistants", json=taken), 409)
    assert body_of(bob.post("/runs/crons/search", json={})) == []
    assert body_of(bob.post("/assistants/count", json={"graph_id": "echo"})) == 1
    thread = Thread(ann, wait_for(lambda: threads_of(client, cron))[0]["thread_id"])
    assert wait_for(lambda: thread.read("/runs"))[0]["created_by"] == cron["user_id"] == "ann"
    refusal(bob.get(thread.path), 404)


def test_a_user_without_the_approve_scope_cannot_pass_a_breakpoint_by_cron(client, stack, callers):
    thread = Thread.create(callers[0])
    thread.run("echo", {}, interrupt_before=["look"])
    cron = body_of(thread.post("/runs/crons", {"assistant_id": "echo", "schedule": OFTEN}))

    wait_for(lambda: f"cron {cron['cron_id']} started no run" in stack.output)

    assert (len(thread.read("/runs")), thread.read()["status"]) == (1, "interrupted")


@pytest.mark.parametrize(
    ("fields", "status", "named"),
    [
        ({"schedule": "every day"}, 422, "'every day'"),
        ({"schedule": ""}, 422, "schedule"),
        ({"schedule": "61 * * * *"}, 422, "'61 * * * *'"),
        ({"schedule": "0 0 30 2 *"}, 422, "never comes"),
        ({"schedule": "R * * * *"}, 422, "random"),
        ({"timezone": "Mars/Olympus"}, 422, "'Mars/Olympus'"),
        ({"timezone": "../../etc/passwd"}, 422, "timezone"),
        ({"end_time": "soon"}, 422, "end_time"),
        ({"end_time": "9999-12-31T23:59:59-10:00"}, 422, "end_time"),
        ({"command": {"resume": True}}, 422, "command"),
        ({"config": {"configurable": {"checkpoint_id": "c"}}}, 422, "checkpoint_id"),
        ({"webhook": "https://elsewhere.example"}, 422, "webhook"),
        ({"input": "x" * 2**20}, 413, "1,048,576 bytes"),
    ],
)
def test_bad_fields_are_named_and_change_nothing(client, stack, fields, status, named):
    cron = client.crons.create("echo", schedule=YEARLY)
    made = stack.http.post(
        "/runs/crons", json={"assistant_id": "echo", "schedule": YEARLY} | fields
    )
    edited = stack.http.patch(f"/runs/crons/{cron['cron_id']}", json=fields)

    assert named in refusal(made, status)
    assert named in refusal(edited, status)
    assert [each["updated_at"] for each in client.crons.search()] == [cron["updated_at"]]
