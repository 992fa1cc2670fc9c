"""A flow's `@human_feedback` and `ask()` as a turn's questions."""

from collections.abc import Sequence
from typing import Any

from crewai.flow.flow_config import flow_config

from agentvisor.crewai import patches
from agentvisor.model.display.jsonable import jsonable
from agentvisor.saves.turn import Packing, Turn, digest

DECISION = {
    "type": ["string", "boolean", "object"],
    "properties": {"approved": {"type": "boolean"}, "feedback": {"type": "string"}},
    "required": ["approved"],
}


def feedback_in(answer: Any, approval: str) -> str:
    """CrewAI takes only text. `approval` is the text that stands for yes."""
    if isinstance(answer, str):
        return answer
    decision = answer if isinstance(answer, dict) else {"approved": answer}
    return approval if decision["approved"] else decision.get("feedback") or "rejected"


def install(turn: Turn, flow: Any) -> None:
    flow_config.hitl_provider = flow_config.input_provider = _Person(turn)

    def choose_once(feedback: str, outcomes: Sequence[str], choose: patches.Work) -> Any:
        """A model picks the route, so its choice is a step: a restart must take the same one."""
        if feedback in outcomes:
            return feedback
        label = f"outcome@{digest(feedback, list(outcomes))}"  # branches get here in any order
        return turn.once(label, choose, Packing())

    patches.wrap_route_choice(flow, choose_once)


class _Person:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn

    def request_feedback(self, context: Any, flow: Any) -> str:
        question = {
            "message": context.message,
            "output": jsonable(context.method_output),
            "outcomes": context.emit,
        }
        return feedback_in(self._turn.ask(context.method_name, question, DECISION), "approved")

    def request_input(self, message: str, flow: Any, metadata: Any = None) -> str:
        return str(self._turn.ask("", {"message": message}, {"type": "string"}))
