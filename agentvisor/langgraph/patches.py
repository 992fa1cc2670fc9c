"""Where AgentVisor changes how LangGraph behaves, for want of a public way to ask.

They apply in an agent process only. Each has a test that fails if LangGraph stops obeying it.
"""

import sys
from collections.abc import Callable, Container, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, wraps
from typing import Any, Protocol

from langgraph import types
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.config import get_config
from langgraph.pregel import _loop, _retry, _runner

from agentvisor.langgraph.private_api import AskingTask
from agentvisor.model.approvals.terms import Rules


def set_default_serde(serde: SerializerProtocol) -> None:
    """For every saver that is given none, even one that the agent's own code makes."""
    BaseCheckpointSaver.serde = serde


def make_importable(kind: object, module: str, name: str) -> None:
    """LangGraph looks a saved class up in its module, and gives a dict in silence if it is not."""
    vars(sys.modules[module]).setdefault(name, kind)


class PartlySpent(int):
    """A recursion limit that is smaller for the root graph alone.

    Each graph adds the limit to its step number as it starts, and the root starts first. A plain
    smaller number would be handed down to the subgraphs, which have spent none of theirs.
    """

    taken = 0

    def __radd__(self, step: int) -> int:
        taken, self.taken = self.taken, 0
        return step + int(self) - taken


Interrupt = Callable[..., Any]
_plain_interrupt = types.interrupt


class Observer(Protocol):
    def ask(
        self, task: AskingTask, value: Any, schema: Any, rules: Rules | None, interrupt: Interrupt
    ) -> Any:
        """Stands around each `interrupt()`. With no `rules`, the agent's table gives them."""

    def running(self, task: types.PregelExecutableTask) -> AbstractContextManager[None]:
        """Stands around each task and its retries, before its writes are saved."""

    def resuming(
        self, nodes: Container[str], channels: Container[str], saved: CheckpointTuple
    ) -> None:
        """A subgraph is about to carry on from a checkpoint."""


_observer: Observer | None = None


def is_observed() -> bool:
    return _observer is not None


def pause(value: Any, schema: Any, rules: Rules | None) -> Any:
    if _observer is None:
        return _plain_interrupt(value, response_schema=schema)
    return _observer.ask(AskingTask.of(get_config()), value, schema, rules, _plain_interrupt)


@contextmanager
def observed_by(observer: Observer) -> Iterator[None]:
    global _observer
    prepare_to_observe()
    _observer = observer
    try:
        yield
    finally:
        _observer = None


@cache
def prepare_to_observe() -> None:
    """Call before the project is imported, since it takes `interrupt` by name."""
    plain_first = _loop.PregelLoop._first

    @wraps(_plain_interrupt)
    def interrupt(value: Any, *, response_schema: Any = None) -> Any:
        return pause(value, response_schema, None)

    def run(task: types.PregelExecutableTask, *args: Any, **kwargs: Any) -> Any:
        with _observer.running(task) if _observer else nullcontext():
            return _retry.run_with_retry(task, *args, **kwargs)

    async def arun(task: types.PregelExecutableTask, *args: Any, **kwargs: Any) -> Any:
        with _observer.running(task) if _observer else nullcontext():
            return await _retry.arun_with_retry(task, *args, **kwargs)

    def first(loop: _loop.PregelLoop, **kwargs: Any) -> Any:
        is_resuming = loop.config["configurable"].get("__pregel_resuming")
        if _observer and loop.is_nested and is_resuming and loop.checkpoint["channel_versions"]:
            saved = CheckpointTuple(
                loop.checkpoint_config,
                loop.checkpoint,
                loop.checkpoint_metadata,
                pending_writes=loop.checkpoint_pending_writes,
            )
            _observer.resuming(loop.nodes, loop.specs, saved)
        return plain_first(loop, **kwargs)

    for name, module in list(sys.modules.items()):
        if name.startswith(("langgraph", "langchain")) and (
            vars(module).get("interrupt") is _plain_interrupt
        ):
            vars(module)["interrupt"] = interrupt
    vars(_runner).update(run_with_retry=run, arun_with_retry=arun)
    _loop.PregelLoop._first = first  # type: ignore[method-assign, assignment]
