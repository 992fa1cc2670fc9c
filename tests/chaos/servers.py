"""Faults that strike every thread: the worker, Temporal, S3 and compaction, killed or frozen."""

import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from signal import SIGCONT, SIGKILL, SIGSTOP

import psutil

from agentvisor.local.ports import free_ports
from tests.chaos.faults import own_child, own_process, send
from tests.support.servers import minio_server

_COMMANDS = {"worker": ["agentvisor", "worker"], "temporal": ["start-dev"], "s3": ["--certs-dir"]}
_OUTAGES = [f"{verb} {server}" for verb in ("kill", "freeze") for server in _COMMANDS]
AGENTVISOR = (sys.executable, "-P", "-m", "agentvisor")


class Minio(ExitStack):
    """Comes back on the same port and data. The stack itself restarts the other servers."""

    def __init__(self, folder):
        super().__init__()
        self._folder, [self._port] = folder, free_ports(1)
        folder.mkdir()

    def start(self):
        self.close()
        return self.enter_context(minio_server(self._folder, self._port))


def cause_outages(faults, rng, guests, minio, heartbeat_timeout):
    """One server at a time, and only while some attempt is running."""
    while not faults.over.wait(0.1):
        if not (guests.are_working and (kind := faults.claim(rng, *_OUTAGES))):
            continue
        verb, server = kind.split()
        process = own_child(*_COMMANDS[server])
        hit = send(process, SIGKILL if verb == "kill" else SIGSTOP)
        faults.settle(kind, hit)
        if hit and verb == "freeze":
            time.sleep(rng.uniform(0.2, 1.4) * heartbeat_timeout)
            send(process, SIGCONT)
        elif hit and server == "s3":
            time.sleep(rng.uniform(0, 5))
            minio.start()
        faults.over.wait(rng.uniform(0, heartbeat_timeout / 2))


def compact_repeatedly(faults, rng, gc_grace):
    """Returns how many passes ran to a clean end."""
    completed, working_time = 0, 0.2
    while not faults.over.wait(2 * gc_grace):
        with subprocess.Popen([*AGENTVISOR, "compact", "--all"]) as compaction:
            process = own_process(compaction.pid)
            while compaction.poll() is None and not _is_connected(process):
                time.sleep(0.02)
            connected_at = time.monotonic()
            if kind := faults.claim(rng, "kill compaction", "freeze compaction"):
                time.sleep(rng.uniform(0, working_time))
                hit = send(process, SIGKILL if kind == "kill compaction" else SIGSTOP)
                faults.settle(kind, hit)
                if hit and kind == "freeze compaction":
                    time.sleep(1.5 * gc_grace)
                    send(process, SIGCONT)
                working_time /= 1 if hit else 2
        completed += compaction.returncode == 0
        if kind is None:
            working_time = time.monotonic() - connected_at
    return completed


def _is_connected(process):
    """Until then it is only importing, and a fault would hit nothing."""
    with suppress(psutil.Error):
        return bool(process and process.net_connections("tcp"))
    return False
