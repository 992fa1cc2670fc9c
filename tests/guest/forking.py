"""Sandboxes that are forked from a loaded interpreter, so that a test can kill hundreds.

They run the real handler, fork_server and agent process, and are spared only their imports.
`test_lambda.py` does without this.
"""

import multiprocessing
import os
import signal
import threading
import weakref
from contextlib import suppress
from multiprocessing.connection import Connection
from types import SimpleNamespace

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.guest.preload"])


class ForkedSandbox:
    """Takes the place of `agentvisor.local.processes.Child`."""

    def __init__(self, command, env, *, cwd):
        self._process = _CONTEXT.Process(target=_serve, args=(command[-1], dict(env), cwd))
        self._process.start()

    def wait(self):
        self._process.join()
        return self._process.exitcode

    def kill(self):
        if self._process.exitcode is None:
            self._process.kill()
        with suppress(OSError):
            os.killpg(self._process.pid, signal.SIGKILL)


def _serve(handler, env, cwd):
    from agentvisor.guest import forking, heartbeats
    from agentvisor.local.lambdas import runtime
    from agentvisor.storage.log import writer
    from tests.guest import traps

    os.setpgid(0, 0)
    os.chdir(cwd)
    _become(env)
    traps.install()
    heartbeats.PUBLISH_SECONDS = 1.0  # which is how soon a cancel arrives
    writer.LINGER_SECONDS = 0.5  # or a slow machine splits the commits that a trap counts
    forking.subprocess = SimpleNamespace(Popen=_ForkedForkServer, DEVNULL=None)
    threading.Thread(target=_die_with_the_tests, daemon=True).start()
    runtime.serve(handler)


def _die_with_the_tests():
    multiprocessing.parent_process().join()
    os.killpg(0, signal.SIGKILL)


class _ForkedForkServer:
    """Takes the place of `subprocess.Popen`."""

    def __init__(self, command, *, pass_fds, env, **_):
        from agentvisor.guest import fork_server

        [socket] = pass_fds
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.closerange(3, socket)
                os.closerange(socket + 1, 1024)
                for finalizer in list(weakref.finalize._registry):  # each would close one again
                    finalizer.detach()
                _become(env)
                fork_server.main(Connection(socket))
            finally:
                os._exit(0)

    def poll(self):
        with suppress(ChildProcessError):
            if os.waitpid(self.pid, os.WNOHANG)[0] == 0:
                return None
        return 1

    def kill(self):
        if self.poll() is None:
            os.kill(self.pid, signal.SIGKILL)

    def wait(self):
        with suppress(ChildProcessError):
            os.waitpid(self.pid, 0)


def _become(env):
    os.environ.clear()
    os.environ.update(env)


def preload():
    """Load the interpreter now, or the first invocation would wait for it and could time out."""
    process = _CONTEXT.Process(target=int)
    process.start()
    process.join()
