"""The preloaded parent of every agent process. It has no Temporal client, and no threads.

It imports what it is asked to. Sent a socket, it forks a child onto it, and reports the child's
pid and then its exit code. What it imports meanwhile, it reports after that.
"""

import atexit
import gc
import logging
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from typing import NoReturn

from agentvisor import telemetry
from agentvisor.guest import orphans
from agentvisor.guest.messages import Preload, Preloaded
from agentvisor.guest.parent import Parent
from agentvisor.guest.preloading import ImportWatch, preload_agent, preload_libraries
from agentvisor.model.errors import AgentVisorError
from agentvisor.project import bytecode
from agentvisor.storage.blobs import open_store


def main(supervisor: Connection) -> None:
    settings, project = supervisor.recv()
    # The store takes its credentials first, so that a project's own AWS keys do not replace them.
    store = open_store(settings.storage.url)
    os.environ.update(project.environment)  # before the frameworks, which read it as they load
    if settings.serde.strict:
        os.environ["LANGGRAPH_STRICT_MSGPACK"] = "true"
    from agentvisor.guest import probe
    from agentvisor.guest.agent.loading import Loader
    from agentvisor.guest.agent.process import serve
    from agentvisor.guest.agent.warmup import follow_imports, warm_up

    telemetry.start("guest", settings)
    loader = Loader(settings, project, store)
    probe.supervisor = os.getppid()
    orphans.adopt()
    warm_up()
    bytecode.write_only_for_installed_packages()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    answers: list[Preloaded] = []

    def preload(asked: Preload) -> None:
        if asked.libraries is None:
            answers.append(preload_agent(project, partial(loader.load_to_run, asked.agent)))
        else:
            answers.append(preload_libraries(project, asked.libraries))
        follow_imports()

    while True:
        watch = ImportWatch(project)
        gc.freeze()
        while not answers:
            if isinstance(asked := supervisor.recv(), Preload):
                preload(asked)
            else:
                _fork(supervisor, partial(serve, loader, watch), preload)
        while answers:
            supervisor.send(answers.pop(0))


def _fork(
    supervisor: Connection, serve: Callable[[Connection], None], preload: Callable[[Preload], None]
) -> None:
    socket = recv_handle(supervisor)
    sys.stdout.flush()
    own_children = orphans.children()
    if (pid := os.fork()) == 0:
        supervisor.close()
        _live(lambda: serve(Connection(socket)))
    os.close(socket)
    with suppress(OSError):  # the child does the same, and either may be first
        os.setpgid(pid, pid)
    supervisor.send(pid)
    Parent(pid, supervisor, own_children).outlive(preload)


def _live(serve: Callable[[], None]) -> NoReturn:
    code = 1
    try:
        os.setpgid(0, 0)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        # Python reseeds its own generator at a fork, and NumPy does not.
        if numpy_random := sys.modules.get("numpy.random"):
            numpy_random.seed()
        serve()
        atexit._run_exitfuncs()  # tracers flush here; threads that are left over are not awaited
        code = 0
    except BaseException:
        logging.getLogger("agentvisor.guest").exception("the agent process failed")
    finally:
        with suppress(Exception):
            sys.stdout.flush()
        os._exit(code)


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError, AgentVisorError):
        os.set_inheritable(int(sys.argv[1]), False)
        main(Connection(int(sys.argv[1])))
