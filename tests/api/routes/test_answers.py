"""`approve` and `resume`."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.api.client import body_of, kinds, refusal

WAIT = {"wait": "true"}


def test_approve_answers_202_with_the_run(paused):
    response = paused.post("/approve", {"approved": True})
    run = body_of(response, 202)

    assert response.headers["Content-Location"] == f"{paused.path}/runs/{run['run_id']}"
    assert list(run["answered"]["answers"].values()) == [{"approved": True}]
    assert kinds(paused.join(run)) == ["finished"]
    thread = paused.read()
    assert (thread["status"], thread["interrupts"]) == ("idle", {})
    assert thread["values"]["log"] == ["before", {"ok?": {"approved": True}}, "after"]
    assert "question" in refusal(paused.post("/approve", {"approved": True}), 409)


@pytest.mark.parametrize("answer", [False, None, {}, "a\x00b"], ids=repr)
def test_the_body_is_the_answer_as_it_is(paused, answer):
    result = body_of(paused.post("/approve", content=json.dumps(answer), params=WAIT))

    assert result == {"log": ["before", {"ok?": answer}, "after"]}


def test_an_answer_settles_only_its_own_question(thread):
    thread.run("ask_twice", {"log": []})
    first = thread.questions()["first?"]

    [second] = thread.approve(1, interrupt_id=first)["__interrupt__"]
    assert second["value"] == "second?"
    assert first in refusal(thread.post("/approve", 1, params={"interrupt_id": first}), 409)
    assert thread.approve(2, interrupt_id=second["id"]) == {"log": [{"first?": 1}, {"second?": 2}]}


def test_an_answer_that_does_not_fit_its_schema_leaves_the_question_open(thread):
    thread.run("ask_number", {"log": []})

    assert "integer" in refusal(thread.post("/approve", "seven"), 422)
    assert thread.approve(7) == {"log": [7]}


def test_waiting_on_a_run_that_fails_gives_its_error(thread):
    thread.run("ask_then_fail", {"log": []})

    error = thread.approve(True)["__error__"]
    assert (error["error"], error["message"]) == ("ValueError", "the ledger does not balance")


def test_of_simultaneous_answers_one_is_accepted(paused):
    with ThreadPoolExecutor(4) as pool:
        responses = list(pool.map(lambda answer: paused.post("/approve", answer), range(4)))
    statuses = [response.status_code for response in responses]

    assert sorted(statuses) == [202, 409, 409, 409]
    winner = statuses.index(202)
    paused.join(responses[winner].json())
    assert paused.read()["values"]["log"] == ["before", {"ok?": winner}, "after"]


def test_a_repeated_approval_does_not_answer_the_next_question(thread):
    thread.run("ask_twice", {"log": []})
    key = {"Idempotency-Key": "click-1"}
    run = thread.join(body_of(thread.post("/approve", "yes", headers=key), 202))

    assert body_of(thread.post("/approve", "yes", headers=key), 202) == run
    result = body_of(thread.post("/approve", "yes", headers=key, params=WAIT))
    assert [each["value"] for each in result["__interrupt__"]] == ["second?"]
    assert list(thread.questions()) == ["second?"]


def test_several_open_questions_are_answered_by_id(thread):
    thread.run("ask_both", {"log": []})
    ids = thread.questions()

    ambiguous = body_of(thread.post("/approve", True), 422)
    assert sorted(ambiguous["interrupt_ids"]) == sorted(ids.values())
    assert all(each in ambiguous["detail"] for each in ids.values())

    thread.approve("R", interrupt_id=ids["right?"])
    assert thread.questions() == {"left?": ids["left?"]}
    assert thread.approve("L") == {"log": [{"left?": "L"}, {"right?": "R"}]}


def test_resume_answers_several_at_once_or_none_of_them(thread):
    thread.run("ask_both", {"log": []})
    ids = thread.questions()
    unknown = "0" * 32

    assert unknown in refusal(
        thread.post("/resume", {"answers": {ids["left?"]: 0, unknown: 0}}), 409
    )
    answers = {ids["left?"]: "L", ids["right?"]: "R"}
    result = body_of(thread.post("/resume", {"answers": answers}, params=WAIT))
    assert result == {"log": [{"left?": "L"}, {"right?": "R"}]}


def test_an_empty_resume_carries_on_from_a_breakpoint(thread):
    assert kinds(thread.run("steps", {"log": []}, interrupt_before=["two"])) == ["paused"]
    assert thread.read()["status"] == "interrupted"
    assert "question" in refusal(thread.post("/approve", True), 409)

    key = {"Idempotency-Key": "go"}
    run = thread.join(body_of(thread.post("/resume", headers=key), 202))
    assert body_of(thread.post("/resume", headers=key), 202) == run
    assert thread.read()["values"] == {"log": ["one", "two"]}


def test_resume_branches_from_a_checkpoint(thread):
    thread.run("steps", {"log": []})
    [midway] = [state for state in thread.read("/history") if state["next"] == ["two"]]
    thread.run("steps", {"log": ["abandoned"]})

    branch = {"checkpoint_id": midway["checkpoint_id"]}
    assert body_of(thread.post("/resume", branch, params=WAIT)) == {"log": ["one", "two"]}
    assert thread.read("/state")["values"] == {"log": ["one", "two"]}
