"""Named JSON values of a thread, beside whatever its agent saves."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from agentvisor.hosting import host as hosts
from agentvisor.model.errors import InvalidError
from agentvisor.saves.entries import THREAD_STATE, Edits, Saved, check_name, encode
from agentvisor.saves.ledger import Ledger

T = TypeVar("T")


class ThreadState:
    """Each change is durable when its call returns, and is stored as a delta.

    While a run is active, only that run may change them: anyone else gets a `ConflictError`.

    Args:
        thread_id: Defaults to the hosted run's thread, or else to `AGENTVISOR_THREAD_ID`.
    """

    def __init__(self, thread_id: str | None = None) -> None:
        self._thread_id = thread_id

    def get(self, name: str, default: Any = None) -> Any:
        check_value_name(name)
        found = self._ledger.read(lambda saved: saved.read([name]))
        return (found or {}).get(name, default)

    def read(self, reader: Callable[[Callable[[str], Any]], T]) -> T:
        """Read several values as of one moment. `reader` is given a function that reads one."""
        found = self._ledger.read(lambda saved: [reader(saved.get)])
        return found[0] if found else reader(lambda _: None)

    def set(self, name: str, value: Any) -> None:
        edits = {check_value_name(name): encode(name, value)}
        self._write(lambda _: edits)

    def delete(self, *names: str) -> None:
        """A name that has no value is passed over."""
        if held := {*map(check_value_name, names)}.intersection(self.list()):
            self._write(lambda _: dict.fromkeys(held))

    def update(self, change: Callable[[Callable[[str], Any]], Mapping[str, Any]]) -> None:
        """Set several values at once, from what they are now.

        `change` is like the `reader` of `read`, and returns the values to set. It is called again
        if another writer gets in first.
        """
        self._write(
            lambda head: {check_value_name(n): encode(n, v) for n, v in change(head.get).items()}
        )

    def list(self, prefix: str = "") -> list[str]:
        """The names, in order."""
        names = self._ledger.read(lambda saved: sorted(saved.held)) or []
        return [name for name in names if name.startswith(prefix)]

    @property
    def _ledger(self) -> Ledger:
        """Found on each use, so that a module can make its `ThreadState` as it is imported."""
        return Ledger(THREAD_STATE, self._thread_id)

    def _write(self, edits: Callable[[Saved], Edits]) -> None:
        attempt = hosts.current.attempt if hosts.current else None
        run = attempt.run_id if attempt else None
        self._ledger.write(lambda head, max_bytes: head.next(edits(head), max_bytes, run=run))


def check_value_name(name: str) -> str:
    if "/" in check_name(name) or name in (".", ".."):
        raise InvalidError("a value's name cannot hold a / or be . or ..: no URL could name it")
    return name
