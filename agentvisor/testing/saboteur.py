"""Preloaded into each agent process of a crash test. Importing it arms it."""

import os
import signal
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from agentvisor.environment import THREAD_ID_VARIABLE
from agentvisor.langgraph.watching import watch_nodes
from agentvisor.saves import turn
from agentvisor.testing.plan import FOLDER_VARIABLE, Files, PlannedStep

_files = Files(Path(os.environ[FOLDER_VARIABLE]), os.environ[THREAD_ID_VARIABLE])
_plan = _files.read_plan()
_lock = threading.Lock()
_save = turn.Turn.save


def _step_finished(name: str, identity: str) -> None:
    with _lock:
        earlier = _files.steps()
        has_struck = any(step.is_fatal for step in earlier)
        is_fatal = not has_struck and _plan.kill_at in (name, len(earlier) + 1)
        _files.note(PlannedStep(name, identity, is_fatal))
        if is_fatal:
            os.kill(os.getpid(), signal.SIGKILL)


def _save_watched(self: turn.Turn, values: Mapping[str, Any], *, latest_key: str = "") -> str:
    """An agent that is not a graph has finished a step when it asks for a save."""
    _step_finished(latest_key or turn.step.get() or "save", str(turn.current_step()))
    return _save(self, values, latest_key=latest_key)


os.environ.update(_plan.environment)
watch_nodes(_step_finished)
turn.Turn.save = _save_watched  # type: ignore[method-assign]
