"""An attempt's span. The supervisor keeps it, since that outlives a crash of the agent."""

from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from agentvisor import tracing
from agentvisor.model.attempts import Kind, Ticket
from agentvisor.model.errors import DamageError
from agentvisor.model.runs import RunRequest
from agentvisor.storage import documents

if TYPE_CHECKING:
    from opentelemetry.trace import Span

_HARMLESS = (Kind.FINISHED, Kind.PAUSED, Kind.HANDOFF, Kind.CANCELLED)


class AttemptSpan:
    def __init__(self) -> None:
        self._span: Span | None = None

    def open(self, stack: ExitStack, ticket: Ticket, request: bytes | None) -> dict[str, str]:
        """Returns what names it to the agent process."""
        if not tracing.is_on():
            return {}
        with suppress(DamageError):  # which the agent process reports
            run = documents.decode(request, "the request", RunRequest)
            about = {
                "gen_ai.operation.name": "invoke_agent",
                "gen_ai.agent.name": run.spec.agent,
                "gen_ai.conversation.id": ticket.thread_id,
                "agentvisor.run_id": ticket.run_id,
                "agentvisor.attempt": ticket.ordinal,
            }
            name = f"invoke_agent {run.spec.agent}"
            self._span = stack.enter_context(tracing.span(name, about, parent=run.trace))
        return tracing.carrier(self._span)

    def ended_as(self, kind: Kind) -> None:
        if self._span is not None:
            self._span.set_attribute("agentvisor.ending", kind.value)
            if kind not in _HARMLESS:
                tracing.fail(self._span, kind.value)
