"""How a question is put to a person: once, for the console, the command line and a link's page."""

import json
import re
from typing import Any, Literal, NamedTuple, TypeGuard

from agentvisor.model.approvals.fit import fits
from agentvisor.model.approvals.schemas import blank, listed, resolved
from agentvisor.model.approvals.shapes import Action, inbox_actions, middleware_actions

Verdict = Literal["approved", "rejected", "answered"]
Path = list[str | int]

_HEADLINES = ("question", "prompt", "message", "title", "description", "reason", "hint")
_LONGEST_SUMMARY = 200
_YES, _NO = ("approve", "accept", "edit"), ("reject", "ignore")
_TEXT = {"type": "string"}
# The middleware's own description only repeats a call's name and arguments.
_STOCK_DESCRIPTION = re.compile(r"^Tool execution requires approval|\n\nTool: .*\nArgs: .*$", re.S)


class Choice(NamedTuple):
    """An answer, or the part of one that decides a tool call."""

    label: str
    answer: Any
    verdict: Verdict
    description: str | None = None
    slot: Path | None = None
    """Where in `answer` the person fills something in."""
    schema: Any = None
    """What they may fill in."""


class Call(NamedTuple):
    name: Any
    args: Any
    description: str | None
    path: Path
    """Where its decision goes in the answer."""
    choices: list[Choice]


class Form(NamedTuple):
    headline: str | None
    details: Any
    """What the question holds besides."""
    choices: list[Choice]
    calls: list[Call]

    def plain(self, verdict: Verdict) -> Choice | None:
        return next((choice for choice in self.choices if choice.verdict == verdict), None)

    def shown(self) -> dict[str, Any]:
        def with_choices(whole: Form | Call) -> dict[str, Any]:
            return whole._asdict() | {"choices": [choice._asdict() for choice in whole.choices]}

        return with_choices(self) | {"calls": [with_choices(call) for call in self.calls]}


def form_of(value: Any, schema: dict[str, Any] | None) -> Form:
    if calls := _calls(value, schema):
        ask = "Run this tool?" if len(calls) == 1 else f"Run these {len(calls)} tools?"
        return Form(ask, None, _for_all(calls), calls)
    headline, details = (value, None) if isinstance(value, str) else (None, value)
    typed = resolved(schema, schema)
    options = list(map(_option, listed(value.get("options")))) if isinstance(value, dict) else []
    # A schema is enforced, so options that it would refuse are only shown.
    has_options = options and all(fits(schema, option.answer) for option in options)
    if isinstance(value, dict):
        key = next((key for key in _HEADLINES if _is_text(value.get(key))), None)
        shown = (key, "options" if has_options else None)
        headline, details = (
            value.get(key),
            {k: v for k, v in value.items() if k not in shown} or None,
        )
    choices = options if has_options else _by_schema(typed, schema)
    return Form(headline, details, choices, [])


def summary_of(value: Any) -> str:
    """The question in one short line."""
    form = form_of(value, None)
    tools = ", ".join(str(call.name) for call in form.calls)
    text = f"Run {tools}?" if tools else form.headline or json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_SUMMARY else f"{text[:_LONGEST_SUMMARY]}…"


def verdict_of(value: Any, answer: Any) -> Verdict:
    """A rejection needs no quorum, so an answer is one only as its own question would read it."""
    if middleware_actions(value):
        decisions = answer.get("decisions") if isinstance(answer, dict) else None
    elif inbox_actions(value) or _is_one_call(value):
        decisions = answer if isinstance(answer, list) else [answer]
    else:
        said = answer.get("approved") if isinstance(answer, dict) else answer
        return "approved" if said is True else "rejected" if said is False else "answered"
    given = decisions if isinstance(decisions, list) and decisions else [None]
    kinds = [each.get("type") if isinstance(each, dict) else None for each in given]
    if all(kind in _NO for kind in kinds):
        return "rejected"
    return "approved" if all(kind in _YES for kind in kinds) else "answered"


def _by_schema(typed: dict[str, Any], schema: dict[str, Any] | None) -> list[Choice]:
    if isinstance(typed.get("enum"), list):
        return [_option({"value": each}) for each in typed["enum"]]
    if typed.get("type") == "boolean":
        about = _wording(typed)
        return [Choice("Approve", True, "approved", about), Choice("Reject", False, "rejected")]
    properties = typed.get("properties")
    flag = properties.get("approved") if isinstance(properties, dict) else None
    yes = Choice("Approve", {"approved": True}, "approved", _wording(resolved(flag, schema)))
    no = Choice("Reject", {"approved": False}, "rejected")
    if not typed.keys() - {"not"}:  # which is all that Strands asks: anything but null
        return [yes, no]
    if isinstance(properties, dict) and resolved(flag, schema).get("type") == "boolean":
        rest = {name: field for name, field in properties.items() if name != "approved"}
        fields = (schema or {}) | typed | {"type": "object", "properties": rest}
        fields.pop("$ref", None)
        if not rest:
            return [yes, no]
        # The agent's model wants these of a rejection too, and nobody should have to invent them.
        required = [name for name in listed(typed.get("required")) if name in list(rest)]
        blanks = {name: blank(rest[name], schema) for name in required}
        return [
            yes._replace(slot=[], schema=fields),
            no._replace(answer=no.answer | blanks, slot=[], schema=fields | {"required": []}),
        ]
    return [Choice("Send answer", None, "answered", slot=[], schema=schema)]


