"""Questions, sleeps and waits, as a terminal shows them."""

from typing import TYPE_CHECKING, Any

from agentvisor.cli.terminal import brief, in_utc
from agentvisor.model.errors import InvalidError

if TYPE_CHECKING:
    from agentvisor.model.approvals.forms import Verdict


def summarize(question: dict[str, Any], width: int) -> str:
    """All that was asked, the wording first, as far as `width` allows."""
    from agentvisor.model.approvals.forms import form_of

    value = question["value"]
    if calls := form_of(value, None).calls:
        return brief("; ".join(f"{call.name}({brief(call.args, width)})" for call in calls), width)
    if isinstance(value, dict) and isinstance(value.get("question"), str):
        rest = {name: part for name, part in value.items() if name != "question"}
        return brief(f"{value['question']} {brief(rest, width) if rest else ''}".rstrip(), width)
    return brief(value, width)


def wait_in(question: dict[str, Any]) -> str | None:
    """What the agent waits for, if that is not a person."""
    until = f" until {in_utc(question['until'])} UTC" if question.get("until") else ""
    match question["value"]:
        case {"__wait__": "event", "event": event}:
            return f"Waits for the event {event}{until}"
        case {"__wait__": "sleep"}:
            return f"Sleeps{until}"
    return None


def plain_answer(question: dict[str, Any], verdict: "Verdict") -> Any:
    """The answer that means yes, or no."""
    from agentvisor.model.approvals.forms import form_of

    form = form_of(question["value"], question.get("response_schema"))
    if choice := form.plain(verdict):
        return choice.answer
    if options := [choice.answer for choice in form.choices if choice.slot is None]:
        raise InvalidError(f"give an ANSWER: the question's options are {brief(options, 500)}")
    raise InvalidError(f"give an ANSWER: it must fit {brief(question.get('response_schema'), 500)}")
