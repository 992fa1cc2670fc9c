"""Telling approvers of a question, by the stack's webhook or its SNS topic.

Each notice has a workflow of its own, which tries until it is delivered or the question closes.
"""

import html
from functools import cache
from typing import Any
from urllib.parse import quote

from temporalio.exceptions import ApplicationError

from agentvisor.approvals.links import Link, sign
from agentvisor.aws import reconnecting
from agentvisor.model.access.users import User
from agentvisor.model.approvals.agenda import Item
from agentvisor.model.approvals.forms import form_of
from agentvisor.model.approvals.policy import bare, is_person
from agentvisor.model.errors import ConfigError
from agentvisor.runs.questions.pending import Pending, agent_of, is_barred
from agentvisor.runs.start import digest
from agentvisor.storage import documents
from agentvisor.storage.approvals.index import Entry
from agentvisor.temporal.services import Services
from agentvisor.temporal.worker import webhooks
from agentvisor.threads.agents import Agents
from agentvisor.threads.thread import Thread
from agentvisor.workflow.messages import Announcement

_WHOEVER = -1
"""The place of the notice of a question that names no approvers."""
_MAX_VALUE_BYTES = 100 * 1024  # SNS takes 256 KiB
_MAX_TEXT = 1000


def start(thread: Thread, item: Item, stages: int, old: Item | None) -> None:
    """For each approver that the question has gained since it was `old`."""
    settings = thread.services.settings
    if not (settings.approvals.notify and item.is_question):
        return
    is_known = old is not None and old.announced > 0
    told = old.policy.approvers_after(old.announced - 1) if old and is_known else ()
    names = item.policy.approvers_after(stages - 1)
    places = [place for place, name in enumerate(names) if name not in told]
    for place in places if names or is_known else [_WHOEVER]:
        announcement = Announcement(
            **thread.generation.model_dump(),
            interrupt_id=item.id,
            place=place,
            seconds=settings.webhooks.max_elapsed,
        )
        thread.services.workflows.start_notice(announcement)


def deliver(services: Services, announcement: Announcement) -> None:
    """Raises if it should be tried again."""
    settings, thread = services.settings, Thread.find(services, announcement.thread_id)
    if thread is None or thread.generation.generation != announcement.generation:
        return
    item = Pending.of(thread, Agents(services)).items.get(announcement.interrupt_id)
    if not (item and settings.approvals.notify) or announcement.place >= len(item.policy.everyone):
        return
    if problem := settings.notice_problem:
        raise ConfigError(problem)
    name = None if announcement.place == _WHOEVER else item.policy.everyone[announcement.place]
    if name and is_person(name) and is_barred(thread, item, User(identity=bare(name))):
        return
    notice = _notice(thread, item, name)
    if settings.approvals.notifies_a_topic:
        _publish(settings.approvals.notify, notice)
    else:
        secret = str(settings.webhooks.secret)
        webhooks.send(settings.approvals.notify, secret, notice["notice_id"], notice)


def _notice(thread: Thread, item: Item, name: str | None) -> dict[str, Any]:
    settings, question = thread.services.settings.approvals, item.question
    entry = str(Entry.of(item, thread.id, thread.generation.generation))
    url, expires_at = f"{settings.base_url}/console#/approvals/{quote(thread.id, safe='')}", None
    if name and is_person(name):
        url, expires_at = sign(settings, Link(thread.id, entry, bare(name)))
    shown = {"value": question.value, "response_schema": question.response_schema}
    is_small = len(documents.to_json(shown)) <= _MAX_VALUE_BYTES
    is_escalation = name is not None and name not in item.policy.approvers
    return {
        "type": "approval.escalated" if is_escalation else "approval.requested",
        "notice_id": digest(entry, name),
        "to": name and bare(name),
        "is_personal": expires_at is not None,
        "url": url,
        "expires_at": expires_at,
        # Slack reads &, < and > as markup, with which a question could ping a channel.
        "text": f"{html.escape(_summary(item, name), quote=False)}\n{url}",
        "thread_id": thread.id,
        "interrupt_id": item.id,
        "graph_id": agent_of(thread),
        **(shown if is_small else dict.fromkeys(shown)),
        "asked_at": item.terms.asked_at,
        "requested_by": item.requested_by,
        "deadline": item.due_at,
        "quorum": item.policy.quorum,
    }


def _summary(item: Item, name: str | None) -> str:
    form = form_of(item.question.value, item.question.response_schema)
    details = [f"{call.name} {_json(call.args)}" for call in form.calls]
    details += [] if form.details is None else [_json(form.details)]
    text = "\n".join(filter(None, [form.headline, *details]))
    text = text if len(text) <= _MAX_TEXT else f"{text[:_MAX_TEXT]}..."
    return f"For {bare(name)}: {text}" if name else text


def _json(value: Any) -> str:
    return documents.to_json(value).decode()


def _publish(topic: str, notice: dict[str, Any]) -> None:
    """Email subscribers get the text, and all others the JSON. Each may filter on `to`."""
    from botocore.exceptions import BotoCoreError, ClientError

    text = html.unescape(notice["text"]).encode(errors="replace").decode()
    attributes = {name: notice[name] for name in ("type", "to") if notice[name]}
    try:
        _sns(topic.split(":")[3]).publish(
            TopicArn=topic,
            Subject="An agent is waiting for your answer",
            MessageStructure="json",
            Message=_json({"default": _json(notice), "email": text}),
            MessageAttributes={
                n: {"DataType": "String", "StringValue": v} for n, v in attributes.items()
            },
        )
    except (
        BotoCoreError,
        ClientError,
    ) as error:  # Temporal keeps the text, which may name a person
        code = getattr(error, "response", {}).get("Error", {}).get("Code", type(error).__name__)
        raise ApplicationError(f"SNS did not take the notice: {code}") from None


@cache
def _sns(region: str) -> Any:
    import boto3
    from botocore.config import Config

    config = Config(connect_timeout=2, read_timeout=5, retries={"total_max_attempts": 2})
    return reconnecting(boto3.Session().client("sns", region, config=config))
