"""What a project's `auth` and `http` make of a run before it starts."""

from typing import Any

from agentvisor.api.request import Request
from agentvisor.model.access.filters import MetadataFilter
from agentvisor.model.display.jsonable import jsonable
from agentvisor.model.errors import InvalidError
from agentvisor.model.runs import RunSpec
from agentvisor.model.threads import assistant_id
from agentvisor.runs.questions.answers import Answers, Unaddressed

_CHANGEABLE = ("input", "config", "context")


def authorized(
    request: Request, spec: RunSpec, answers: Answers | None, **known: Any
) -> tuple[RunSpec, MetadataFilter]:
    """The run as the `create_run` handler has left it, and the filter on its thread."""
    if spec.webhook and request.config.http.disable_webhooks:
        raise InvalidError("webhook: langgraph.json turns webhooks off with http.disable_webhooks")
    if request.config.auth is None:
        return spec, MetadataFilter()
    asked = spec.model_dump()
    resume = answers.value if isinstance(answers, Unaddressed) else answers
    command = {"resume": resume, "update": spec.update, "goto": spec.goto}
    kwargs = {name: asked[name] for name in ("interrupt_before", "interrupt_after", "webhook")}
    kwargs |= {
        "input": asked["input"],
        "config": {"configurable": {}} | asked["config"],
        "context": {} if spec.context is None else asked["context"],
        "command": command if any(part is not None for part in command.values()) else None,
        "stream_mode": list(spec.stream_modes),
    }
    before = jsonable(kwargs)
    value = {
        "thread_id": request.path.get("thread_id"),
        "assistant_id": spec.assistant_id or assistant_id(spec.agent),
        "run_id": None,
        "status": "pending",
        "metadata": asked["metadata"],
        "multitask_strategy": spec.strategy,
        "prevent_insert_if_inflight": spec.strategy == "reject",
        "if_not_exists": "reject",
        "after_seconds": spec.after_seconds,
        "kwargs": kwargs,
        **known,
    }
    allowed = request.authorize("threads", "create_run", value)
    after = jsonable(value["kwargs"])
    changes = {name: after[name] for name in _CHANGEABLE if after[name] != before[name]}
    return spec.evolve(metadata=jsonable(value["metadata"]), **changes), allowed


def with_headers(request: Request, spec: RunSpec) -> RunSpec:
    """Copy into `configurable` the headers that `http.configurable_headers` names."""
    patterns = request.config.http.configurable_headers
    if not (headers := patterns and patterns.select(request.headers)):
        return spec
    configurable = spec.config.get("configurable", {}) | headers
    return spec.evolve(config=spec.config | {"configurable": configurable})
