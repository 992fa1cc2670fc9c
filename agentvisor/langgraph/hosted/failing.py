"""What a run that raised leaves behind: a thread that can be read, and its questions still open."""

from agentvisor.hosting.host import Attempt, Host
from agentvisor.hosting.marks import undoing
from agentvisor.langgraph.hosted import inspection
from agentvisor.langgraph.hosted.source import Graph
from agentvisor.langgraph.saver.address import Address
from agentvisor.model.errors import AgentVisorError
from agentvisor.model.runs import StatusView
from agentvisor.storage.format.records import ROOT
from agentvisor.storage.log.changes import Change
from agentvisor.storage.log.view import View

_INPUT_CHECKPOINTS = 2
"""One holds the input, and the next the state that the first node is given."""


async def tidy_up(graph: Graph, host: Host, attempt: Attempt) -> StatusView | None:
    """Where the thread stands, if that is where the run found it and a question is open there."""
    if host.own_cursor.failure:
        return None
    status_view = await _status_view(graph, host)
    # LangGraph saves an input before the reducers and the state's schema have seen it.
    if status_view is None and (changes := host.session.log.read(lambda v: _undoing(v, attempt))):
        host.close()
        host.commit(*changes)
        status_view = await _status_view(graph, host)
    is_unmoved = status_view and status_view.checkpoint_id == attempt.base
    return status_view if status_view and is_unmoved and status_view.questions else None


async def _status_view(graph: Graph, host: Host) -> StatusView | None:
    """None if the graph refuses its own state."""
    try:
        snapshot = await graph.aget_state(Address(host.session.thread_id).config())
        inspection.check_values(graph, snapshot.values)
        return inspection.standing(graph, host, snapshot)[0]
    except AgentVisorError:
        raise
    except Exception:
        return None


def _undoing(view: View, attempt: Attempt) -> list[Change]:
    """Nothing once a node has run, since a saved step is never lost."""
    spec, mark, head = attempt.spec, view.snapshot.attempt, view.head(ROOT)
    if spec.input is not None:
        made = view.saved_by({attempt.run_id})
        has_run = len(made) > _INPUT_CHECKPOINTS or (
            len(made) == _INPUT_CHECKPOINTS and head and head.writes
        )
    else:
        has_run = spec.update is None or view.snapshot.head_id != attempt.base
        has_run = has_run or bool(mark and mark.used_answers)
    return [] if has_run else undoing(view, attempt.run_id)
