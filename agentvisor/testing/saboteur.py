"""Preloaded into each agent process of a crash test. Importing it arms it."""

import os
import signal
import threading
from pathlib import Path

from agentvisor.environment import THREAD_ID_VARIABLE
from agentvisor.langgraph.watching import watch_nodes
from agentvisor.saves import turn
from agentvisor.testing.plan import FOLDER_VARIABLE, Files, PlannedStep

_files = Files(Path(os.environ[FOLDER_VARIABLE]), os.environ[THREAD_ID_VARIABLE])
_plan = _files.read_plan()
_lock = threading.Lock()


def _step_finished(name: str, identity: str) -> None:
    with _lock:
        earlier = _files.steps()
        has_struck = any(step.is_fatal for step in earlier)
        is_fatal = not has_struck and _plan.kill_at in (name, len(earlier) + 1)
        _files.note(PlannedStep(name, identity, is_fatal))
        if is_fatal:
            os.kill(os.getpid(), signal.SIGKILL)


os.environ.update(_plan.environment)
watch_nodes(_step_finished)
turn.before_save.append(_step_finished)
