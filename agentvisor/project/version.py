"""The version of the code in this process: its project's source, and its packages' versions."""

import codecs
import hashlib
import os
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from agentvisor.project.config import Project

# Not .json, .txt or .md, which an agent may write: each run would then be a new version.
_SOURCE = (".py", ".toml", ".yaml", ".yml", ".j2", ".jinja", ".jinja2", ".prompt", "langgraph.json")
_NOT_SOURCE = ("__pycache__", "node_modules", "site-packages")


class Version:
    """Made in the fork server, which reads the files. An agent process only looks for changes."""

    def __init__(self, project: Project) -> None:
        self._roots = list(dict.fromkeys([project.folder.resolve(), *project.import_paths]))
        self._packages = sorted(_packages())
        self._started = time.time_ns()
        self._value: str | None = None
        self._compute()

    def start(self) -> None:
        """Call before a process imports the project."""
        self._started, self._value = time.time_ns(), None

    @property
    def value(self) -> str:
        """Only a run that asks or answers needs it."""
        self._value = self._value or self._compute()
        return self._value

    def _compute(self) -> str:
        files = []
        for number, root in enumerate(self._roots):
            for file in _sources(root, self._roots):
                with suppress(OSError):
                    status = os.stat(file)
                    if self._started < status.st_mtime_ns <= time.time_ns():
                        return secrets.token_hex(8)  # there is no telling which text was imported
                    digest = _digest_of(file, status.st_mtime_ns, status.st_size)
                    files.append((number, file.removeprefix(str(root)), digest))
        return hashlib.sha256(repr((sorted(files), self._packages)).encode()).hexdigest()[:16]


def _sources(root: Path, roots: list[Path]) -> Iterator[str]:
    others = set(map(str, roots))
    for folder, folders, files in os.walk(root):
        if "pyvenv.cfg" in files:
            folders.clear()
            continue
        folders[:] = [
            name
            for name in folders
            if name[0] != "." and name not in _NOT_SOURCE and f"{folder}/{name}" not in others
        ]
        yield from (f"{folder}/{name}" for name in files if name.endswith(_SOURCE))


@cache
def _digest_of(file: str, *_stamp: int) -> bytes:
    text = Path(file).read_bytes().removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    return hashlib.sha256(text).digest()


def _packages() -> set[str]:
    """The name of a package's metadata folder holds its version, so no file is opened."""
    return {found.name for path in sys.path for found in Path(path).glob("*.dist-info")}


current: Version | None = None
"""That of the project which this process hosts."""


def running() -> str | None:
    return current.value if current else None
