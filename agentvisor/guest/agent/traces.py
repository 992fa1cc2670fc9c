"""The spans of an agent process: its steps and commits, with the agent's own beneath."""

from collections.abc import Iterator
from contextlib import contextmanager

from agentvisor import tracing
from agentvisor.langgraph.watching import trace_nodes
from agentvisor.storage.log.writer import Writer


def trace_attempt(attempt: tracing.Carrier, writer: Writer) -> None:
    """After the agent is imported, so that a provider which it sets up stands."""
    tracing.adopt(attempt)
    trace_nodes()
    around_commit = writer.around_commit

    @contextmanager
    def traced() -> Iterator[None]:
        # A saved step is never run again, so its span must be out before a kill can lose it.
        tracing.flush()
        with tracing.span("commit", parent=attempt), around_commit():
            yield

    writer.around_commit = traced
