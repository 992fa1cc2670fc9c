"""Whether an answer fits its question's schema and shape."""

from datetime import date, datetime, time, timedelta
from functools import cache, partial
from typing import TYPE_CHECKING, Any
from uuid import UUID

from pydantic import AnyUrl, TypeAdapter, ValidationError

from agentvisor.model.approvals.shapes import problem_with
from agentvisor.model.approvals.terms import is_ours
from agentvisor.model.errors import InvalidError

if TYPE_CHECKING:
    from jsonschema import FormatChecker

_FORMATS: dict[str, type] = {
    "date": date,
    "date-time": datetime,
    "time": time,
    "duration": timedelta,
    "uuid": UUID,
    "uri": AnyUrl,
}


class MisfitError(InvalidError):
    def __init__(self, message: str, reason: str, path: list[str | int] | None = None) -> None:
        super().__init__(message)
        self.reason = reason
        self.path = path or []
        """Of the part of the answer that is at fault."""


def check_fit(value: Any, schema: Any, answer: Any, *, what: str, question: str) -> None:
    """`what` and `question` name the two in the error."""
    if problem := _schema_problem(schema, answer):
        reason, path = problem.message[:500], list(problem.absolute_path)
        found = f"at {problem.json_path}, {reason}"
        raise MisfitError(
            f"{what} does not fit the response_schema of {question}: {found}", reason, path
        )
    if (
        reason := "its key __agentvisor__ is reserved"
        if is_ours(answer)
        else problem_with(value, answer)
    ):
        raise MisfitError(f"{what} does not fit {question}: {reason}", reason)


def fits(schema: Any, answer: Any) -> bool:
    return _schema_problem(schema, answer) is None


@cache
def _formats() -> "FormatChecker":
    """Read as pydantic reads them, so that nothing is refused which a node's own model takes."""
    from jsonschema import FormatChecker

    checker = FormatChecker(["email", "ipv4", "ipv6", "regex"])
    for name, kind in _FORMATS.items():
        checker.checks(name, ValidationError)(partial(_reads_as, TypeAdapter(kind)))
    return checker


def _reads_as(adapter: TypeAdapter[Any], value: object) -> bool:
    return not isinstance(value, str) or adapter.validate_python(value) is not None


def _schema_problem(schema: Any, answer: Any) -> Any:
    if not schema:
        return None
    import jsonschema  # slow to import, and most questions have no schema
    import referencing
    import referencing.exceptions

    dialect = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    try:
        dialect.check_schema(schema)
        # An empty registry, so that a `$ref` is never fetched.
        validator = dialect(schema, registry=referencing.Registry(), format_checker=_formats())
        return jsonschema.exceptions.best_match(validator.iter_errors(answer))
    except (jsonschema.SchemaError, referencing.exceptions.Unresolvable):
        return None  # a schema that cannot be applied must not make its question unanswerable
