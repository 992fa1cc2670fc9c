"""What is refused before it can reach a node."""

import json
import shlex

import click
import pytest

from agentvisor.cli.threads.questions import plain_answer, summarize
from agentvisor.cli.threads.remote import JSON
from agentvisor.model.approvals.fit import check_fit
from agentvisor.model.errors import InvalidError

BATCH = {
    "action_requests": [{"name": "pay", "args": {}}, {"name": "mail", "args": {}}],
    "review_configs": [
        {"action_name": "pay", "allowed_decisions": ["approve", "reject"]},
        {"action_name": "mail", "allowed_decisions": ["approve", "edit", "respond"]},
    ],
}
INBOX = [
    {
        "action_request": {"action": "mail", "args": {"to": "ann"}},
        "config": {"allow_accept": True, "allow_respond": True, "allow_ignore": False},
    }
]


def send(answer, value=None, schema=None):
    check_fit(value, schema, answer, what="the answer", question="question q")
    return answer


def decisions(*kinds):
    return {"decisions": [{"type": kind} for kind in kinds]}


@pytest.mark.parametrize(
    ("value", "answer", "cause"),
    [
        (BATCH, {"approved": True}, "must have the form"),
        (BATCH, decisions("approve"), "2, not 1"),
        (BATCH, decisions("edit", "approve"), "type for pay must be one of"),
        (BATCH, decisions("approve", "edit"), "edited_action"),
        (BATCH, decisions("approve", "respond"), "message"),
        (INBOX, {"approved": True}, "must have the form"),
        (INBOX, [{"type": "ignore"}], "type for mail must be one of"),
        (INBOX, [{"type": "response"}], "args"),
    ],
)
def test_an_answer_of_the_wrong_shape_is_refused(value, answer, cause):
    with pytest.raises(InvalidError, match=cause):
        send(answer, value)


def test_the_command_lines_yes_fits_each_shape():
    for value, yes in [
        (BATCH, decisions("approve", "approve")),
        (INBOX, [{"type": "accept", "args": None}]),
    ]:
        assert send(plain_answer({"value": value}, "approved"), value) == yes
    assert summarize({"value": INBOX}, 80) == 'mail({"to": "ann"})'


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("date", "2026-02-28", "2026-02-30"),
        ("date-time", "2026-02-28T10:00:00", "tomorrow"),
        ("time", "10:00", "25:00"),
        ("duration", "P3D", "soon"),
        ("uuid", "0" * 32, "17"),
        ("uri", "https://example.com/a", "example"),
        ("email", "ann@example.com", "ann"),
    ],
)
def test_formats_are_checked(name, good, bad):
    schema = {"type": "string", "format": name}
    assert send(good, schema=schema) == good
    with pytest.raises(InvalidError, match=name):
        send(bad, schema=schema)


@pytest.mark.parametrize("text", ["// no\nfalse", "```json\nfalse\n```", "False", "no"])
def test_a_file_that_is_not_json_is_refused(tmp_path, text):
    (tmp_path / "answer").write_text(text)
    with pytest.raises(click.BadParameter, match="not valid JSON"):
        JSON.convert(f"@{tmp_path / 'answer'}", None, None)


@pytest.mark.parametrize(
    ("slip", "meant"), [("False", "false"), ("None", "null"), ("answer.json", "@answer.json")]
)
def test_a_slip_is_refused_and_can_still_be_sent_as_text(slip, meant):
    with pytest.raises(click.BadParameter, match=f"did you mean {meant}") as refused:
        JSON.convert(slip, None, None)
    assert JSON.convert(shlex.split(refused.value.message)[-1], None, None) == slip
    assert json.dumps(JSON.convert("see answer.json", None, None)) == '"see answer.json"'
