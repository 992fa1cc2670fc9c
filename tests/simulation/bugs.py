"""Bugs to plant, each of which the simulation must find."""

from agentvisor.model.attempts import Kind
from agentvisor.storage.log import log
from agentvisor.storage.log.log import Log
from agentvisor.storage.log.segment import segment_key
from agentvisor.workflow import restart
from agentvisor.workflow.state import WorkflowState


def commits_overwrite():
    Log._put = lambda self, number, data: self.store.put(segment_key(number), data) or True


def a_paused_writer_trusts_its_position():
    Log._has_lapsed = lambda _: False


def an_exception_is_retried():
    del restart._FINAL[Kind.AGENT_ERROR]


def a_folded_commit_reads_as_a_conflict():
    """As in release 0.1.0."""

    def lose(*_):
        raise log._lost_race()

    Log._find_folded = lose


def a_delayed_run_holds_its_thread():
    """As in release 0.1.0."""
    WorkflowState._busy_with = lambda self: next(iter(self.orders), None)


BUGS = {
    bug.__name__: bug
    for bug in (
        commits_overwrite,
        a_paused_writer_trusts_its_position,
        an_exception_is_retried,
        a_folded_commit_reads_as_a_conflict,
        a_delayed_run_holds_its_thread,
    )
}
