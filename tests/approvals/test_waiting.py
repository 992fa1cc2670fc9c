"""`sleep` and `wait_for`, and the deadline of `ask`."""

import pytest

from agentvisor.approvals.events import MAX_EVENT_BYTES, MAX_EVENTS
from tests.api.client import body_of, refusal
from tests.approvals.desk import NO, YES, Case, ask
from tests.support import wait_for


@pytest.mark.parametrize("agent", ["graph", "nested", "function"])
def test_an_agent_sleeps_waits_and_asks_in_turn(stack, agent):
    case = Case.open(stack.http, agent, ["sleep", "1s"], ["wait_for", "paid"], ask())
    wait_for(lambda: [wait["event"] for wait in case.read()["waits"]] == ["paid"])

    assert (case.read()["interrupts"], case.inbox(stack.http)) == ({}, [])
    assert "waits for an event" in refusal(case.vote(stack.http), 409)
    body_of(case.post("/events/paid", {"amount": 5}), 202)
    wait_for(lambda: case.inbox(stack.http))
    assert case.approve("fine")["got"] == [None, {"amount": 5}, "fine"]
    assert [run["status"] for run in case.read("/runs")] == ["success"] * 4


def test_a_due_time_is_fixed_when_the_call_is_first_reached(stack):
    case = Case.open(stack.http, "graph", ["sleep", "3d"], ask(), at_once=True)
    [before] = case.read()["waits"]
    case.approve("fine")

    assert case.read()["waits"] == [before]
    case.join(body_of(case.post("/resume", {}), 202))
    assert case.read()["waits"] == [before]


def test_early_events_are_kept_in_order_and_each_is_taken_once(stack):
    case = Case.create(stack.http)
    once = {"Idempotency-Key": "first"}
    sent = [case.post("/events/paid", 1, headers=once) for _ in range(2)]
    assert body_of(sent[0], 202) == body_of(sent[1], 202)
    assert "different event" in refusal(case.post("/events/paid", 9, headers=once), 422)
    for name, body in ("other", 0), ("paid", None), ("paid", 3):
        body_of(case.post(f"/events/{name}", body), 202)

    case.start("function", {"calls": [["wait_for", "paid", {"timeout": 1}]] * 4})

    assert case.finished()["got"] == [1, None, 3, "TimeoutError: no event 'paid' came in time"]


def test_a_deadline_gives_the_default_or_raises(stack):
    calls = ask("a", deadline=1, default=NO), ask("b", deadline=1), ask("c", deadline="1h")
    case = Case.open(stack.http, "graph", *calls)
    wait_for(lambda: [each["value"] for each in case.inbox(stack.http)] == ["c"])

    assert case.approve(YES)["got"] == [
        NO,
        "TimeoutError: the question was not answered before its deadline",
        YES,
    ]
    assert [row for row in case.trail(stack.http, 6) if row[0] != "question"] == [
        ("deadline", None, "rejected"),
        ("deadline", None, "timeout"),
        ("answer", None, "approved"),
    ]


@pytest.mark.parametrize("call", [["wait_for", "paid"], ask(deadline=1)])
def test_a_run_that_nobody_started_shows_its_failure_and_no_wait(stack, call):
    case = Case.open(stack.http, "graph", call, ["fail", "the ledger is down"])
    body_of(case.post("/events/paid", 1), 202)

    thread = wait_for(lambda: (thread := case.read())["status"] == "error" and thread)
    assert (thread["waits"], thread["interrupts"]) == ([], {})
    assert "Failed: ConnectionError: the ledger" in stack.command("state", case.id).stderr


def test_no_caller_can_give_the_answer_of_a_timer(stack):
    case = Case.open(stack.http, "unguarded", ["sleep", "3d"], ask(), at_once=True)
    [sleep], due = case.read()["waits"], {"__agentvisor__": "due"}

    assert "not open" in refusal(case.vote(stack.http, due, interrupt_id=sleep["id"]), 409)
    assert "reserved" in refusal(case.vote(stack.http, due), 422)


def test_events_that_are_too_large_too_many_or_misnamed_are_refused(stack):
    case = Case.create(stack.http)
    assert "an event" in refusal(case.post("/events/e", "x" * MAX_EVENT_BYTES), 413)
    assert "name is 1 to 100" in refusal(case.post(f"/events/{'e' * 101}", 1), 422)
    for number in range(MAX_EVENTS):
        body_of(case.post("/events/e", number), 202)
    assert "holds 100 events" in refusal(case.post("/events/e", -1), 409)

    case.start("function", {"calls": [["wait_for", "e"]]})
    assert case.finished()["got"] == [0]


@pytest.mark.parametrize(
    ("agent", "call", "cause"),
    [
        ("unguarded", ask(approvers=["risk"]), "guarded = true"),
        ("graph", ask(approvers=["risk"], quorum=0), "quorum must be"),
        ("graph", ask(schema={"type": "boolean"}, deadline=9, default=1), "default does not fit"),
        ("function", ask(approvers=["person:ann", "b@x.example"], quorum=2), "the requester"),
        ("function", ["sleep_until", "2030-01-01T00:00"], "no time zone"),
    ],
)
def test_terms_that_cannot_be_met_fail_the_run_and_ask_nothing(ann, agent, call, cause):
    case = Case.open(ann, agent, call)

    assert cause in case.first["error"]["message"]
    assert (case.read()["interrupts"], case.read()["waits"]) == ({}, [])


@pytest.mark.slow
def test_timers_and_votes_outlive_a_restart_of_everything(stack, ann, person):
    voted = Case.open(ann, "refund")
    body_of(voted.vote(person("bo", "risk")), 202)
    calls = ["sleep", "4s"], ask(deadline=1, default=NO)
    asleep = [Case.open(ann, agent, *calls) for agent in ("function", "graph")]
    assert asleep[-1].read()["waits"]

    stack.stop()
    stack.start()

    assert [case.finished()["got"] for case in asleep] == [[None, NO]] * 2
    body_of(voted.vote(person("cy", "risk")), 202)
    assert voted.finished()["got"] == [YES]
