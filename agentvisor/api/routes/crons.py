"""Crons: making, finding, editing and removing them."""

import uuid
from datetime import UTC, datetime
from typing import Any

from agentvisor.api.request import Request
from agentvisor.api.routes.assistants import runnable
from agentvisor.api.routes.launching import checked_spec
from agentvisor.api.routes.run_auth import authorized
from agentvisor.api.routing import Response, Routes, no_content, paged_from, respond
from agentvisor.api.schemas.crons import CronCount, CronCreate, CronPatch, CronSearch, cron_json
from agentvisor.api.schemas.runs import RunCreate
from agentvisor.crons.records import Cron, OnCompleted, Timing
from agentvisor.model.display.jsonable import jsonable
from agentvisor.model.errors import ForbiddenError, InvalidError
from agentvisor.model.runs import RunSpec
from agentvisor.threads.labels import facts

routes = Routes()


@routes.add("POST", "/threads/<thread_id>/runs/crons")
@routes.add("POST", "/runs/crons")
def create_cron(request: Request, body: CronCreate) -> Response:
    thread = request.thread if "thread_id" in request.path else None
    assistant, cron_id = runnable(request, body.assistant_id), uuid.uuid4()
    value = _value_of(body) | {
        "cron_id": cron_id,
        "thread_id": thread and thread.id,
        "user_id": request.caller.name,
    }
    request.authorize("crons", "create", value)
    payload = _payload_of(value) | {"assistant_id": assistant.id}
    now = datetime.now(UTC)
    cron = Cron(
        id=str(cron_id),
        created_at=now,
        updated_at=now,
        timing=Timing(**body.timing),
        assistant_id=assistant.id,
        spec=_spec_of(request, payload, assistant.current.agent, thread.id if thread else None),
        payload=payload,
        thread_id=thread.id if thread else None,
        generation=thread.generation.generation if thread else None,
        on_run_completed=_on_run_completed(body, None if thread else "delete"),
        user=request.caller.user,
        lacks_scope=request.caller.lacks_scope,
    )
    return respond(cron_json(request.crons.create(cron)))


@routes.add("POST", "/runs/crons/search")
def search_crons(request: Request, body: CronSearch) -> Response:
    found = [cron_json(cron) for cron in _matching(request, body)]
    found.sort(
        key=lambda each: (each[body.sort_by] is None, each[body.sort_by]),
        reverse=body.sort_order == "desc",
    )
    return paged_from(found, body.offset, body.limit, body.select)


@routes.add("POST", "/runs/crons/count")
def count_crons(request: Request, body: CronCount) -> Response:
    return respond(len(_matching(request, body)))


@routes.add("GET", "/runs/crons/<cron_id>")
def get_cron(request: Request) -> Response:
    return respond(cron_json(_named(request, "read", {})))


@routes.add("PATCH", "/runs/crons/<cron_id>")
def patch_cron(request: Request, body: CronPatch) -> Response:
    """`metadata` is merged, and any other field replaced. A null `end_time` clears it."""
    value, timing = _value_of(body), body.timing
    cron = _named(request, "update", value)
    if request.raw_body.strip() and "end_time" in request.json():
        timing["end_time"] = body.end_time
    if not (timing or body.model_fields_set):
        raise InvalidError("the body names no field to change")
    given = _payload_of(value)
    changes_run = bool(body.payload) or given.keys() != {"metadata"}
    if body.payload and _is_anothers(request, cron):
        raise ForbiddenError("a cron runs as its maker, who alone may change what it runs")

    def change(cron: Cron) -> Cron:
        payload = cron.payload | given | {"metadata": cron.spec.metadata | given["metadata"]}
        if changes_run:
            spec = _spec_of(request, payload, cron.spec.agent, cron.thread_id)
        else:
            spec = cron.spec.evolve(metadata=payload["metadata"])
        return cron.evolve(
            timing=cron.timing.evolve(**timing),
            spec=spec,
            payload=payload,
            on_run_completed=_on_run_completed(body, cron.on_run_completed),
            # An editor must not borrow the scope of the cron's maker.
            lacks_scope=cron.lacks_scope or request.caller.lacks_scope,
        )

    return respond(cron_json(request.crons.revise(cron.id, change)))


@routes.add("DELETE", "/runs/crons/<cron_id>")
def delete_cron(request: Request) -> Response:
    request.crons.delete(_named(request, "delete", {}))
    return no_content()


def _named(request: Request, action: str, value: dict[str, Any]) -> Cron:
    return request.cron_to(action, request.crons.get(request.path["cron_id"]), value)


def _is_anothers(request: Request, cron: Cron) -> bool:
    """Its maker is the requester of what it asks, so an editor could approve their own input."""
    editor = request.caller.user
    return bool(cron.user and editor and editor.identity != cron.user.identity)


def _matching(request: Request, wanted: CronCount) -> list[Cron]:
    value = wanted.model_dump()
    allowed, metadata = request.authorize("crons", "search", value), facts(value["metadata"])
    thread = request.threads.find(wanted.thread_id) if wanted.thread_id else None
    assistant = request.assistants.find(wanted.assistant_id) if wanted.assistant_id else None
    if wanted.thread_id and thread is None:
        return []
    return [
        cron
        for cron in request.crons.all(thread)
        if (assistant.id if assistant else wanted.assistant_id) in (None, cron.assistant_id)
        and wanted.enabled in (None, cron.timing.enabled)
        and metadata <= facts(cron.spec.metadata)
        and request.sees(cron, allowed)
    ]


def _value_of(body: CronPatch) -> dict[str, Any]:
    """As an auth handler expects it. It may write metadata beside the payload, or inside it."""
    payload = body.payload | {"metadata": body.metadata}
    value = {"payload": payload, "metadata": payload["metadata"]}
    return value | {"schedule": body.schedule, "end_time": body.end_time}


def _payload_of(value: dict[str, Any]) -> dict[str, Any]:
    payload: dict[str, Any] = jsonable(value["payload"])
    return payload | {"metadata": payload.get("metadata", {}) | jsonable(value["metadata"])}


def _spec_of(
    request: Request, payload: dict[str, Any], agent: str, thread_id: str | None
) -> RunSpec:
    """No handler is asked at a firing, so the `create_run` one has its say here."""
    run = RunCreate.model_validate(payload)
    spec = checked_spec(request, run, agent, run.background_modes)
    if spec.checkpoint_id:
        raise InvalidError("config: a cron runs from its thread's head, and takes no checkpoint_id")
    spec, allowed = authorized(
        request, spec, None, assistant_id=run.assistant_id, thread_id=thread_id
    )
    if thread_id and allowed:
        request.thread_named(thread_id, allowed)
    return spec


def _on_run_completed(body: CronPatch, otherwise: OnCompleted | None) -> OnCompleted | None:
    """`otherwise` is None for a cron on a thread."""
    if otherwise is None and body.on_run_completed == "delete":
        raise InvalidError("on_run_completed=delete is for a cron that has no thread")
    return otherwise and (body.on_run_completed or otherwise)
