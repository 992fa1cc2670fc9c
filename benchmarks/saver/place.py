"""The checkpointer with no server: on a folder against SqliteSaver, and its puts on a bucket."""

import gc
import time
from collections.abc import Iterator
from unittest import mock

from agentvisor.langgraph import AgentVisorCheckpointer
from agentvisor.storage.blobs import open_store
from agentvisor.storage.blobs.s3 import S3Store
from benchmarks.saver import workloads
from benchmarks.saver.contender import Contender
from benchmarks.saver.peers import Sqlite
from benchmarks.support.lab import Lab
from benchmarks.support.meter import Meter
from benchmarks.support.report import Measure, Table
from tests.support.servers import fresh_s3_url


class _Placed(Contender):
    def __init__(self, name: str, workload: workloads.Workload, url: str) -> None:
        self.store, self.saver = open_store(url), AgentVisorCheckpointer(url)
        super().__init__(name, workload, self.saver)
        with mock.patch("agentvisor.place.claim.open_store", return_value=self.store):
            self._sessions = self.saver.backend.sessions

    def settle(self) -> None:
        self._sessions.create(self.thread_id).writer.flush()

    def stored(self) -> int:
        return sum(info.size for info in self.store.list())


def run(lab: Lab) -> Iterator[Table | Measure]:
    lab.connect()
    chat = workloads.chat(lab.scaled(200))
    folder, sqlite = (
        _Placed("AgentVisor, on a folder", chat, lab.folder().as_uri()),
        Sqlite(lab, chat),
    )
    # Full collections would fall in step with the turns, and charge one saver with all the garbage.
    gc.freeze()
    for turn in chat.turns:
        for each in folder, sqlite:
            each.play(turn)
            started = time.perf_counter()
            gc.collect()
            each.wall += time.perf_counter() - started
    gc.unfreeze()
    bucket = _Placed("AgentVisor, on a bucket", chat, fresh_s3_url())
    assert isinstance(bucket.store, S3Store)
    meter = Meter(bucket.store.client)
    for turn in chat.turns:
        bucket.play(turn)
    bucket.saver.close()
    rows = []
    for each in folder, sqlite, bucket:
        each.check()
        rows.append((each.name, f"{each.wall:.1f} s", f"{each.stored() / 1e6:,.1f} MB"))
    checkpoints = sum(1 for _ in sqlite.graph.get_state_history(sqlite.config))
    yield Table(f"{chat.name}, {checkpoints:,} checkpoints", ("Saver", "Wall", "Stored"), rows)
    yield Measure("On a folder: wall time / SqliteSaver's", folder.wall / sqlite.wall, "x", 1, 0.75)
    yield Measure("On a bucket: puts for a checkpoint", len(meter.puts) / checkpoints, "x", 1.1)
