"""The page behind a link: one question as an HTML form, which needs no script, and its reading."""

import base64
import hashlib
import json
from collections.abc import Mapping
from datetime import UTC
from html import escape
from typing import Any

from agentvisor.api.request import parse_json
from agentvisor.api.routing import Response
from agentvisor.model.approvals.agenda import Item
from agentvisor.model.approvals.audit import Vote
from agentvisor.model.approvals.forms import Choice, Form, form_of
from agentvisor.model.approvals.schemas import resolved
from agentvisor.model.errors import InvalidError

_STYLE = """
:root { color-scheme: light dark; font: 1rem/1.5 system-ui, sans-serif }
main { max-width: 36rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.4rem; line-height: 1.3; white-space: pre-wrap }
dl { display: grid; grid-template-columns: fit-content(40%) 1fr; gap: .25rem 1rem }
dt, small { opacity: .75 }
dd, p { margin: 0; white-space: pre-wrap; unicode-bidi: isolate }
label, button, p { display: block; margin-top: .75rem }
label > *, button { box-sizing: border-box; width: 100%; padding: .7rem; font: inherit }
button { border: 1px solid; border-radius: .4rem; background: none; color: inherit }
.approved { border-color: transparent; background: #17643a; color: #fff }
[role=alert] { padding: .7rem; border-left: .25rem solid #c0392b }
"""
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}
_WHOLE = ""
"""The name of the one field of an answer that is not an object with named properties."""


def message(title: str, text: str, status: int = 200) -> Response:
    return _page(title, f"<h1>{escape(title)}</h1><p>{escape(text)}</p>", status)


def question(
    item: Item, person: str, sent: Mapping[str, str] | None = None, problem: str | None = None
) -> Response:
    """With a `problem`, it shows again what was `sent`."""
    form, sent = _form(item), sent or {}
    parts = [f"<h1>{escape(form.headline or 'An agent is waiting for your answer')}</h1>"]
    parts += [] if form.details is None else [_shown(form.details)]
    for call in form.calls:
        about = f"<p>{escape(call.description)}</p>" if call.description else ""
        parts.append(f"<h2>{escape(str(call.name))}</h2>{about}{_shown(call.args)}")
    parts.append(f'<hr>{_shown(_facts(item, person))}<form method="post">')
    if problem:
        parts.append(f'<p role="alert">Nothing was decided: {escape(problem)}</p>')
    parts += [_input(name, schema, sent) for name, schema in _fields(form).items()]
    parts.append(_labelled("Note (optional)", _textarea("note", sent)))
    for number, choice in enumerate(form.choices):
        about = f"<br><small>{escape(choice.description)}</small>" if choice.description else ""
        button = f'<button name="choice" value="{number}" class="{choice.verdict}">'
        parts.append(f"{button}{escape(choice.label)}{about}</button>")
    return _page("Your answer is needed", "".join(parts) + "</form>", 422 if problem else 200)


def answer_in(item: Item, sent: Mapping[str, str]) -> Any:
    form = _form(item)
    choice = {str(number): each for number, each in enumerate(form.choices)}.get(
        sent.get("choice", "")
    )
    if choice is None:
        raise InvalidError("press one of the buttons")
    if choice.slot is None:
        return choice.answer
    texts = {
        name: (sent.get(f"field.{name}", ""), schema) for name, schema in _fields(form).items()
    }
    given = {name: _read(name, *field) for name, field in texts.items() if field[0].strip()}
    if _WHOLE not in texts:
        return (choice.answer or {}) | given
    if _WHOLE not in given:
        raise InvalidError("the answer is empty")
    return given[_WHOLE]


def _form(item: Item) -> Form:
    """Where no one button decides every tool call, the answer is typed."""
    form = form_of(item.question.value, item.question.response_schema)
    return form._replace(choices=form.choices or [Choice("Send answer", None, "answered", slot=[])])


def _fields(form: Form) -> dict[str, dict[str, Any]]:
    """The schema of each, by name. Choices that have something to fill in all have the same."""
    choice = next((choice for choice in form.choices if choice.slot is not None), None)
    if choice is None:
        return {}
    whole = resolved(choice.schema, choice.schema)
    if not isinstance(properties := whole.get("properties"), dict) or _WHOLE in properties:
        return {_WHOLE: whole}
    return {name: resolved(field, choice.schema) for name, field in properties.items()}


def _options(schema: dict[str, Any]) -> list[Any]:
    return [True, False] if schema.get("type") == "boolean" else schema.get("enum") or []


def _is_text(schema: dict[str, Any]) -> bool:
    branches = [each for each in schema.get("anyOf") or [schema] if isinstance(each, dict)]
    kinds = [each.get("type") for each in branches]
    flat = [kind for each in kinds for kind in (each if isinstance(each, list) else [each])]
    return "string" in flat and not _options(schema)


def _input(name: str, schema: dict[str, Any], sent: Mapping[str, str]) -> str:
    field, title = f"field.{name}", str(schema.get("title") or name or "Answer")
    if options := _options(schema):
        labels = {"": ""} | {json.dumps(option): _text(option) for option in options}
        rows = (
            f'<option value="{escape(v)}"{" selected" * (sent.get(field) == v)}>{escape(label)}'
            for v, label in labels.items()
        )
        return _labelled(title, f'<select name="{escape(field)}">{"".join(rows)}</select>')
    if schema.get("type") in ("number", "integer"):
        named = f'name="{escape(field)}" value="{escape(sent.get(field, ""))}"'
        return _labelled(title, f'<input type="number" step="any" {named}>')
    return _labelled(title if _is_text(schema) else f"{title}, as JSON", _textarea(field, sent))


def _read(name: str, text: str, schema: dict[str, Any]) -> Any:
    return text if _is_text(schema) else parse_json(text, name or "the answer")


def _facts(item: Item, person: str) -> dict[str, str]:
    due_at, quorum = item.due_at, item.policy.quorum
    facts = {
        "Requested by": item.requested_by,
        "Deadline": due_at and f"{due_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC",
        "Must agree": f"{quorum} people" if quorum > 1 else None,
        **{f"Vote {number}": _vote(item, vote) for number, vote in enumerate(item.votes, 1)},
        "You answer as": person,
    }
    return {name: text for name, text in facts.items() if text}


def _vote(item: Item, vote: Vote) -> str:
    labels = (each.label for each in _form(item).choices if vote.agrees_with(each.answer))
    note = f"\nNote: {vote.note}" if vote.note else ""
    return f"{vote.by}: {next(labels, _text(vote.answer))}{note}"


def _shown(value: Any) -> str:
    if not isinstance(value, dict):
        return f"<p>{escape(_text(value))}</p>"
    rows = (
        f"<dt>{escape(name)}</dt><dd>{escape(_text(part))}</dd>" for name, part in value.items()
    )
    return f"<dl>{''.join(rows)}</dl>"


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _textarea(name: str, sent: Mapping[str, str]) -> str:
    return f'<textarea name="{escape(name)}" rows="2">\n{escape(sent.get(name, ""))}</textarea>'


def _labelled(title: str, control: str) -> str:
    return f"<label>{escape(title)}{control}</label>"


def _page(title: str, body: str, status: int) -> Response:
    page = (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style><main>{body}</main></html>"
    )
    return Response(page.encode(errors="replace"), status, _HEADERS, "text/html; charset=utf-8")
