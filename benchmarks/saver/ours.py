"""AgentVisor as a contender, on the bucket and Temporal that the environment names."""

from typing import NamedTuple

from agentvisor.environment import load_settings
from agentvisor.langgraph import AgentVisorCheckpointer
from agentvisor.storage.blobs import open_store
from agentvisor.storage.blobs.s3 import S3Store
from agentvisor.storage.log.fold import PACKS
from agentvisor.storage.log.log import Log
from agentvisor.storage.log.segment import LAYOUTS, SEGMENTS
from agentvisor.temporal.services import Services
from agentvisor.threads.directory import Threads
from benchmarks.saver.contender import Contender
from benchmarks.saver.workloads import Workload
from benchmarks.support.meter import NEXT_DOOR, Latency, Meter
from tests.support import wait_for


class Footprint(NamedTuple):
    checkpoints: int
    puts: int
    """Of the run, with the folds that its writer made."""
    written: int
    """By the run and by one full fold after it."""
    reached: int
    """From the pointer, after that fold."""


class AgentVisor(Contender):
    meter: Meter

    def __init__(
        self, workload: Workload, latency: Latency = NEXT_DOOR, *, delta: bool = False
    ) -> None:
        self.saver, self.meter = metered_saver(latency)
        name = "AgentVisor" if latency == NEXT_DOOR else "AgentVisor, at S3's latency"
        super().__init__(name, workload, self.saver, delta=delta)

    def settle(self) -> None:
        session = self.saver.backend.sessions.open(self.thread_id, refresh=False)
        assert session is not None
        session.writer.flush()

    def stored(self) -> int:
        return sum(put.size for put in self.meter.puts)

    def stop(self) -> Log:
        """Close the saver, and wait until the workflow holds its last pointer."""
        session = self.saver.backend.sessions.open(self.thread_id, refresh=False)
        assert session is not None
        self.saver.close()
        self._await_pointer(session.log)
        return session.log

    def check(self) -> None:
        """Through a new saver, which has only the bucket to go by."""
        with AgentVisorCheckpointer() as self.graph.checkpointer:
            super().check()
        self.graph.checkpointer = self.saver

    def footprint(self) -> Footprint:
        """Stop, fold fully as compaction does, and see what is in the bucket."""
        self.stop()
        log = Threads(Services()).get(self.thread_id).open_log()
        log.fold(full=True)
        self._await_pointer(log)
        self.check()
        sizes = {info.key: info.size for info in log.store.list()}
        reached = log.snapshot.pack_keys() | {f"{LAYOUTS}{log.layout.name}"}
        reached |= {key for key in sizes if not key.startswith((SEGMENTS, PACKS, LAYOUTS))}
        return Footprint(
            checkpoints=log.snapshot.count,
            puts=len(self.meter.puts),
            written=sum(sizes.values()),
            reached=sum(sizes[key] for key in reached),
        )

    def _await_pointer(self, log: Log) -> None:
        threads = Threads(Services())
        wait_for(
            lambda: threads.get(self.thread_id).summary.pointer == log.pointer, what="the pointer"
        )


def metered_saver(latency: Latency = NEXT_DOOR) -> tuple[AgentVisorCheckpointer, Meter]:
    store = open_store(load_settings().storage.url)
    assert isinstance(store, S3Store)
    return AgentVisorCheckpointer(store=store), Meter(store.client, latency=latency)
