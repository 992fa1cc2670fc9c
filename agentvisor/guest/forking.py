"""The supervisor's hold on the fork server, and on what that server has imported."""

import logging
import os
import socket
import subprocess
import sys
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from pathlib import Path

from agentvisor.guest.messages import Fork, Libraries, Preload, Preloaded
from agentvisor.guest.preloading import stamp
from agentvisor.guest.processes import Child
from agentvisor.model.errors import UnavailableError
from agentvisor.model.settings import Settings
from agentvisor.project.config import Project
from agentvisor.project.importing import package_root

_CHECK_SECONDS = 0.1
_LOST = Preloaded(True, Libraries(), {})
_WHY_LOST = "the fork server died or ran out of time in that import"
_WHY_SPOILT = "a library keeps a thread, file or process, or the run first sets a variable"

logger = logging.getLogger(__name__)


class ForkServerError(UnavailableError):
    pass


class ForkServers:
    """One for a project, and one more for each folder of loose agent files that it has.

    Such files import their neighbours by bare names, which two folders may share.
    """

    def __init__(self, settings: Settings) -> None:
        self._servers: dict[Path | None, ForkServer] = defaultdict(lambda: ForkServer(settings))

    def prepared(self, project: Project, agent: str | None) -> "ForkServer":
        """Returns at once, so that the server loads while the supervisor reads the log."""
        declared = project.agents.get(agent or "")
        root = None
        if declared and declared.is_file:
            root = package_root((project.folder / declared.location).resolve())
        server = self._servers[None if root in project.import_paths else root]
        server.prepare(project)
        return server


class ForkServer:
    """Starts the fork server, and again if it has died, or is spoilt, or the project is edited.

    The server imports an agent when it is first wanted, and then the libraries that the agent's
    runs turn out to import. Of an agent that spoils it, it gets only the libraries.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._project: Project | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._stamps: dict[str, tuple[int, int] | None] = {}
        self._unforkable: set[str] = set()
        self._libraries: dict[str, list[Libraries]] = defaultdict(list)
        self._tried: set[str] = set()
        """Every library that has been put in `_libraries`, so none spoils a server twice."""
        self._held: set[Preload] = set()
        self._loading: deque[Preload] = deque()
        """What the server has been asked for, and has yet to answer."""

    def prepare(self, project: Project) -> None:
        if project != self._project or any(stamp(f) != then for f, then in self._stamps.items()):
            self._project, self._stamps, self._unforkable = project, {}, set()
            self._stop()
        if self._process is None or self._process.poll() is not None:
            self._start()

    def preload(self, agent: str | None, may_wait: Callable[[], bool]) -> bool:
        """Have the server import what it can for `agent`. False if it is still doing so."""
        while self._loading or self._ask_for_more(agent):
            while not self._control.poll(_CHECK_SECONDS):
                if not may_wait():
                    return False
            try:
                self._hear(self._control.recv())
            except (EOFError, OSError):
                self._hear(_LOST)
        return True

    @property
    def is_loading(self) -> bool:
        return bool(self._loading)

    def learn(self, agent: str, libraries: Libraries) -> None:
        """Of libraries that an agent process has to import for itself. The server joins in."""
        if self.note(agent, libraries):
            self._ask_for_more(agent)

    def fork(self) -> Child:
        """A fresh process that is waiting for its job. An unfinished import is left to it."""
        if self._loading:
            self._hear(_LOST)
        assert self._process is not None
        ours, theirs = socket.socketpair()
        with ours, theirs:
            try:
                self._control.send(Fork())
                send_handle(self._control, theirs.fileno(), self._process.pid)
                pid = self._control.recv()
            except (EOFError, OSError) as error:
                self._stop()
                raise ForkServerError("the guest could not start an agent process") from error
            return Child(pid, Connection(ours.detach()), self._control)

    def note(self, agent: str, libraries: Libraries) -> bool:
        """For the next `preload`. False if none of them is new."""
        if new := tuple(name for name in libraries.modules if name not in self._tried):
            self._tried.update(new)
            self._libraries[agent].append(libraries._replace(modules=new))
        return bool(new)

    def _ask_for_more(self, agent: str | None) -> bool:
        if agent is None:
            return False
        wanted = [] if agent in self._unforkable else [Preload(agent, None)]
        wanted += (Preload(agent, libraries) for libraries in self._libraries[agent])
        unasked = (each for each in wanted if each not in self._held and each not in self._loading)
        if more := next(unasked, None):
            self._loading.append(more)
            with suppress(OSError):  # a server that has died is heard of as lost
                self._control.send(more)
        return more is not None

    def _hear(self, answer: Preloaded) -> None:
        asked = self._loading.popleft()
        self._stamps |= answer.stamps
        if not answer.is_spoilt:
            self._held.add(asked)
            return
        if asked.libraries is None:
            logger.info("agent %r cannot be forked once imported: each run imports it", asked.agent)
            self._unforkable.add(asked.agent)
            self.note(asked.agent, answer.libraries)
        else:
            given_up = asked.libraries.modules[len(answer.libraries.modules) :]
            names, why = ", ".join(given_up[:3]), _WHY_LOST if answer is _LOST else _WHY_SPOILT
            logger.warning("each run of agent %r imports %s itself: %s", asked.agent, names, why)
            batches = self._libraries[asked.agent]  # the later ones may import the culprit
            batches[batches.index(asked.libraries) :] = [answer.libraries]
        self._start()

    def _start(self) -> None:
        self._stop()
        assert self._project is not None
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "agentvisor.guest.fork_server", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                env=_without_temporal(dict(os.environ))
                | {
                    "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
                    "PYTHONUNBUFFERED": "1",
                    "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",
                },
            )
        self._control = Connection(ours.detach())
        environment = _without_temporal(self._project.environment)
        self._control.send((self._settings, replace(self._project, environment=environment)))

    def _stop(self) -> None:
        if self._process:
            self._control.close()
            self._process.kill()
            self._process.wait()
        self._process, self._loading, self._held = None, deque(), set()


def _without_temporal(environment: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if not name.startswith("TEMPORAL_")}
