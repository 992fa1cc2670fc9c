"""Hearing of each node that any graph in this process finishes, before its writes are saved."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook

Listener = Callable[[str, str], None]
"""Takes the node's name, and an id that is the same only when this very task is repeated."""


def watch_nodes(listener: Listener) -> None:
    # The watcher is the variable's default, so that every thread sees it.
    watcher: ContextVar[_Watcher | None] = ContextVar("watcher", default=_Watcher(listener))  # noqa: B039
    register_configure_hook(watcher, inheritable=True)


class _Watcher(BaseCallbackHandler):
    run_inline = raise_error = True

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._running: dict[UUID, tuple[str, str]] = {}

    def on_chain_start(self, *_: Any, run_id: UUID, **given: Any) -> None:
        metadata = given.get("metadata") or {}
        task = metadata.get("langgraph_node", "__start__"), metadata.get("langgraph_checkpoint_ns")
        # Whatever a task calls inherits its metadata, so the first to start is the task itself.
        if task[0] != "__start__" and task not in list(self._running.values()):
            self._running[run_id] = task[0], str(task[1])

    def on_chain_end(self, *_: Any, run_id: UUID, **__: Any) -> None:
        if task := self._running.pop(run_id, None):
            self._listener(*task)
