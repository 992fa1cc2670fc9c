"""Ownership, the approve scope, strict loading and the logs, through a running stack."""

import json
import re
import uuid

import pytest

from agentvisor.api.app import ROUTES
from agentvisor.api.auth import is_public
from agentvisor.model.metrics import NAMESPACE, Metric
from tests.api.client import Thread, body_of, kinds, refusal
from tests.support import wait_for

GUARDED = [route for route in ROUTES if not is_public(route.method, route.rule)]
# Enough for any route to get as far as looking for its thread.
BODIES = {
    "/crons": {"assistant_id": "ask", "schedule": "0 0 * * *"},
    "/runs": {"assistant_id": "ask"},
    "/state/checkpoint": {"checkpoint": {"checkpoint_id": "any"}},
    "/state": {"values": {"text": "changed"}},
}


def call(http, route, **ids):
    path = re.sub(r"<(\w+)>", lambda name: ids.get(name[1], "any"), route.rule)
    body = next((body for part, body in BODIES.items() if part in route.rule), {})
    return http.request(route.method, path, json=None if route.method == "GET" else body)


@pytest.fixture
def paused(ann):
    thread = Thread.create(ann)
    thread.run("ask", {"text": "it"})
    return thread


def test_no_route_but_the_health_check_and_the_console_answers_without_a_token(stack):
    for route in GUARDED:
        response = call(stack.http, route)
        assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")
    public = {route.rule for route in ROUTES if route not in GUARDED and route.method != "OPTIONS"}
    assert {rule.split("/")[1] for rule in public} <= {"ok", "console", "approval-link"}


def test_on_every_route_anothers_thread_is_as_one_that_does_not_exist(paused, as_user):
    bob, absent, before = as_user("bob", scope="approve"), str(uuid.uuid4()), paused.read()
    [run] = paused.read("/runs")
    for route in (route for route in GUARDED if "<thread_id>" in route.rule):
        theirs = call(bob, route, thread_id=paused.id, run_id=run["run_id"])
        nobodys = call(bob, route, thread_id=absent, run_id=run["run_id"])
        assert theirs.status_code in (404, 501), (route.method, route.rule, theirs.text)
        assert theirs.text.replace(paused.id, absent) == nobodys.text
    assert paused.read() == before


def test_anothers_thread_cannot_be_taken_over_or_listed(paused, ann, as_user):
    def listed(http):
        return [found["thread_id"] for found in body_of(http.post("/threads/search", json={}))]

    bob = as_user("bob")
    refusal(bob.post("/threads", json={"thread_id": paused.id, "if_exists": "do_nothing"}), 404)
    run = {"assistant_id": "ask", "if_not_exists": "create"}
    refusal(bob.post(f"{paused.path}/runs", json=run), 404)
    own = Thread.create(bob)
    wait_for(lambda: paused.id in listed(ann) and own.id in listed(bob))
    assert listed(bob) == [own.id]
    assert own.id not in listed(ann)


def test_a_route_that_names_threads_in_its_body_leaves_anothers_alone(paused, as_user):
    bob, [run] = as_user("bob", scope="approve"), paused.read("/runs")
    before = paused.read("/history")
    bob.post("/threads/prune", json={"thread_ids": [paused.id], "strategy": "delete"})
    cancelling = {"thread_id": paused.id, "run_ids": [run["run_id"]]}
    refusal(bob.post("/runs/cancel", json=cancelling), 404)
    assert body_of(bob.post("/threads/search", json={"ids": [paused.id]})) == []
    assert paused.read("/history") == before


def test_a_copy_belongs_to_whoever_made_it(paused, ann, as_user):
    copy = Thread(ann, body_of(paused.post("/copy"))["thread_id"])
    assert copy.read()["status"] == "interrupted"
    refusal(as_user("bob").get(copy.path), 404)


def test_every_way_of_deciding_a_question_needs_the_scope(paused, as_user):
    reader = Thread(as_user("ann", scope="read"), paused.id)
    [interrupt_id] = reader.questions().values()
    commands = [{"resume": True}, {"update": {"answer": True}}, {"goto": "question"}]
    for route, body in [
        ("/approve", True),
        ("/resume", {}),
        ("/resume", {"answers": {interrupt_id: True}}),
        ("/state", {"values": {"answer": True}, "as_node": "question"}),
        *(("/runs", {"assistant_id": "ask", "command": command}) for command in commands),
    ]:
        assert "scope approve" in refusal(reader.post(route, body), 403)
    assert paused.approve("yes")["answer"] == "yes"
    assert {run["created_by"] for run in paused.read("/runs")} == {"ann"}


def test_only_own_and_listed_types_are_rebuilt_and_the_run_names_the_rest(ann):
    thread = Thread.create(ann)
    thread.run("parcels", {"text": "it"})
    run = thread.join(body_of(thread.post("/approve", True), 202))
    assert thread.read()["values"]["answer"] == ["InSchema", "Own", "SplitResult", "dict"]
    assert run["blocked_types"] == ["urllib.parse:ParseResult"]


def lines_about(stack, run):
    lines = [line for line in stack.output.split("\n")[:-1] if run["run_id"] in line]
    return [json.loads(line) for line in lines]


def test_logs_carry_ids_and_never_content_or_a_credential(stack, ann):
    content = f"content-{uuid.uuid4()}"
    thread = Thread.create(ann, metadata={"note": content})
    run = thread.run("ask", {"text": content}, config={"configurable": {"api_key": content}})
    thread.approve(content)
    failed = thread.run("fails", {"text": content})
    assert failed["error"]["message"] == content
    refusal(thread.post("/runs", {"assistant_id": "ask", "durability": content}), 422)
    refusal(thread.get(headers={"Authorization": f"Bearer {content}"}), 401)

    lines = [*lines_about(stack, run), *lines_about(stack, failed)]
    labelled = [line for line in lines if "message" in line]
    assert all(line["thread_id"] == thread.id for line in labelled)
    endings = [line for line in labelled if line["message"] == "attempt ended"]
    assert [(line["function"], line["attempt"], line["kind"]) for line in endings] == [
        ("guest", 1, "paused"),
        ("worker", 3, "agent_error"),
    ]
    assert any("route" in line for line in labelled)
    assert content not in stack.output
    # A token of either kind is a long run of base64, or of escaped bytes.
    assert re.findall(r"[A-Za-z0-9+]{70,}|task_token|\\x[0-9a-f]{2}", stack.output) == []


def test_metrics_count_attempts_restarts_and_states_near_the_limit(stack, ann):
    run = Thread.create(ann).run("crashes", {"text": "x" * 9000})
    assert (run["status"], kinds(run)) == ("error", ["crash", "crash"])
    records = [line for line in lines_about(stack, run) if "_aws" in line]

    def values(metric):
        return [value for record in records for value in record.get(metric, [])]

    assert [record["Kind"] for record in records if Metric.ATTEMPTS in record] == ["crash"] * 2
    assert values(Metric.RESTARTS_EXHAUSTED) == [1]
    for metric in Metric.STATES_NEAR_LIMIT, Metric.COMMIT_LATENCY, Metric.CHECKPOINT_BYTES:
        assert max(values(metric)) > 0
    for record in records:
        [declared] = record["_aws"]["CloudWatchMetrics"]
        assert declared["Namespace"] == NAMESPACE
        assert declared["Dimensions"] == [["Stack", "Kind"] if "Kind" in record else ["Stack"]]
