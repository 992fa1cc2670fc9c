"""Hearing of each node that any graph in this process runs, before its writes are saved."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook
from langgraph.errors import GraphBubbleUp

from agentvisor import tracing

if TYPE_CHECKING:
    from opentelemetry.trace import Span

Listener = Callable[[str, str], None]
"""Takes the node's name, and an id that is the same only when this very task is repeated."""


def watch_nodes(listener: Listener) -> None:
    _install(_Teller(listener))


def trace_nodes() -> None:
    """Each node becomes a span, under the current one or that of the node which runs its graph."""
    _install(_Tracer())


class _Watcher(BaseCallbackHandler):
    run_inline = raise_error = True

    def __init__(self) -> None:
        self._running: dict[UUID, tuple[str, str]] = {}

    def began(self, node: str, task: str) -> None:
        pass

    def ended(self, node: str, task: str, error: BaseException | None) -> None:
        pass

    def on_chain_start(self, *_: Any, run_id: UUID, **given: Any) -> None:
        metadata = given.get("metadata") or {}
        node = metadata.get("langgraph_node", "__start__")
        task = node, str(metadata.get("langgraph_checkpoint_ns"))
        # Whatever a task calls inherits its metadata, so the first to start is the task itself.
        if node != "__start__" and task not in list(self._running.values()):
            self._running[run_id] = task
            self.began(*task)

    def on_chain_end(self, *_: Any, run_id: UUID, **__: Any) -> None:
        if task := self._running.pop(run_id, None):
            self.ended(*task, None)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if task := self._running.pop(run_id, None):
            self.ended(*task, error)


class _Teller(_Watcher):
    def __init__(self, listener: Listener) -> None:
        super().__init__()
        self._listener = listener

    def ended(self, node: str, task: str, error: BaseException | None) -> None:
        if error is None:
            self._listener(node, task)


class _Tracer(_Watcher):
    def __init__(self) -> None:
        super().__init__()
        self._root = tracing.carrier(tracing.current())
        self._spans: dict[str, Span] = {}

    def began(self, node: str, task: str) -> None:
        callers = (span for name, span in list(self._spans.items()) if task.startswith(f"{name}|"))
        parent = tracing.carrier([None, *callers][-1]) or self._root
        if span := tracing.start(f"step {node}", {"agentvisor.step": task}, parent=parent):
            self._spans[task] = span
            tracing.enter(span)  # the node runs in a copy of this context

    def ended(self, node: str, task: str, error: BaseException | None) -> None:
        if span := self._spans.pop(task, None):
            tracing.end(span, None if isinstance(error, GraphBubbleUp) else error)


def _install(watcher: _Watcher) -> None:
    # The watcher is the variable's default, so that every thread sees it.
    variable: ContextVar[_Watcher | None] = ContextVar("watcher", default=watcher)
    register_configure_hook(variable, inheritable=True)
