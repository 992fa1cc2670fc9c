"""A receiver on loopback, which checks signatures with the Standard Webhooks library."""

import queue

import pytest
from standardwebhooks import Webhook

from agentvisor.model.settings import WebhookSettings
from tests.api.client import body_of, refusal
from tests.support.fake_server import Response, Server


class Receiver(Server):
    def __init__(self, secret):
        self.responses = []
        self._requests = queue.Queue()
        self._verifier = Webhook(secret)
        super().__init__(self._receive)

    def next(self):
        request = self._requests.get(timeout=60)
        assert (request.path, request.query) == ("/hook", "token=1")
        payload = self._verifier.verify(request.body, dict(request.headers))
        assert request.headers["webhook-id"] == payload["run_id"]
        return payload

    def _receive(self, request):
        self._requests.put(request)
        return self.responses.pop(0) if self.responses else Response(204)


@pytest.fixture
def receiver(stack):
    with Receiver(stack.extra_env["AGENTVISOR_WEBHOOKS_SECRET"]) as receiver:
        receiver.hook = f"{receiver.url}/hook?token=1"
        yield receiver


def test_a_pause_is_told_and_can_be_answered_at_once_and_then_the_end_is_told(thread, receiver):
    run = thread.start("ask", {"log": ["x" * 20_000]}, webhook=receiver.hook)

    paused = receiver.next()
    [question] = paused["interrupts"]
    answer = body_of(thread.post("/approve", "yes", params={"interrupt_id": question["id"]}), 202)
    ended = receiver.next()

    assert (paused["type"], paused["run_id"]) == ("run.paused", run["run_id"])
    assert (paused["thread_id"], question["value"]) == (thread.id, "ok?")
    assert (ended["type"], ended["run_id"]) == ("run.ended", answer["run_id"])
    assert ended["values"] == thread.read()["values"]


def test_a_delivery_is_retried_and_never_redirected(thread, receiver):
    receiver.responses = [Response(503), Response(307, headers=[("Location", "/elsewhere")])]
    thread.start("fails", {"log": []}, webhook=receiver.hook)

    for payload in receiver.next(), receiver.next(), receiver.next():
        assert payload["status"] == "error"
        assert payload["error"] == {"error": "ValueError", "message": "the ledger does not balance"}


def test_a_cancelled_run_and_a_stateless_one_are_told_too(http, thread, receiver):
    run = thread.start("steps", webhook=receiver.hook, after_seconds=3600)
    cancelled = body_of(thread.post(f"/runs/{run['run_id']}/cancel?wait=1"))
    assert receiver.next()["status"] == cancelled["status"] == "interrupted"

    body = {"assistant_id": "steps", "input": {"log": []}, "webhook": receiver.hook}
    assert body_of(http.post("/runs/wait", json=body)) == receiver.next()["values"]


def test_a_stateless_runs_thread_lasts_as_long_as_its_webhook_is_tried(http, receiver):
    body = {"assistant_id": "steps", "input": {"log": []}, "webhook": receiver.hook}
    http.post("/runs", json=body)
    thread = body_of(http.get(f"/threads/{receiver.next()['thread_id']}"))
    assert thread["ttl"]["ttl_minutes"] == 24 * 60


def test_a_host_that_is_not_listed_starts_no_run(thread, receiver):
    body = {"assistant_id": "steps", "webhook": f"http://localhost:{receiver.port}/hook"}

    assert "webhooks.allowed_hosts" in refusal(thread.post("/runs", body), 422)
    assert thread.read("/runs") == []


@pytest.mark.parametrize(
    ("url", "problem"),
    [
        ("https://hooks.example/a?b=c", None),
        ("https://A.team.example", None),
        ("https://hooks.example:8443/", "allowed_hosts"),
        ("https://hooks.example.test/", "allowed_hosts"),
        ("https://other.test/.team.example", "allowed_hosts"),
        ("https://other.test#.team.example", "https URL"),
        ("https://hooks.example@other.test/", "https URL"),
        ("http://hooks.example/", "https URL"),
        ("/done", "https URL"),
    ],
)
def test_which_urls_are_allowed(url, problem):
    found = WebhookSettings(allowed_hosts="hooks.example,*.team.example", secret="s").problem_with(
        url
    )

    assert problem in found if problem else found is None
    assert "off" in WebhookSettings(allowed_hosts="*").problem_with(url)
