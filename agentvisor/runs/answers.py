"""Binding a person's answer to the one question that it was given for."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, timedelta
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple
from uuid import UUID

from pydantic import AnyUrl, TypeAdapter, ValidationError

from agentvisor.model.errors import ConflictError, InvalidError
from agentvisor.model.questions import problem_with
from agentvisor.model.runs import Question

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


class Unaddressed(NamedTuple):
    """An answer that names no question. It binds to the one that is open when it arrives."""

    value: Any


Answers = Mapping[str, Any] | Unaddressed


class AmbiguousAnswerError(InvalidError):
    def __init__(self, reason: str, interrupt_ids: list[str]) -> None:
        super().__init__(f"{reason}: give one of the interrupt ids {', '.join(interrupt_ids)}")
        self.interrupt_ids = interrupt_ids


def bind(answers: Answers, questions: Sequence[Question], *, require_id: bool) -> dict[str, Any]:
    """The answers by interrupt id, each for an open question whose schema and shape it fits."""
    by_id = {question.id: question for question in questions}
    if not by_id:
        raise ConflictError("the thread has no open question")
    if isinstance(answers, Unaddressed):
        if len(by_id) > 1:
            raise AmbiguousAnswerError(f"{len(by_id)} questions are open", list(by_id))
        if require_id:
            raise AmbiguousAnswerError("approvals.require_interrupt_id is set", list(by_id))
        answers = dict.fromkeys(by_id, answers.value)
    for interrupt_id, value in answers.items():
        if interrupt_id not in by_id:
            raise ConflictError(
                f"question {interrupt_id} is not open: it is unknown, or has been answered"
            )
        _check_schema(by_id[interrupt_id], value)
        if problem := problem_with(by_id[interrupt_id].value, value):
            raise InvalidError(
                f"the answer does not fit question {interrupt_id}, which stays open: {problem}"
            )
    return dict(answers)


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


def _check_schema(question: Question, value: Any) -> None:
    if not question.response_schema:
        return
    import jsonschema  # slow to import, and most questions have no schema
    import referencing
    import referencing.exceptions

    schema = question.response_schema
    dialect = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    try:
        dialect.check_schema(schema)
        # An empty registry, so that a `$ref` is never fetched.
        validator = dialect(schema, registry=referencing.Registry(), format_checker=_formats())
        problem = jsonschema.exceptions.best_match(validator.iter_errors(value))
    except (jsonschema.SchemaError, referencing.exceptions.Unresolvable):
        return  # a schema that cannot be applied must not make its question unanswerable
    if problem:
        raise InvalidError(
            f"the answer does not fit the response_schema of question {question.id}, which stays "
            f"open: at {problem.json_path}, {problem.message[:500]}"
        )