def _wording(flag: dict[str, Any]) -> str | None:
    """What a schema says that yes means, beyond the title that pydantic makes of its name."""
    texts = [flag.get("title"), flag.get("description")]
    return " ".join(text for text in texts if _is_text(text) and text != "Approved") or None


def _option(option: Any) -> Choice:
    fields = option if isinstance(option, dict) else {}
    answer = fields.get("value", option)
    label, description = fields.get("label", answer), fields.get("description")
    return Choice(
        label if isinstance(label, str) else json.dumps(label, ensure_ascii=False),
        answer,
        verdict_of(None, answer),
        description if isinstance(description, str) else None,
    )


def _calls(value: Any, schema: dict[str, Any] | None) -> list[Call]:
    if actions := middleware_actions(value):
        return [_call(each, ["decisions", at], _decisions(each)) for at, each in enumerate(actions)]
    if actions := inbox_actions(value):
        return [_call(each, [at], _responses(each)) for at, each in enumerate(actions)]
    if not _is_one_call(value):
        return []
    whole = resolved(schema, schema)
    branches = whole.get("oneOf") or whole.get("anyOf") or [whole]
    fields = (resolved(each, schema).get("properties") for each in listed(branches))
    kinds = [resolved(f.get("type"), schema).get("const") for f in fields if isinstance(f, dict)]
    allowed = [kind for kind in kinds if isinstance(kind, str)] or None
    action = Action(value.get("name"), value.get("args"), allowed, value.get("description"))
    return [_call(action, [], _decisions(action))]


def _call(action: Action, path: Path, choices: list[Choice]) -> Call:
    allowed = action.allowed or (*_YES[:2], *_NO)
    about = action.description if isinstance(action.description, str) else ""
    return Call(
        action.name,
        action.args,
        _STOCK_DESCRIPTION.sub("", about).strip() or None,
        path,
        [choice for choice in choices if choice.answer["type"] in allowed],
    )


def _decisions(action: Action) -> list[Choice]:
    edit = {"type": "edit", "edited_action": {"name": action.name, "args": action.args}}
    reason = _TEXT | {"title": "Reason, for the model"}
    reply = _TEXT | {"title": "Reply, in place of the tool's result", "minLength": 1}
    return [
        Choice("As proposed", {"type": "approve"}, "approved"),
        Choice("Edit", edit, "approved", slot=["edited_action", "args"]),
        Choice("Reject", {"type": "reject"}, "rejected", slot=["message"], schema=reason),
        Choice("Reply", {"type": "respond"}, "answered", slot=["message"], schema=reply),
    ]


def _responses(action: Action) -> list[Choice]:
    edit = {"type": "edit", "args": {"action": action.name, "args": action.args}}
    reply = _TEXT | {"title": "Reply, in place of the tool's result", "minLength": 1}
    return [
        Choice("As proposed", {"type": "accept", "args": None}, "approved"),
        Choice("Edit", edit, "approved", slot=["args", "args"]),
        Choice("Reject", {"type": "ignore", "args": None}, "rejected"),
        Choice("Reply", {"type": "response"}, "answered", slot=["args"], schema=reply),
    ]


def _for_all(calls: list[Call]) -> list[Choice]:
    """Approving every call as it is, and rejecting every one, where each allows that."""
    found = []
    wholes: list[tuple[str, Verdict, tuple[str, ...]]] = [
        ("Approve", "approved", _YES[:2]),
        ("Reject", "rejected", _NO),
    ]
    for label, verdict, kinds in wholes:
        parts = [c.answer for call in calls for c in call.choices if c.answer["type"] in kinds]
        if len(parts) == len(calls):
            depth = len(calls[0].path)
            answer = {"decisions": parts} if depth == 2 else parts if depth else parts[0]
            found.append(Choice(f"{label} all" if calls[1:] else label, answer, verdict))
    return found


def _is_one_call(value: Any) -> bool:
    return isinstance(value, dict) and value.get("type") == "tool_approval"


def _is_text(value: Any) -> TypeGuard[str]:
    return isinstance(value, str) and bool(value)
