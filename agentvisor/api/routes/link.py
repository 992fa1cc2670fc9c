"""Where a notice's link leads. Opening it decides nothing, since mail scanners open links."""

from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import parse_qsl

from agentvisor.api import link_page
from agentvisor.api.errors import error_response
from agentvisor.api.request import Request
from agentvisor.api.routes.outsiders import answer_from_outside
from agentvisor.api.routing import Response, Routes
from agentvisor.api.schemas.common import Model
from agentvisor.api.schemas.runs import MAX_NOTE
from agentvisor.approvals import links
from agentvisor.model.access.users import User
from agentvisor.model.approvals.agenda import Item
from agentvisor.model.errors import AgentVisorError, ConflictError, ForbiddenError, InvalidError
from agentvisor.runs.caller import RunCaller
from agentvisor.runs.questions.pending import Pending
from agentvisor.storage.approvals.index import Entry
from agentvisor.temporal.services import shared_services
from agentvisor.threads.agents import Agents
from agentvisor.threads.thread import Thread

routes = Routes()


class LinkOptions(Model):
    token: str = ""


class _Opened(NamedTuple):
    thread: Thread
    item: Item
    person: User


@routes.add("GET", links.PATH)
def show_question(_: Request, options: LinkOptions) -> Response:
    try:
        opened = _open(options.token)
    except AgentVisorError as error:
        return _refusal(error)
    return link_page.question(opened.item, opened.person.identity)


@routes.add("POST", links.PATH)
def take_answer(request: Request, options: LinkOptions) -> Response:
    sent = dict(parse_qsl(request.raw_body.decode(errors="replace").replace("%0D%0A", "%0A")))
    try:
        thread, item, person = _open(options.token)
        try:
            if len(note := sent.get("note", "").strip()) > MAX_NOTE:
                raise InvalidError(f"a note can be {MAX_NOTE:,} characters long")
            call = RunCaller(person.identity, user=person, note=note or None)
            answers = {item.id: link_page.answer_in(item, sent)}
            receipt = answer_from_outside(thread, Agents(thread.services), answers, call)
        except InvalidError as error:
            return link_page.question(
                item, person.identity, sent, getattr(error, "reason", str(error))
            )
    except AgentVisorError as error:
        return _refusal(error)
    if receipt.outcome == "counted":
        more = f"It is vote {receipt.votes} of the {receipt.quorum} that must agree."
        return link_page.message("Your answer is counted", more)
    return link_page.message("Your answer is recorded", "The agent is carrying on with it.")


def _open(token: str) -> _Opened:
    services, now = shared_services(), datetime.now(UTC)
    link = links.verify(services.settings.approvals, token)
    person, thread = User(identity=link.person), Thread.find(services, link.thread_id)
    items = Pending.of(thread, Agents(services)).items.values() if thread else ()
    for item in items:
        if thread and str(Entry.of(item, thread.id, thread.generation.generation)) == link.question:
            if not item.names(person, now):
                raise ForbiddenError(f"this question is no longer for {link.person}")
            if item.is_overdue(now):
                raise ConflictError("the deadline of this question has passed")
            if item.vote_of(person):
                raise ConflictError("you have already answered this question")
            return _Opened(thread, item, person)
    raise ConflictError("this question is no longer open: it was answered, withdrawn or timed out")


def _refusal(error: AgentVisorError) -> Response:
    status = error_response(error).status_code
    # Whoever holds a link is told nothing of the stack.
    text = str(error) if status < 500 else "something went wrong here: try again in a moment"
    title = "This link cannot be used" if status < 500 else "Not just now"
    return link_page.message(title, f"{text[:1].upper()}{text[1:]}.", status)
