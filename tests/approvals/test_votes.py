"""Approvers, quorums and escalation, and what they leave in the audit trail."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.api.client import body_of, refusal
from tests.approvals.desk import NO, YES, Case, ask
from tests.support import wait_for


@pytest.fixture(scope="module")
def risk(person):
    return [person(name, "risk") for name in ("bo", "cy", "di", "ed")]


@pytest.fixture
def refund(ann):
    return Case.open(ann, "refund")


def test_four_eyes(stack, refund, person, risk):
    bo, cy, *_ = risk
    [question] = refund.inbox(bo)
    assert (question["requested_by"], question["votes"], question["quorum"]) == ("ann", 0, 2)
    assert "may not answer" in refusal(refund.vote(person("ann", "risk")), 403)
    assert "is for risk" in refusal(refund.vote(person("zed")), 403)
    assert "names no person" in refusal(refund.vote(stack.http), 403)

    counted = body_of(refund.vote(bo, note="looks right"), 202)
    assert (counted["outcome"], counted["votes"], counted["quorum"]) == ("counted", 1, 2)
    assert "already voted" in refusal(refund.vote(bo), 409)
    assert refund.inbox(bo) == []
    assert [(v["by"], v["note"]) for v in refund.inbox(cy)[0]["voted"]] == [("bo", "looks right")]

    result = body_of(refund.vote(cy, wait=True))
    assert (result["got"], result["user"]) == ([YES], "ann")
    assert refund.trail(stack.http, 4) == [
        ("question", "ann", None),
        ("vote", "bo", "approved"),
        ("vote", "cy", "approved"),
        ("answer", "cy", "approved"),
    ]


def test_only_equal_answers_make_a_quorum_and_one_refusal_is_enough(refund, risk):
    for voter, amount in zip(risk, (100, 200), strict=False):
        assert body_of(refund.vote(voter, YES | {"amount": amount}), 202)["votes"] == 1

    assert body_of(refund.vote(risk[2], NO, wait=True))["got"] == [NO]


def test_a_repeat_under_one_key_is_one_vote(refund, risk):
    once = {"Idempotency-Key": "mine"}
    assert [body_of(refund.vote(risk[0], headers=once), 202)["votes"] for _ in "12"] == [1, 1]


def test_votes_that_race_decide_once(stack, refund, risk):
    with ThreadPoolExecutor(4) as pool:
        statuses = sorted(each.status_code for each in pool.map(refund.vote, risk))

    assert (statuses, refund.finished()["got"]) == ([202, 202, 409, 409], [YES])
    events = sorted(row[0] for row in refund.trail(stack.http, 4))
    assert events == ["answer", "question", "vote", "vote"]


def test_command_resume_is_an_answer_like_any_other(refund, ann, risk):
    body = {"assistant_id": "refund", "command": {"resume": YES}}
    refusal(ann.post(f"{refund.path}/runs", json=body), 403)
    assert body_of(risk[0].post(f"{refund.path}/runs/wait", json=body), 202)["votes"] == 1
    assert body_of(risk[1].post(f"{refund.path}/runs/wait", json=body))["got"] == [YES]


def test_new_input_withdraws_a_question_and_its_votes(stack, refund, risk):
    body_of(refund.vote(risk[0]), 202)
    refund.run("refund", {"calls": []})

    assert [question["votes"] for question in refund.inbox(risk[0])] == [0]
    assert ("withdrawn", "ann", None) in refund.trail(stack.http, 4)


def test_a_copy_keeps_the_policy_and_the_requester_and_no_votes(refund, ann, risk):
    body_of(refund.vote(risk[0]), 202)
    copy = Case(ann, body_of(refund.post("/copy"))["thread_id"])

    [question] = copy.inbox(risk[0])
    assert (question["requested_by"], question["votes"], question["quorum"]) == ("ann", 0, 2)


def test_an_approval_cannot_be_copied(ann, risk):
    case = Case.open(
        ann, "graph", ask("pay?", approvers=["risk"]), ask("tell?", approvers=["risk"])
    )
    body_of(case.vote(risk[0], wait=True))

    assert "needs an admin" in refusal(case.post("/copy"), 403)


def test_approved_work_keeps_the_settings_that_it_was_asked_with(ann, risk):
    def paying(to):
        return {"config": {"configurable": {"to": to}}}

    case = Case.create(ann)
    early = case.start("payment", None, after_seconds=3, **paying("ann"))
    calls = {"calls": [ask(approvers=["risk"])]}
    case.run("payment", calls, interrupt_before=["pay"], **paying("shop"))
    body_of(case.vote(risk[0], wait=True))

    assert "moved on" in case.join(early)["error"]["message"]
    case.run("payment", None, **paying("ann"))
    assert case.finished()["got"] == [YES, "shop"]


def test_a_vote_can_neither_wait_nor_carry_an_edit(refund, person):
    root, resume = person("root", "risk", "admin"), {"resume": YES}
    for body, cause in [
        ({"command": resume, "after_seconds": 5}, "cannot be delayed"),
        ({"command": resume | {"update": {"got": [1]}}}, "edit the state first"),
    ]:
        sent = root.post(f"{refund.path}/runs", json={"assistant_id": "refund", **body})
        assert cause in refusal(sent, 422)
    assert refund.inbox(root)[0]["votes"] == 0


def test_a_delayed_answer_that_is_beaten_is_recorded_as_unused(stack):
    case = Case.open(stack.http, "unguarded", ask())
    case.start("unguarded", None, command={"resume": YES}, after_seconds=3)
    case.approve(NO)

    assert [row[0] for row in case.trail(stack.http, 4)] == [
        "question",
        "answer",
        "answer",
        "unused",
    ]


def test_an_approver_cannot_put_their_own_input_in_anothers_cron(ann, risk):
    nightly = {"assistant_id": "refund", "schedule": "0 0 1 1 *"}
    path = f"/runs/crons/{body_of(ann.post('/runs/crons', json=nightly))['cron_id']}"

    assert "its maker" in refusal(risk[0].patch(path, json={"input": {"calls": []}}), 403)


def test_whatever_could_skip_the_question_needs_an_admin(stack, refund, person):
    edit = {"values": {"got": [YES]}, "as_node": "review"}
    first = refund.read("/history")[-1]["checkpoint_id"]
    for route, body in [
        ("/state", edit),
        ("/runs", {"assistant_id": "refund", "command": {"update": {"got": [YES]}}}),
        ("/runs", {"assistant_id": "refund", "command": {"goto": "review"}}),
        ("/runs", {"assistant_id": "refund", "checkpoint_id": first}),
        ("/runs", {"assistant_id": "unguarded", "input": {"calls": []}}),
    ]:
        assert "needs an admin" in refusal(refund.post(route, body), 403)

    body_of(person("root", "admin").post(f"{refund.path}/state", json=edit))
    assert [row[:2] for row in refund.trail(stack.http, 3)][1:] == [
        ("override", "root"),
        ("withdrawn", None),
    ]


def test_self_approval_lets_the_requester_answer(person):
    ann = person("ann", "risk")
    case = Case.open(ann, "function", ask(approvers=["risk"], self_approval=True))

    assert case.approve(YES)["got"] == [YES]


def test_escalation_adds_approvers_and_tells_them(stack, ann, person, receiver):
    later = {"1s": ["managers"], "1h": ["board"]}
    case = Case.open(ann, "graph", ask(approvers=["risk"], escalate=later))

    notices = case.notices(receiver, 2)
    assert {to: notice["type"] for to, notice in notices.items()} == {
        "risk": "approval.requested",
        "managers": "approval.escalated",
    }
    refusal(case.vote(person("chair", "board")), 403)
    assert body_of(case.vote(person("mo", "managers"), wait=True))["got"] == [YES]
    assert case.trail(stack.http, 3)[1] == ("escalation", None, "managers")


def test_the_rows_outlive_the_run_and_the_thread_and_hold_no_text(stack, ann, risk):
    case = Case.open(ann, "graph", ask("a secret?", approvers=["risk"]))
    run = case.join(body_of(case.vote(risk[0], "secret", note="secret"), 202))
    assert ann.delete(f"{case.path}/runs/{run['run_id']}").status_code == 204
    assert ann.delete(case.path).status_code == 204
    wait_for(lambda: case.get().status_code == 404)

    assert case.trail(stack.http, 2) == [("question", "ann", None), ("answer", "bo", "answered")]
    assert "secret" not in stack.http.get("/audit").text


def test_the_inbox_is_oldest_first_and_paged(ann, person):
    desk = person("fay", "night-desk")
    calls = [ask(f"q{number}", approvers=["night-desk"]) for number in range(5)]
    cases = [Case.open(ann, "graph", *pair, at_once=True) for pair in (calls[:3], calls[3:])]

    def listed():
        found, offset = [], "0"
        while offset:
            page = desk.get(
                "/approvals", params={"limit": 2, "offset": offset, "graph_id": "graph"}
            )
            found += [each for each in body_of(page) if each["approvers"]]
            offset = page.headers.get("X-Pagination-Next")
        return found

    found = wait_for(lambda: len(all_of_them := listed()) == 5 and all_of_them)
    assert [each["thread_id"] for each in found] == [cases[0].id] * 3 + [cases[1].id] * 2
    body_of(cases[0].vote(desk, interrupt_id=found[0]["interrupt_id"], wait=True))
    assert listed() == found[1:]
