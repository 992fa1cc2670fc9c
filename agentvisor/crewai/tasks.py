"""Making each task a step, whichever crew runs it."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from crewai import Crew

from agentvisor.crewai import patches
from agentvisor.crewai.feedback import DECISION, feedback_in
from agentvisor.crewai.packing import pack, unpack
from agentvisor.model.display.jsonable import jsonable
from agentvisor.saves.turn import Packing, Turn, digest

_TASK = "task:"
_PACKING = Packing(pack, unpack)
# A task's messages repeat its context, and nothing after the task reads them.
_OUTPUT = Packing(lambda output: pack(output.model_copy(update={"messages": []})), unpack)

_kickoff: ContextVar[str | None] = ContextVar("agentvisor_kickoff", default=None)
"""The inputs of the running crew, unless it is the hosted one, of which there are no copies."""


def install(turn: Turn, hosted: Crew | None = None) -> None:
    patches.wrap_tasks(
        lambda task, context, work: turn.once(_label(task, context), work, _OUTPUT),
        lambda task, context, work: turn.once_async(_label(task, context), work, _OUTPUT),
    )
    patches.wrap_crew_kickoffs(partial(_noting_inputs, hosted))
    patches.wrap_reviews(partial(_review, turn))


def finished(steps: Mapping[str, Any]) -> dict[str, str]:
    """Each finished task's text, by the name of its step."""
    return {
        name.replace(_TASK, ""): output["fields"]["raw"]
        for name, output in steps.items()
        if name.rpartition("/")[2].startswith(_TASK)
    }


@contextmanager
def _noting_inputs(hosted: Crew | None, crew: Crew, inputs: Any) -> Iterator[None]:
    token = _kickoff.set(None if crew is hosted else json.dumps(jsonable(inputs), sort_keys=True))
    try:
        yield
    finally:
        _kickoff.reset(token)


def _review(turn: Turn, task: Any, context: str | None, work: patches.Work) -> Any:
    """With `human_input`, each draft is saved, so that the one approved is the one that goes on."""
    while True:
        draft = turn.once("draft", partial(work, context), _PACKING)
        question = {"task": _name(task), "output": jsonable(draft)}
        if not (feedback := feedback_in(turn.ask("", question, DECISION), "").strip()):
            return draft
        context = f"{context or ''}\n\nYour draft:\n{draft}\n\nFeedback on it:\n{feedback}"


def _label(task: Any, context: str | None) -> str:
    """Not a count of calls: async tasks, and copies of a crew, start in any order."""
    if (inputs := _kickoff.get()) is None:
        return _TASK + _name(task)
    role = task.agent and task.agent.role
    return f"{_TASK}{_name(task)}@{digest(inputs, task.key, role, context)[:12]}"


def _name(task: Any) -> str:
    return str(task.name or task.key[:8]).replace("/", " ")
