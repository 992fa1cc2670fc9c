"""Saves, steps and questions for an agent in plain Python.

In a hosted run they belong to that run's thread. In your own process `save` and `load` use the
thread that `AGENTVISOR_THREAD_ID` names, and need the bucket and Temporal but no worker.
"""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, ParamSpec, TypeVar, cast

from agentvisor.hosting.terms import question_rules
from agentvisor.model.errors import ConflictError, InvalidError, NotFoundError
from agentvisor.saves import turn as turns
from agentvisor.saves.asking import check_is_in_order, pause
from agentvisor.saves.entries import Saved, check_name, encode
from agentvisor.saves.ledger import Ledger, writing
from agentvisor.saves.turn import Packing, Turn
from agentvisor.storage.format.records import ROOT
from agentvisor.storage.log.changes import SaveCheckpoint

__all__ = ["ask", "load", "once", "save"]

P = ParamSpec("P")
T = TypeVar("T")

_heads_seen: dict[str, str | None] = {}
"""By thread: the head that this process last loaded or saved."""


def save(key: str, state: Any) -> str:
    """Store a JSON value under `key`, and return the id of the checkpoint that holds it.

    A hosted function may be handed off here, unless a step is running: it then starts again in a
    new invocation.

    Raises:
        ValueError: `state` is not JSON, or the thread is a graph's.
        ConflictError: Another writer has saved since this process last loaded or saved.
    """
    check_name(key)
    if turn := turns.current:
        checkpoint_id = turn.save({key: state}, latest_key=key)
        if turn.stops_at_saves and turn.running.is_idle:
            turn.boundary()
        return checkpoint_id
    ledger, edits = Ledger(ROOT), {key: encode(key, state)}

    def draft(head: Saved, max_bytes: int) -> SaveCheckpoint:
        if _heads_seen.get(ledger.thread_id, head.id) != head.id:
            raise ConflictError("another writer has saved to this thread: load it again")
        return head.next(edits, max_bytes, latest_key=key)

    with writing:
        checkpoint_id = _heads_seen[ledger.thread_id] = ledger.write(draft)
    return checkpoint_id


def load(checkpoint_id: str = "", *, key: str | None = None) -> Any:
    """The value that was saved with this id. With no id, the thread's latest, or None.

    With `key`, the latest value under that key as of that checkpoint, or None.

    Raises:
        LookupError: There is no such checkpoint.
        ValueError: It was written by the LangGraph checkpointer.
    """
    if key is not None:
        check_name(key)
    if not isinstance(checkpoint_id, str):
        raise InvalidError(f"a checkpoint id is text, not {type(checkpoint_id).__name__}")

    def read(saved: Saved) -> tuple[str | None, Any]:
        return saved.id, saved.get(key or saved.latest_key)

    if turns.current and not checkpoint_id:
        return turns.current.read(read)[1]
    ledger = Ledger(ROOT)
    with writing:
        found, value = ledger.read(read, checkpoint_id or None) or (None, None)
        if not checkpoint_id:
            _heads_seen[ledger.thread_id] = found
    if checkpoint_id and found is None:
        raise NotFoundError(
            f"there is no checkpoint {checkpoint_id!r}: thread {ledger.thread_id!r} does not exist"
        )
    return value


def once(name: str, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Call `function` and save its JSON result. A restart of this turn gets that result instead.

    Await it if `function` is async. Inside, `idempotency_key()` is this step's own.
    """
    turn, work = _hosted("once"), partial(function, *args, **kwargs)
    check_is_in_order(check_name(name), f"the step {name!r}")
    if inspect.iscoroutinefunction(function):
        return cast(T, turn.once_async(name, cast(Any, work), Packing()))
    return cast(T, turn.once(name, work, Packing()))


def ask(question: Any, *, name: str = "", schema: Any = None, **options: Any) -> Any:
    """Pause for a person. Their answer starts the function again, and this then returns it.

    An answer belongs to the question's text and `name`, so a question that comes out differently
    the second time is asked afresh. `schema` and the options are those of `agentvisor.ask`.
    """
    turn = _hosted("ask")
    return pause(turn, name, question, schema, question_rules(turn.host, options))


def _hosted(function: str) -> Turn:
    if turns.current is None:
        raise InvalidError(f"checkpoint.{function}() is for a hosted agent that is not a graph")
    return turns.current
