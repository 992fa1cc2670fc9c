"""A search's filter, compiled to a test of an item's value."""

import json
import operator
from collections.abc import Callable, Mapping
from typing import Any

from agentvisor.model.errors import InvalidError
from agentvisor.store.items import to_json

Test = Callable[[Any], bool]

_EQUALITIES = {"$eq": operator.eq, "$ne": operator.ne}
_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


class FilterError(InvalidError):
    pass


def compile_filter(wanted: Mapping[str, Any]) -> Test:
    """All of it is checked here, so a bad filter is refused even where no item would meet it."""
    if not isinstance(wanted, Mapping):
        raise FilterError(f"a filter must be an object, not {type(wanted).__name__}")
    if misplaced := [key for key in wanted if key in ("$and", "$or", "$not")]:
        raise FilterError(f"a filter has no {misplaced[0]}: its keys are fields, and all must hold")
    return _fields(json.loads(to_json(dict(wanted), "a filter")))


def _fields(wanted: dict[str, Any]) -> Test:
    tests = {key: _test(inner) for key, inner in wanted.items()}
    return lambda value: (
        isinstance(value, dict) and all(test(value.get(key)) for key, test in tests.items())
    )


def _test(wanted: Any) -> Test:
    if isinstance(wanted, list):
        tests = list(map(_test, wanted))
        return lambda value: (
            isinstance(value, list)
            and len(value) == len(tests)
            and all(map(operator.call, tests, value))
        )
    if not isinstance(wanted, dict):
        return _comparison("$eq", wanted)
    if not any(key.startswith("$") for key in wanted):
        return _fields(wanted)
    comparisons = [_comparison(*pair) for pair in wanted.items()]
    return lambda value: all(test(value) for test in comparisons)


def _comparison(name: str, operand: Any) -> Test:
    if name in _EQUALITIES:
        return lambda value: bool(_EQUALITIES[name](value, operand))
    if name not in _ORDERINGS:
        known = ", ".join([*_EQUALITIES, *_ORDERINGS])
        raise FilterError(f"a filter has no operator {name!r}: use one of {known}")
    compare = _ORDERINGS[name]
    if (bound := _number(operand)) is not None:
        return lambda value: (number := _number(value)) is not None and compare(number, bound)
    if isinstance(operand, str):  # such as an ISO date
        return lambda value: isinstance(value, str) and compare(value, operand)
    raise FilterError(f"a filter's {name} needs a number or text, not {json.dumps(operand)[:80]}")


def _number(value: Any) -> float | None:
    if isinstance(value, int | float):
        return value
    try:
        return float(value)
    except (TypeError, ValueError):
        return None
