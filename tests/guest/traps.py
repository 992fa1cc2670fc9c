"""Faults that strike at a chosen commit of a chosen thread, from inside the guest's processes.

A test leaves a file in the thread's folder. The product knows nothing of it: `install` wraps the
blob store of a sandbox, and the agent processes inherit that.
"""

import json
import os
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import psutil

from agentvisor.model.errors import UnavailableError
from agentvisor.storage.blobs.folder import FolderStore
from agentvisor.storage.log.segment import SEGMENTS, segment_number

ARMED, SPRUNG = ".trap", ".sprung"
REFUSING = ".refusing"
"""While this file is there, the text of a failure cannot be written."""


class Trap(NamedTuple):
    action: Literal["kill agent", "kill supervisor", "freeze", "outage"]
    when: Literal["before", "after"]
    commit: int
    """The segment's number."""


def install():
    supervisor, create, put = psutil.Process(), FolderStore.create, FolderStore.put

    def trapped(store, key, data):
        if not key.startswith(SEGMENTS):
            return create(store, key, data)
        folder = Path(store.url.removeprefix("file://"))
        _spring(folder, "before", segment_number(key), supervisor)
        created = create(store, key, data)
        _spring(folder, "after", segment_number(key), supervisor)
        return created

    def refusing(store, key, data):
        if "/failure-" in key and Path(store.url.removeprefix("file://"), REFUSING).exists():
            raise UnavailableError("the bucket did not answer")
        put(store, key, data)

    FolderStore.create, FolderStore.put = trapped, refusing


def _spring(folder, when, commit, supervisor):
    try:
        trap = Trap(*json.loads((folder / ARMED).read_text()))
    except FileNotFoundError:
        return
    if (trap.when, trap.commit) != (when, commit):
        return
    agents = [agent for fork_server in supervisor.children() for agent in fork_server.children()]
    (folder / ARMED).write_text(json.dumps([process.pid for process in (supervisor, *agents)]))
    (folder / ARMED).rename(folder / SPRUNG)  # so that it springs once
    match trap.action:
        case "outage":
            raise UnavailableError("the bucket did not answer")
        case "kill agent":
            _send(signal.SIGKILL, agents)
        case "kill supervisor":
            supervisor.kill()
            time.sleep(600)  # an agent has to die of that by itself
        case "freeze":
            _send(signal.SIGSTOP, [supervisor, *agents])


def _send(number, processes):
    for process in sorted(processes, key=lambda process: process.pid == os.getpid()):
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
