"""The memory that maintenance needs for 2 GB of incompressible history."""

import os
import random
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from unittest import mock

from agentvisor.storage.format.records import ROOT, Blob, Checkpoint
from agentvisor.storage.log.changes import DropCheckpoints, SaveCheckpoint
from agentvisor.temporal.services import Services
from agentvisor.threads.directory import Threads
from agentvisor.threads.thread import Thread
from benchmarks.support.lab import Lab
from benchmarks.support.report import Measure, Table, megabytes
from tests.support import wait_for

_VALUE_BYTES = 2_000_000
# Linux starts a child's peak at its parent's size, so a small process goes between.
_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run(lab: Lab) -> Iterator[Table | Measure]:
    lab.connect()
    with mock.patch.dict(os.environ, AGENTVISOR_STORAGE_GC_GRACE="0"):
        threads = Threads(Services())
    thread = threads.create(uuid.uuid4().hex)
    kept = lab.scaled(1000)
    old_packs = _fill(thread, kept)
    rows, peaks = [], {}
    for command in "compact", "verify":
        started = time.monotonic()
        peaks[command] = _peak(command, thread.id)
        rows.append((command, megabytes(peaks[command]), f"{time.monotonic() - started:.0f} s"))
    sizes = {info.key: info.size for info in thread.store.list()}
    stored, rewritten = sum(sizes.values()), len(old_packs - sizes.keys()) / len(old_packs)
    if not 1 < stored / (kept * _VALUE_BYTES) < 1.01 or rewritten < 0.9:
        raise AssertionError(f"{stored:,} bytes are left, and {rewritten:.0%} of packs replaced")
    threads.delete(thread.again())
    yield Table(f"A history of {megabytes(stored)}", ("Command", "Peak memory", "Wall"), rows)
    yield Measure("compacting 2 GB: peak memory", peaks["compact"] / 1e6, " MB", must=512)


def _fill(thread: Thread, kept: int) -> set[str]:
    """One checkpoint in five is dropped, so that compaction has to rewrite every pack."""
    log, chance = thread.open_log(), random.Random(0)
    ids = [f"{number:06}" for number in range(kept * 5 // 4)]
    for checkpoint_id in ids:
        value = Blob("bytes", chance.randbytes(_VALUE_BYTES))
        checkpoint = Checkpoint(ROOT, checkpoint_id, log.snapshot.head_id, "benchmark")
        log.commit([SaveCheckpoint(checkpoint, {"noise": value})], at=log.position)
        log.fold_if_due()
    log.commit([DropCheckpoints(frozenset((ROOT, each) for each in ids[::5]))], at=log.position)
    thread.pointers.flush()
    wait_for(lambda: thread.again().summary.pointer == log.pointer, what="the pointer")
    return log.snapshot.pack_keys()


def _peak(*arguments: str) -> int:
    command = [sys.executable, "-c", _PEAK, sys.executable, "-m", "agentvisor", *arguments]
    peak = int(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return peak * (1 if sys.platform == "darwin" else 1024)
