"""The commands for a thread that waits: `approvals`, `approve` and `event`."""

import json
from itertools import islice
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import click

from agentvisor.cli.terminal import age, brief, in_utc, print_json, say
from agentvisor.cli.threads.browsing import limit_option, metadata_option, show
from agentvisor.cli.threads.following import detach_option, follow_answer
from agentvisor.cli.threads.questions import plain_answer, summarize
from agentvisor.cli.threads.remote import JSON, NOT_GIVEN, Exit, remote_command, thread_argument
from agentvisor.model.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError

if TYPE_CHECKING:
    from agentvisor.client import Api, Json


@remote_command
@click.option("--agent", help="Only this agent's questions.")
@metadata_option()
@limit_option
def approvals(api: "Api", agent: str | None, metadata: "Json", limit: int, as_json: bool) -> None:
    """List the open questions that you may answer, oldest first."""
    wanted = {"graph_id": agent, "metadata": json.dumps(metadata) if metadata else None}
    found = list(
        map(_with_short_names, islice(api.pages("/approvals", limit=limit, **wanted), limit))
    )
    columns = {
        "THREAD": [each["thread_id"] for each in found],
        "AGENT": [each["agent"] for each in found],
        "AGE": [age(each["asked_at"]) for each in found],
        "ID": [each["id"] for each in found],
    }
    if any(each["approvers"] or each["deadline"] for each in found):
        columns["VOTES"] = [f"{each['votes']}/{each['quorum']}" for each in found]
        columns["DEADLINE (UTC)"] = [in_utc(e["deadline"]) if e["deadline"] else "" for e in found]
    columns["QUESTION"] = [summarize(each, 80) for each in found]
    show(
        found,
        as_json,
        list(columns),
        list(zip(*columns.values(), strict=True)),
        "No open questions.",
    )


@remote_command
@thread_argument
@click.argument("answer", type=JSON, default=lambda: NOT_GIVEN)
@click.option("--id", "question_id", metavar="ID", help="Answer this question, and no other.")
@click.option("--reject", is_flag=True, help="With no ANSWER, say no.")
@click.option("--note", metavar="TEXT", help="A comment, which is kept apart from the answer.")
@detach_option
def approve(
    api: "Api",
    thread: str,
    answer: Any,
    question_id: str | None,
    reject: bool,
    note: str | None,
    **how: bool,
) -> Exit:
    """Answer a thread's open question.

    ANSWER is JSON or plain text. Without it the answer is yes: {"approved": true}, or true if the
    question's schema is boolean, or an approval of each call for LangChain's middleware or
    Agent Inbox.
    """
    from agentvisor.client import open_questions, thread_path

    if reject and answer is not NOT_GIVEN:
        raise click.UsageError("give an ANSWER or --reject, not both")
    try:
        found = api.get(thread_path(thread))
        questions, status, is_outside = open_questions(found), found["status"], False
    except (NotFoundError, ForbiddenError):  # an approver sees the question, and not the thread
        questions = list(map(_with_short_names, api.pages("/approvals", thread_id=thread)))
        if not questions:
            raise
        status, is_outside = "interrupted", True
    question = _choose(questions, question_id, status)
    if answer is NOT_GIVEN:
        answer = plain_answer(question, "rejected" if reject else "approved")
    elif isinstance(answer, str) and answer.lower() in ("yes", "no"):
        _check_counts_as_meant(api, thread, question, answer)
    waits = (is_outside and not how["detach"]) or None
    reply = api.answer(thread, question["id"], answer, note=note, wait=waits)
    if not how["as_json"]:
        say(f"Answered {brief(answer)} to: {summarize(question, 200)}", err=True)
    return follow_answer(api, reply, **how)


@remote_command
@thread_argument
@click.argument("name")
@click.argument("body", type=JSON, required=False)
@click.option("--once", metavar="KEY", help="A repeat with the same KEY sends nothing.")
def event(api: "Api", thread: str, name: str, body: Any, once: str | None, as_json: bool) -> None:
    """Send an event to a thread, for its agent's wait_for.

    BODY is JSON or plain text. An event that comes before the wait is kept for it.
    """
    from agentvisor.client import thread_path
    from agentvisor.model.approvals.terms import check_event_name

    path = f"{thread_path(thread)}/events/{quote(check_event_name(name), safe='')}"
    sent = api.post(path, body, {"Idempotency-Key": quote(once)} if once else None)
    if as_json:
        print_json(sent)
    else:
        say(f"Sent {name} to thread {thread}. It is kept until a wait for that name takes it.")


def _check_counts_as_meant(api: "Api", thread: str, question: "Json", word: str) -> None:
    """As text, a no would refuse nothing, and a yes would agree with no other approval."""
    from agentvisor.model.approvals.forms import form_of

    listed = (each for each in api.pages("/approvals", thread_id=thread) if each["quorum"] > 1)
    is_voted_on = any(each["interrupt_id"] == question["id"] for each in listed)
    if is_voted_on and form_of(question["value"], question["response_schema"]).plain("approved"):
        raise InvalidError(
            f"{word!r} would count as text: to approve give no ANSWER, or use --reject"
        )


def _with_short_names(question: "Json") -> "Json":
    return question | {"id": question["interrupt_id"], "agent": question["graph_id"] or ""}


def _choose(questions: "list[Json]", question_id: str | None, status: str) -> "Json":
    if not questions:
        raise ConflictError(f"the thread has no open question: its status is {status}")
    chosen = [question for question in questions if question_id in (None, question["id"])]
    if not chosen:
        raise ConflictError(f"question {question_id} is not open: it is unknown, or was answered")
    if len(chosen) > 1:
        listed = "".join(f"\n  --id {each['id']}  {summarize(each, 60)}" for each in chosen)
        raise InvalidError(f"{len(chosen)} questions are open. Choose one:{listed}")
    return chosen[0]
