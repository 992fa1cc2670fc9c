"""All that the bucket holds of chat after compaction, with every checkpoint kept."""

import os
from collections.abc import Iterator
from unittest import mock

from agentvisor.maintenance.compaction import compact
from agentvisor.temporal.services import Services
from agentvisor.threads.directory import Threads
from benchmarks.saver import workloads
from benchmarks.saver.ours import AgentVisor
from benchmarks.support.lab import Lab
from benchmarks.support.report import Measure, Table, megabytes


def run(lab: Lab) -> Iterator[Table | Measure]:
    lab.connect()
    workload = workloads.chat(lab.scaled(200))
    with mock.patch.dict(os.environ, AGENTVISOR_STORAGE_GC_GRACE="0"):
        ours = AgentVisor(workload)
        for turn in workload.turns:
            ours.play(turn)
    ours.stop()
    thread = Threads(Services()).get(ours.thread_id)
    before = {info.key: info.size for info in thread.store.list()}
    compact(thread)
    after = {info.key: info.size for info in thread.store.list()}
    ours.check()
    kept = sum(1 for _ in thread.again().open_log().view().history())
    if kept != 5 * len(workload.turns):
        raise AssertionError(f"only {kept} checkpoints are left")
    rows = [
        (moment, f"{len(sizes):,}", megabytes(sum(sizes.values())))
        for moment, sizes in (("Before", before), ("After", after))
    ]
    title = f"{kept:,} checkpoints, a floor of {megabytes(workload.floor)}"
    yield Table(title, ("Compaction", "Objects", "Stored"), rows)
    ratio = sum(after.values()) / workload.floor
    yield Measure("chat: bytes stored after compaction / floor", ratio, "x", 3, 1.5)
