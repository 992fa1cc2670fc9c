"""The shapes that questions usually take."""

from typing import Any

from agentvisor.cli.terminal import brief
from agentvisor.model.errors import InvalidError


def summarize(question: dict[str, Any], width: int) -> str:
    """All that was asked, the wording first, as far as `width` allows."""
    value = question["value"]
    if actions := _actions(value):
        calls = (f"{action.get('name')}({brief(action.get('args'), width)})" for action in actions)
        return brief("; ".join(calls), width)
    if isinstance(value, dict) and isinstance(value.get("question"), str):
        rest = {name: part for name, part in value.items() if name != "question"}
        return brief(f"{value['question']} {brief(rest, width) if rest else ''}".rstrip(), width)
    return brief(value, width)


def plain_approval(question: dict[str, Any]) -> Any:
    """The answer that means yes."""
    value = question["value"]
    if actions := _actions(value):
        decisions = [{"type": "approve"} for _ in actions]
        return {"decisions": decisions} if "action_requests" in value else decisions[0]
    if isinstance(value, dict) and (options := value.get("options")):
        raise InvalidError(f"give an ANSWER: the question's options are {brief(options, 500)}")
    if (question.get("response_schema") or {}).get("type") == "boolean":
        return True
    return {"approved": True}


def _actions(value: Any) -> list[dict[str, Any]]:
    """The tool calls that LangChain's human-in-the-loop middleware asks about."""
    if isinstance(value, dict) and value.get("type") == "tool_approval":
        return [value]
    actions = value.get("action_requests") if isinstance(value, dict) else None
    is_shaped = isinstance(actions, list) and all(isinstance(each, dict) for each in actions)
    return actions if actions and is_shaped else []
