"""Importing, in the fork server, what agent processes would otherwise each import again.

A fork keeps no thread but its own and shares every open file, and what was read at import stays
read. So each import is watched, and one that would not survive forking spoils the server.
"""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any

from agentvisor.environment import THREAD_ID_VARIABLE
from agentvisor.guest import orphans
from agentvisor.guest.messages import Libraries, Preloaded
from agentvisor.project.config import Project
from agentvisor.project.importing import put_on_path


class ImportWatch:
    """What this process has imported, and done to its environment, since it was made."""

    def __init__(self, project: Project) -> None:
        self._folders = tuple(f"{each}{os.sep}" for each in (project.folder, *project.import_paths))
        self._module_count = self._told = len(sys.modules)
        self._environment = dict(os.environ)

    def libraries(self) -> Libraries:
        files = self._new_files()
        names = tuple(name for name, file in files.items() if not self.is_the_projects(file))
        if not names:
            return Libraries()
        changed = os.environ.items() - self._environment.items()
        return Libraries(names, frozenset(e for e in changed if e[0] != THREAD_ID_VARIABLE))

    def news(self) -> Libraries | None:
        """The libraries, if anything has been imported since it last gave them."""
        told, self._told = self._told, len(sys.modules)
        with suppress(RuntimeError, KeyError):  # another thread has just changed the environment
            return self.libraries() if told != self._told else None
        return None

    def sources(self) -> set[str]:
        return set(filter(self.is_the_projects, self._new_files().values()))

    def is_the_projects(self, file: str) -> bool:
        return file.startswith(self._folders) and "site-packages" not in file

    def _new_files(self) -> dict[str, str]:
        # Only the newest are touched, since a forked process copies each page that it touches.
        count = max(len(sys.modules) - self._module_count, 0)
        new = reversed(list(islice(reversed(sys.modules.items()), count)))
        files = {name: _file_of(module) for name, module in new}
        return {name: file for name, file in files.items() if isinstance(file, str)}


def preload_agent(project: Project, load: Callable[[], object]) -> Preloaded:
    watch, started = ImportWatch(project), time.time_ns()
    with _reads() as reads:
        is_spoilt = _spoils(load)
    sources = watch.sources()
    files = sources | {file for file in reads if watch.is_the_projects(file)}
    is_spoilt = is_spoilt or any(map(_names_the_thread_id, sources))
    stamps = {file: stamp(file) for file in files}
    # A file that was edited during the import may have been read before, so it counts as changed.
    stamps |= {file: None for file, found in stamps.items() if found and found[0] > started}
    return Preloaded(is_spoilt, watch.libraries(), stamps)


def preload_libraries(project: Project, wanted: Libraries) -> Preloaded:
    """If it spoils the server, the answer has those of them that can be had without doing so."""
    put_on_path(project)
    children = orphans.children()
    for place, name in enumerate(wanted.modules):
        if name not in sys.modules and _spoils(partial(import_module, name)):
            return Preloaded(True, wanted._replace(modules=wanted.modules[:place]), {})
    # A variable that they did not set themselves was set by the agent, perhaps for them to read.
    is_configured = not wanted.variables <= os.environ.items()
    # A process that they started would be taken for one that the agent had left, and killed.
    return Preloaded(is_configured or bool(orphans.children() - children), Libraries(), {})


def stamp(file: str) -> tuple[int, int] | None:
    """What changes when the file is edited."""
    with suppress(OSError):
        status = os.stat(file)
        return status.st_mtime_ns, status.st_size
    return None


def _file_of(module: object) -> object:
    """Not by `getattr`, which would make a lazy module import what it stands for."""
    with suppress(AttributeError):
        return object.__getattribute__(module, "__dict__").get("__file__")
    return None


def _spoils(load: Callable[[], object]) -> bool:
    descriptors = _open_descriptors()
    # An agent process meets any error again, and reports it.
    with _variables_read() as variables, suppress(BaseException):
        load()
    has_opened = not _open_descriptors() <= descriptors
    return THREAD_ID_VARIABLE in variables or threading.active_count() > 1 or has_opened


def _open_descriptors() -> set[str]:
    return set(os.listdir("/dev/fd"))


def _names_the_thread_id(source: str) -> bool:
    """For a reader of the whole environment, such as a settings class, which no watch can see."""
    with suppress(OSError):
        return THREAD_ID_VARIABLE.encode() in Path(source).read_bytes().upper()
    return False


@contextmanager
def _reads() -> Iterator[set[str]]:
    """The files and folders that are read during the block, other than by the import system."""
    paths: set[str] = set()
    is_watching = True

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if is_watching and event in ("open", "os.listdir", "os.scandir"):
            is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            is_import = sys._getframe(1).f_code.co_filename.startswith("<frozen importlib")
            if not (is_write or is_import or isinstance(arguments[0], int | None)):
                paths.add(os.path.abspath(os.fsdecode(arguments[0])))

    sys.addaudithook(note)  # which cannot be removed
    try:
        yield paths
    finally:
        is_watching = False


@contextmanager
def _variables_read() -> Iterator[set[str]]:
    names: set[str] = set()
    plain: Any = type(os.environ)

    class Watched(plain):  # type: ignore[misc]
        def __getitem__(self, name: str) -> Any:
            names.add(name)
            return super().__getitem__(name)

    os.environ.__class__ = Watched
    try:
        yield names
    finally:
        os.environ.__class__ = plain
