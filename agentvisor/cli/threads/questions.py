"""The shapes that questions usually take."""

from typing import Any

from agentvisor.cli.terminal import brief
from agentvisor.model.errors import InvalidError
from agentvisor.model.questions import Action, inbox_actions, middleware_actions


def summarize(question: dict[str, Any], width: int) -> str:
    """All that was asked, the wording first, as far as `width` allows."""
    value = question["value"]
    if actions := _actions(value):
        calls = (f"{action.name}({brief(action.args, width)})" for action in actions)
        return brief("; ".join(calls), width)
    if isinstance(value, dict) and isinstance(value.get("question"), str):
        rest = {name: part for name, part in value.items() if name != "question"}
        return brief(f"{value['question']} {brief(rest, width) if rest else ''}".rstrip(), width)
    return brief(value, width)


def plain_approval(question: dict[str, Any]) -> Any:
    """The answer that means yes."""
    value = question["value"]
    if actions := inbox_actions(value):
        return [{"type": "accept", "args": None} for _ in actions]
    if actions := _actions(value):
        decisions = [{"type": "approve"} for _ in actions]
        return {"decisions": decisions} if "action_requests" in value else decisions[0]
    if isinstance(value, dict) and (options := value.get("options")):
        raise InvalidError(f"give an ANSWER: the question's options are {brief(options, 500)}")
    if (question.get("response_schema") or {}).get("type") == "boolean":
        return True
    return {"approved": True}


def _actions(value: Any) -> list[Action]:
    if isinstance(value, dict) and value.get("type") == "tool_approval":
        return [Action(value.get("name"), value.get("args"))]
    return middleware_actions(value) or inbox_actions(value)
