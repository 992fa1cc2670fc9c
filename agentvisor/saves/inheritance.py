"""Context variables that follow work onto other threads.

Python's threads start with an empty context. A thread that works for a step would otherwise name
its steps, questions and idempotency keys after the wrong step.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_variables: list[ContextVar[Any]] = []


def inherited(name: str, default: T) -> ContextVar[T]:
    """A variable that follows work onto other threads. The agent's own are left as they are."""
    variable = ContextVar(name, default=default)
    _variables.append(variable)
    return variable


def as_caller(work: Callable[P, T]) -> Callable[P, T]:
    values = {variable: variable.get() for variable in _variables}

    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        for variable, value in values.items():
            variable.set(value)
        return work(*args, **kwargs)

    return run
