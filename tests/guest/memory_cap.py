"""A cap on the memory of a sandbox's processes, past which the first of them is killed."""

import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.support import wait_for


class KernelCap:
    """A cgroup inside the tests' own, so that the kernel's OOM killer does the killing."""

    def __init__(self, parent):
        self._parent = parent
        self._group = parent / f"agentvisor-{uuid.uuid4().hex}"
        self._group.mkdir()

    def impose(self, processes, limit):
        (self._group / "memory.limit_in_bytes").write_text(str(limit))
        (self._group / "memory.swappiness").write_text("0")
        Path(f"/proc/{processes[0].pid}/oom_score_adj").write_text("1000")
        for process in processes:
            (self._group / "cgroup.procs").write_text(str(process.pid))

    def await_kill(self):
        wait_for(lambda: "oom_kill 0" not in (self._group / "memory.oom_control").read_text())

    def lift(self):
        def is_removed():
            with suppress(OSError):  # a process that is still exiting can be neither moved nor left
                for pid in (self._group / "cgroup.procs").read_text().split():
                    (self._parent / "cgroup.procs").write_text(pid)
                self._group.rmdir()
            return not self._group.exists()

        wait_for(is_removed, what="the cgroup to empty")


class WatchedCap:
    """Stands in for the kernel where the tests may not make a cgroup."""

    def impose(self, processes, limit):
        self._processes = processes
        self._limit = self._resident() + limit

    def await_kill(self):
        wait_for(lambda: self._resident() > self._limit)
        self._processes[0].kill()

    def lift(self):
        pass

    def _resident(self):
        return sum(process.memory_info().rss for process in self._processes)


@contextmanager
def memory_cap(processes: list[psutil.Process], limit: int):
    """`limit` is how many more bytes they may take."""
    try:
        cap = KernelCap(_own_group())
    except OSError:
        cap = WatchedCap()
    try:
        cap.impose(processes, limit)
        yield cap
    finally:
        cap.lift()


def _own_group():
    """Version 1 only: version 2 gives no memory controller below a group that holds processes."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers == "memory":
            return Path("/sys/fs/cgroup/memory" + path)
    raise FileNotFoundError("no memory controller")
