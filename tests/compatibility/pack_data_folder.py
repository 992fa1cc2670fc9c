"""Packs a data folder that a release's own `agentvisor dev` has written.

    python -m tests.compatibility.pack_data_folder PYTHON_OF_THE_RELEASE ARCHIVE

The archive holds `data/`, the `journal` of the steps that ran, and `reads.json`, which is what that
release answered about each thread at rest.
"""

import json
import re
import socket
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from tests.api.client import Thread, body_of
from tests.conftest import pytest_configure
from tests.support import wait_for
from tests.support.stack import DevStack

PROJECT = Path(__file__).with_name("project")
KINDS = ("graph", "function")

_READS = ("", "/state", "/history?limit=100", "/runs", "/values")
_DELAY_SECONDS = 30
"""Longer than the stack takes to stop, and past by the time that a test opens the folder."""


def steps_of(journal, thread_id):
    """Each (step, idempotency key) that the thread has begun."""
    lines = (line.split() for line in journal.read_text().splitlines())
    return [(step, key) for thread, step, key in lines if thread == thread_id]


def pack(python, archive):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        journal, data = folder / "journal", folder / "data"
        env = {"JOURNAL": str(journal), "IS_RECORDING": "1", "AGENTVISOR_STORAGE_GC_GRACE": "0"}
        with DevStack(PROJECT, data, env, python=python) as stack:
            threads = [thread for kind in KINDS for thread in _leave_at_rest(stack, kind)]
            paths = [thread.path + route for thread in threads for route in _READS]
            reads = {path: body_of(stack.http.get(path)) for path in paths}
            _leave_under_way(stack, journal)
        (folder / "reads.json").write_text(json.dumps(reads))
        _forget_this_machine(data)
        with tarfile.open(archive, "w:xz") as tar:
            tar.add(folder, ".", filter=_unowned)


def _leave_at_rest(stack, kind):
    def create(name):
        return Thread.create(stack.http, thread_id=f"{kind}-{name}", metadata={"case": name})

    idle, asking, compacted = map(create, ["idle", "asking", "compacted"])
    idle.run(kind, {"topic": "first"})
    stack.http.put(f"{idle.path}/values/plan", json={"steps": 2}).raise_for_status()
    asking.run(kind, {"topic": "refund?"})
    compacted.run(kind, {"topic": "first"})
    compacted.run(kind, {"topic": "refund?"})
    for _ in range(2):  # the second pass deletes the segments that the first has folded
        stack.command("compact", compacted.id).check_returncode()
    if kind == "function":
        return idle, asking, compacted
    stopped = create("breakpoint")
    stopped.run(kind, {"topic": "first"}, interrupt_before=["pay"])
    return idle, asking, compacted, stopped


def _leave_under_way(stack, journal):
    running = [Thread.create(stack.http, thread_id=f"{kind}-running") for kind in KINDS]
    for kind, thread in zip(KINDS, running, strict=True):
        thread.start(kind, {"topic": "stuck"}, durability="sync")
        thread.start(kind, {"topic": "queued"}, multitask_strategy="enqueue")
    wait_for(lambda: all(len(steps_of(journal, thread.id)) == 2 for thread in running))
    for kind in KINDS:
        delayed = Thread.create(stack.http, thread_id=f"{kind}-delayed")
        delayed.start(kind, {"topic": "late"}, after_seconds=_DELAY_SECONDS)


def _forget_this_machine(data):
    """`env` and the log name paths, and each start writes them anew."""
    (data / "env").unlink()
    (data / "temporal.log").unlink()
    database = data / "temporal.db"
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("VACUUM")
    # Temporal stores its file's path, clients as `pid@host` and queues as `host:uuid`. A stand-in
    # of the same length keeps each record valid.
    host, path = re.escape(socket.gethostname()), re.escape(str(data.resolve()))
    traces = re.compile(rf"{path}|(?<=@){host}|{host}(?=:[0-9a-f]{{8}}-)".encode())
    database.write_bytes(traces.sub(lambda found: b"x" * len(found[0]), database.read_bytes()))
    with closing(sqlite3.connect(database)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def _unowned(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


if __name__ == "__main__":
    pytest_configure()
    pack(*sys.argv[1:])
