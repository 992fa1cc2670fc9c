"""Preloaded into each agent process of a crash test. Importing it arms it."""

import os
import signal
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from agentvisor.environment import THREAD_ID_VARIABLE
from agentvisor.langgraph.codec import FORMAT
from agentvisor.langgraph.watching import watch_nodes
from agentvisor.storage.changes import Change, SaveCheckpoint
from agentvisor.storage.records import ROOT
from agentvisor.testing.plan import FOLDER_VARIABLE, Files, Step
from agentvisor.threads.session import Session

_files = Files(Path(os.environ[FOLDER_VARIABLE]), os.environ[THREAD_ID_VARIABLE])
_plan = _files.read_plan()
_lock = threading.Lock()
_submit = Session.submit


def _step_finished(name: str, identity: str) -> None:
    with _lock:
        earlier = _files.steps()
        has_struck = any(step.is_fatal for step in earlier)
        is_fatal = not has_struck and _plan.kill_at in (name, len(earlier) + 1)
        _files.note(Step(name, identity, is_fatal))
        if is_fatal:
            os.kill(os.getpid(), signal.SIGKILL)


def _submit_watched(
    self: Session, changes: Sequence[Change], *arguments: Any, **options: Any
) -> Future[None]:
    """An agent that is not a graph has finished a step when it asks for a save."""
    for change in changes:
        saved = change.checkpoint if isinstance(change, SaveCheckpoint) else None
        if saved and saved.namespace == ROOT and saved.format != FORMAT:
            _step_finished("save", saved.parent or "")
    return _submit(self, changes, *arguments, **options)


os.environ.update(_plan.environment)
watch_nodes(_step_finished)
Session.submit = _submit_watched  # type: ignore[method-assign]
