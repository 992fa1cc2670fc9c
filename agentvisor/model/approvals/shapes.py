"""The well-known shapes of a question, and what an answer to each must look like."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeGuard

_INBOX_FLAGS = {
    "accept": "allow_accept",
    "edit": "allow_edit",
    "response": "allow_respond",
    "ignore": "allow_ignore",
}


class Action(NamedTuple):
    """A tool call that a person is asked to review."""

    name: Any
    args: Any
    allowed: Sequence[str] | None = None
    """The kinds of decision that it takes, if the question says."""
    description: Any = None


def middleware_actions(value: Any) -> list[Action]:
    """What LangChain's human-in-the-loop middleware asks about, when it asks in one batch."""
    if not isinstance(value, dict) or not _are_objects(requests := value.get("action_requests")):
        return []
    configs = value["review_configs"] if _are_objects(value.get("review_configs")) else []

    def allowed(name: Any) -> list[str] | None:
        named = (c.get("allowed_decisions") for c in configs if c.get("action_name") == name)
        return next((kinds for kinds in named if isinstance(kinds, list)), None)

    return [
        Action(r.get("name"), r.get("args"), allowed(r.get("name")), r.get("description"))
        for r in requests
    ]


def inbox_actions(value: Any) -> list[Action]:
    """Agent Inbox's `[{action_request, config}]`. A node may also ask with one, and no list."""
    actions = []
    for each in value if isinstance(value, list) else [value]:
        match each:
            case {"action_request": dict(request), "config": dict(config)}:
                allowed = [kind for kind, flag in _INBOX_FLAGS.items() if config.get(flag)]
                name, args = request.get("action"), request.get("args")
                actions.append(Action(name, args, allowed or None, each.get("description")))
            case _:
                return []
    return actions


def problem_with(value: Any, answer: Any) -> str | None:
    """Why the question cannot take this answer. None if it can, or has no well-known shape."""
    if (actions := middleware_actions(value)) and _are_objects(value.get("review_configs")):
        decisions = answer.get("decisions") if isinstance(answer, dict) else None
        return _problem(actions, decisions, '{"decisions": [{"type": ...}]}', _lack_in_decision)
    if (actions := inbox_actions(value)) and isinstance(value, list):
        return _problem(actions, answer, '[{"type": ..., "args": ...}]', _lack_in_response)
    return None


def _problem(
    actions: list[Action], given: Any, form: str, lack_in: Callable[[dict[str, Any]], str | None]
) -> str | None:
    if not _are_objects(given):
        return f"it must have the form {form}"
    if len(given) != len(actions):
        return f"it needs one decision for each action: {len(actions)}, not {len(given)}"
    for action, decision in zip(actions, given, strict=True):
        kind = decision.get("type")
        if action.allowed is not None and kind not in action.allowed:
            return f"the type for {action.name} must be one of {action.allowed}, not {kind!r:.100}"
        if lacking := lack_in(decision):
            return f"the decision to {kind} {action.name} needs {lacking}"
    return None


def _lack_in_decision(decision: dict[str, Any]) -> str | None:
    match decision:
        case {"type": "edit", "edited_action": {"name": str(), "args": dict()}}:
            return None
        case {"type": "edit"}:
            return '"edited_action": {"name": ..., "args": {...}}'
        case {"type": "respond"} if "message" not in decision:
            return '"message"'
    return None


def _lack_in_response(response: dict[str, Any]) -> str | None:
    takes_args = response.get("type") in ("edit", "response")
    return '"args"' if takes_args and response.get("args") is None else None


def _are_objects(given: Any) -> TypeGuard[list[dict[str, Any]]]:
    return isinstance(given, list) and bool(given) and all(isinstance(e, dict) for e in given)
