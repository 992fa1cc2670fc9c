"""ADK's long-running calls, tool confirmations among them, as a turn's questions."""

from collections.abc import Sequence
from typing import Any

from google.genai import types

from agentvisor.saves.turn import Turn

_CONFIRMATION = "adk_request_confirmation"
_DECISION = {
    "type": ["boolean", "object"],
    "properties": {"approved": {"type": "boolean"}, "payload": {}},
    "required": ["approved"],
}


def note(turn: Turn, events: Sequence[Any]) -> None:
    for call in _waiting(events):
        if call.name == _CONFIRMATION:
            original, asked = call.args["originalFunctionCall"], call.args["toolConfirmation"]
            question = {"tool": original["name"], "args": original.get("args", {}), **asked}
            question.pop("confirmed", None)
            turn.note_question(call.id, question, _DECISION)
        else:
            turn.note_question(call.id, {"tool": call.name, "args": call.args})


def is_paused(events: Sequence[Any]) -> bool:
    """Resumed with nothing to hear, ADK would take the agent that asked for finished."""
    heard = max((index for index, e in enumerate(events) if e.author == "user"), default=0)
    return bool(_waiting(events[heard:]))


def responses(turn: Turn, events: Sequence[Any]) -> Any:
    """A message with the answers that the session does not hold yet, or None."""
    answers = turn.record.answers
    parts = [
        {"function_response": {"id": c.id, "name": c.name, "response": _response(c, answers[c.id])}}
        for c in _waiting(events)
        if c.id in answers
    ]
    return types.Content.model_validate({"role": "user", "parts": parts}) if parts else None


def _waiting(events: Sequence[Any]) -> list[Any]:
    answered = {r.id for e in events if e.author == "user" for r in e.get_function_responses()}
    return [
        call
        for event in events
        for call in event.get_function_calls()
        if call.id in (event.long_running_tool_ids or ()) and call.id not in answered
    ]


def _response(call: Any, answer: Any) -> dict[str, Any]:
    if call.name != _CONFIRMATION:
        return answer if isinstance(answer, dict) else {"result": answer}
    decision = answer if isinstance(answer, dict) else {"approved": answer}
    return {"confirmed": decision["approved"], "payload": decision.get("payload")}
