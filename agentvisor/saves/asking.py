"""Pausing from a user's own code, whose calls may come from several tasks or threads."""

from collections import Counter
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from pydantic import TypeAdapter

from agentvisor.model.approvals.terms import Rules
from agentvisor.model.errors import InvalidError
from agentvisor.saves.inheritance import inherited
from agentvisor.saves.ledger import writing
from agentvisor.saves.turn import Turn, question_name, step

_uses: Counter[tuple[str, str]] = Counter()
_uses_seen: ContextVar[Mapping[tuple[str, str], int]] = inherited("agentvisor_uses", {})
"""The uses of a name that the caller's task made, or was begun after."""


def pause(turn: Turn, name: str, value: Any, schema: Any, rules: Rules) -> Any:
    """`schema` is a JSON Schema, or a type for the answer to be read as."""
    what = "this question" if rules.kind == "question" else "this wait"
    check_is_in_order(question_name(name, value), what)
    if isinstance(schema, dict | None):
        return turn.ask(name, value, schema, rules)
    adapter = TypeAdapter(schema)
    return adapter.validate_python(turn.ask(name, value, adapter.json_schema(), rules))


def check_is_in_order(name: str, what: str) -> None:
    """A name that comes up again is numbered, which is sound only if the order cannot change."""
    key, seen = (step.get(), name), _uses_seen.get()
    with writing:
        if seen.get(key, 0) != _uses[key]:
            raise InvalidError(
                f"{what} has also come from another task or thread, so a restart could swap their "
                "results: give each its own name"
            )
        _uses[key] += 1
        _uses_seen.set({**seen, key: _uses[key]})
