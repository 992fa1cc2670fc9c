"""The open questions of every thread, events, and the audit trail."""

from datetime import UTC, datetime
from typing import Any

from agentvisor.api.request import REFUSALS, Request
from agentvisor.api.routing import Response, Routes, respond
from agentvisor.api.schemas.approvals import AuditOptions, EventBody, EventOptions, InboxOptions
from agentvisor.approvals.events import send_event
from agentvisor.approvals.inbox import Inbox, Listed
from agentvisor.model.access.users import plain_name
from agentvisor.model.approvals.audit import Row, position_at, stamp
from agentvisor.model.approvals.forms import form_of
from agentvisor.model.approvals.spreadsheet import csv_lines
from agentvisor.model.errors import ForbiddenError, InvalidError
from agentvisor.model.threads import check_thread_id
from agentvisor.runs.questions.pending import agent_of
from agentvisor.storage.approvals.trail import Trail
from agentvisor.temporal.services import shared_services
from agentvisor.threads.search import Filter, where_clause
from agentvisor.threads.thread import Thread

routes = Routes()

_NO_THREAD = "WorkflowId = ''"


@routes.add("GET", "/approvals")
def list_approvals(request: Request, options: InboxOptions) -> Response:
    """The open questions that the caller may answer, oldest first."""
    wanted = Filter(metadata=options.metadata)

    def sees(thread: Thread) -> bool:
        if owner and thread.summary.owner != owner:
            return False
        try:
            return bool(request.thread_named(thread.id, found=thread))
        except REFUSALS:
            return False

    def wants(thread: Thread) -> bool:
        is_of_agent = options.graph_id in (None, agent_of(thread))
        return is_of_agent and (not options.metadata or (sees(thread) and wanted.admits(thread)))

    owner = None if request.caller.is_admin else request.caller.owner
    inbox = Inbox(
        shared_services(), request.call, sees, owner, _searchable(request), wants, options.held
    )
    skipped, after = (int(options.offset), "") if len(options.offset) <= 4 else (0, options.offset)
    limit = skipped + options.limit
    if options.thread_id is not None:
        found, more = inbox.page_of(check_thread_id(options.thread_id), limit, after)
    elif options.metadata:
        found, more = inbox.page_where(where_clause(request.threads, wanted), limit, after)
    else:
        found, more = inbox.page(limit, after)
    return respond([_question_json(each) for each in found[skipped:]], headers=_next_page(more))


@routes.add("POST", "/threads/<thread_id>/events/<name>")
def post_event(request: Request, options: EventOptions, body: EventBody) -> Response:
    """One that comes early is kept, and each is taken by one `wait_for`."""
    thread, call = request.thread_to("update", {"metadata": {}}), request.call
    call.check_may_decide()
    name, value = request.path["name"], body.root if request.raw_body.strip() else None
    event_id = send_event(thread, name, value, call.idempotency_key, options.wait_id)
    return respond({"event_id": event_id, "thread_id": thread.id, "name": name}, 202)


@routes.add("GET", "/audit")
def list_audit(request: Request, options: AuditOptions) -> Response:
    """Who asked and who decided, oldest first. A short page need not be the last."""
    services = shared_services()
    if not services.settings.auth.is_auditor(request.caller.user):
        raise ForbiddenError("reading the audit trail needs auth.audit_scope or auth.admin_scope")
    if options.since and options.until and options.since > options.until:
        raise InvalidError("since is later than until")

    def is_wanted(row: Row) -> bool:
        is_theirs = options.by is None or plain_name(options.by) == plain_name(row.by or "")
        return is_theirs and options.thread_id in (None, row.thread_id)

    after = max(options.offset, _position(options.since) if options.since else "")
    before = _position(options.until) if options.until else "~"
    rows, more = Trail(services.store).page(after, before, is_wanted, options.limit)
    if options.format == "csv":
        text = "".join(csv_lines(rows, with_header=not options.offset))
        return Response(text, 200, _next_page(more), "text/csv; charset=utf-8")
    return respond([row._asdict() for row in rows], headers=_next_page(more))


def _searchable(request: Request) -> str | None:
    """A clause for the threads that the project's `auth` lets the caller find, unless all."""
    value = {"metadata": {}, "values": {}, "status": "interrupted", "limit": 0, "offset": 0}
    try:
        allowed = request.authorize("threads", "search", value)
    except REFUSALS:
        return _NO_THREAD
    return where_clause(request.threads, Filter(allowed=allowed))


def _question_json(listed: Listed) -> dict[str, Any]:
    thread, item = listed.thread, listed.item
    return {
        "thread_id": thread.id,
        "interrupt_id": item.id,
        "graph_id": agent_of(thread),
        "value": item.question.value,
        "response_schema": item.question.response_schema,
        "form": form_of(item.question.value, item.question.response_schema).shown(),
        "asked_at": item.terms.asked_at,
        "requested_by": item.requested_by,
        "deadline": item.due_at,
        "quorum": item.policy.quorum,
        "votes": item.count,
        "approvers": item.approvers_by(datetime.now(UTC)),
        "held": listed.is_held,
        "voted": [vote.shown() for vote in item.votes],
    }


def _position(moment: datetime) -> str:
    try:
        return position_at(stamp(moment))
    except OverflowError:
        raise InvalidError(f"{moment.isoformat()} is out of range") from None


def _next_page(more: str | None) -> dict[str, str]:
    return {"X-Pagination-Next": more} if more else {}
