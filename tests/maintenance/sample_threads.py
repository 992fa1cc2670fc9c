"""Real threads to maintain."""

from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from click.testing import CliRunner
from langgraph.types import Command

from agentvisor.cli import main
from agentvisor.langgraph import AgentVisorCheckpointer
from agentvisor.maintenance.compaction import compact, due_for_compaction
from agentvisor.model.threads import ThreadTtl
from agentvisor.storage import keys
from tests.maintenance.project.case import build
from tests.support import wait_for
from tests.support.logs import FaultyStore
from tests.support.workflow_harness import WorkflowHarness

PROJECT = Path(__file__).with_name("project")


class Killed(BaseException):
    pass


def kill():
    raise Killed


def config(thread_id):
    return {"configurable": {"thread_id": thread_id}}


def everything(saver, thread_id):
    """Each checkpoint that the thread shows: as it is stored, and as the graph rebuilds it."""
    graph, found = build(saver), {}
    for saved in list(saver.list(config(thread_id))):
        at = saved.config["configurable"]
        values = None if at["checkpoint_ns"] else graph.get_state(saved.config).values
        found[at["checkpoint_ns"], at["checkpoint_id"]] = saved, values
    return found


class SampleThreads(WorkflowHarness):
    """`store.hook` sees maintenance's storage calls. The worker's and the graphs' go unseen."""

    def __init__(self):
        super().__init__()
        self.blobs = self.services.store
        self.store = self.services.store = FaultyStore(self.blobs)
        self.saver = AgentVisorCheckpointer()
        self.graph = build(self.saver)
        self.invoked = []
        self._parts = ExitStack()

    def __enter__(self):
        behind = WorkflowHarness()
        behind.events = self.events
        self._parts.enter_context(behind.working())
        self._parts.enter_context(self.saver)
        return self

    def __exit__(self, *_):
        self._parts.close()

    def send(self, function, event):
        self.invoked.append((function, event))

    def turn(self, thread_id="t", topic="cards", at=None):
        """A topic that ends in a question mark pauses, inside the subgraph."""
        return self._invoke({"topic": topic}, at or config(thread_id))

    def approve(self, thread_id="t", answer="yes"):
        return self._invoke(Command(resume=answer), config(thread_id))

    def _invoke(self, given, at):
        values = self.graph.invoke(given, at, durability="sync")
        self.publish(at["configurable"]["thread_id"])
        return values

    def publish(self, thread_id):
        self.saver.close()
        position = self.saver.backend.sessions.open(thread_id, refresh=False).log.position
        describe = self.services.workflows.describe
        wait_for(lambda: describe(thread_id).pointer.position >= position)

    def contents(self, thread_id="t"):
        """Read cold, so that no cache can stand in for a lost object."""
        return everything(AgentVisorCheckpointer(), thread_id)

    def compact(self, thread_id="t"):
        return compact(self.threads.get(thread_id))

    def set_ttl(self, thread_id, seconds, strategy="delete"):
        ttl = ThreadTtl(seconds=seconds, strategy=strategy)
        self.threads.revise(self.threads.get(thread_id), {}, ttl)

    def stored(self, thread_id="t"):
        """Sizes by key, without the generation."""
        listed = self.blobs.under(keys.thread_prefix(thread_id)).list()
        return {info.key.partition("/")[2]: info.size for info in listed}

    def kinds_stored(self, thread_id="t"):
        return sorted(key.partition("/")[0] for key in self.stored(thread_id))

    def due(self):
        return set(due_for_compaction(self.services, datetime.now(UTC)))

    def wait_until_listed(self, *thread_ids):
        wait_for(lambda: set(self.services.workflows.thread_ids()) == set(thread_ids))


def agentvisor(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def once(moment, operation, prefix, action):
    """A store hook that does `action` at the first such call."""
    pending = [action]

    def hook(at, called, key):
        if (at, called) == (moment, operation) and key.startswith(prefix) and pending:
            pending.pop()()

    return hook
