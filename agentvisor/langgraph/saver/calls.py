"""The graph calls of a hosted plain function, which a crash restarts from its first line.

Calls are numbered, and each checkpoint's metadata says which call saved it. After a restart a
call is handed the last checkpoint of its earlier self, and LangGraph is made to ignore the input.
"""

import json
import threading
from dataclasses import dataclass
from itertools import count
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.serde.types import RESUME

from agentvisor.hosting.host import Attempt
from agentvisor.langgraph.saver.codec import FORMAT
from agentvisor.langgraph.saver.held import CALLER
from agentvisor.model.errors import ConflictError, InvalidError
from agentvisor.storage.format.records import ROOT
from agentvisor.storage.log.view import View

_KEY = "agentvisor_call"


class CannotRepeatError(InvalidError):
    def __init__(self, reason: str) -> None:
        super().__init__(
            f"the function was restarted, and its graph calls cannot be repeated: {reason}. "
            "Nothing saved is lost. Host the graph itself to have such a run carry on"
        )


@dataclass
class GraphCall:
    number: int
    reached: str | None
    """The last checkpoint that an earlier attempt saved in this call."""
    is_over: bool
    """A later call has built on it, so it may only be read."""
    saves_seen: int


class Calls:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._numbers = count(1)
        self._reached: dict[int, str] | None = None if attempt.applied else {}
        self._saves = 0
        self._lock = threading.Lock()

    def begin(self, view: View, *, branches: bool) -> GraphCall:
        reached, number = self.recall(view), next(self._numbers)
        is_over = number < max(reached, default=0)
        if is_over and number not in reached:
            raise CannotRepeatError(f"call {number} has no checkpoint in the history")
        if branches and number in reached:
            raise CannotRepeatError(f"call {number} names a checkpoint, and would branch twice")
        return GraphCall(number, reached.get(number), is_over, self._saves)

    def stamp(self, call: GraphCall, metadata: dict[str, Any]) -> dict[str, Any]:
        """The metadata for the call's next checkpoint, if it may save one."""
        if call.is_over:
            raise CannotRepeatError(f"call {call.number} had stopped part way")
        with self._lock:  # an attempt has one cursor, so the log cannot tell its calls apart
            if call.saves_seen != self._saves:
                raise ConflictError("another graph call of this function is writing to the thread")
            call.saves_seen = self._saves = self._saves + 1
        run_id = self._attempt.run_id
        return {"run_id": run_id, **metadata, _KEY: [run_id, call.number]}

    def recall(self, view: View) -> dict[int, str]:
        """How far each call got in earlier attempts. Raises if they cannot be retraced."""
        if self._reached is None:
            self._reached = self._retrace(view)
        return self._reached

    def _retrace(self, view: View) -> dict[int, str]:
        reached: dict[int, str] = {}
        for entry in view.all_stored():
            # LangGraph applies these whenever they are sent, and a saver cannot stop it.
            if any(write.task == CALLER or write.channel == RESUME for write in entry.writes):
                raise CannotRepeatError("a Command would be applied twice")
            if entry.key == (ROOT, self._attempt.base):
                break
            is_ours = entry.checkpoint.format == FORMAT
            metadata = json.loads(entry.checkpoint.metadata) if is_ours else {}
            if metadata.get("source") == "update":
                raise CannotRepeatError("update_state would be applied twice")
            run_id, number = metadata.get(_KEY) or (None, 0)
            if run_id == self._attempt.run_id and entry.checkpoint.namespace == ROOT:
                reached.setdefault(number, entry.checkpoint.id)
        return reached


def as_reentered(found: CheckpointTuple, config: RunnableConfig) -> CheckpointTuple:
    """LangGraph ignores the input when the checkpoint has the config's run id, even None."""
    metadata: Any = {**found.metadata, "run_id": (config.get("metadata") or {}).get("run_id")}
    return found._replace(metadata=metadata)


current: Calls | None = None
"""Set once, in the process of a hosted function. All of its savers share the numbering."""
