"""Binding a person's answer to the one question that it was given for."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from agentvisor.model.errors import ConflictError, InvalidError
from agentvisor.model.runs import Question


class Unaddressed(NamedTuple):
    """An answer that names no question. It binds to the one that is open when it arrives."""

    value: Any


Answers = Mapping[str, Any] | Unaddressed


class AmbiguousAnswerError(InvalidError):
    def __init__(self, reason: str, interrupt_ids: list[str]) -> None:
        super().__init__(f"{reason}: give one of the interrupt ids {', '.join(interrupt_ids)}")
        self.interrupt_ids = interrupt_ids


def bind(answers: Answers, questions: Sequence[Question], *, require_id: bool) -> dict[str, Any]:
    """The answers by interrupt id, each for an open question whose schema it fits."""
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
    return dict(answers)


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
        errors = dialect(schema, registry=referencing.Registry()).iter_errors(value)
        problem = jsonschema.exceptions.best_match(errors)
    except (jsonschema.SchemaError, referencing.exceptions.Unresolvable):
        return  # a schema that cannot be applied must not make its question unanswerable
    if problem:
        raise InvalidError(
            f"the answer does not fit the response_schema of question {question.id}, which stays "
            f"open: at {problem.json_path}, {problem.message[:500]}"
        )
