"""A thread whose saved step no longer fits its graph: it is not run, and it still shows."""

from functools import partial
from typing import Any

from agentvisor.hosting.deploys import StateMisfitError
from agentvisor.hosting.host import Attempt, Host, Outcome
from agentvisor.langgraph import private_api
from agentvisor.langgraph.deploys import fit
from agentvisor.langgraph.hosted import editing, inspection, run_config, wire
from agentvisor.langgraph.hosted.source import Graph, hosted_graph
from agentvisor.langgraph.saver.address import Address
from agentvisor.langgraph.saver.checkpointer import AgentVisorCheckpointer
from agentvisor.model.attempts import Kind
from agentvisor.model.guest_calls import selected
from agentvisor.model.runs import RunSpec

_QUERIES = {**inspection.BY_NAME, "edit": editing.edit}


async def refusal(
    graph: Graph, saver: AgentVisorCheckpointer, host: Host, attempt: Attempt
) -> Outcome | None:
    """None if the attempt may go ahead. New input, an update or a `goto` leaves the step behind."""
    spec, head = attempt.spec, Address(host.session.thread_id)
    steers = spec.input is not None or spec.update is not None or spec.goto
    if steers and not (attempt.applied or spec.answers):
        return None
    at = head if attempt.applied else head._replace(checkpoint_id=spec.checkpoint_id)
    may_be_mended = spec.update is not None and not attempt.applied
    if problems := await fit.misfits(graph, saver, at, validates=not may_be_mended):
        status_view, _ = inspection.standing(graph, host, fit.as_saved(saver, head))
        return Outcome(Kind.AGENT_ERROR, status_view, StateMisfitError(problems))
    return None


async def query(
    graph: Graph, saver: AgentVisorCheckpointer, host: Host, name: str, arguments: dict[str, Any]
) -> Any:
    head = Address(host.session.thread_id)
    is_of_head = not (arguments.get("namespace") or arguments.get("checkpoint_id"))
    if name in ("standing", "state") and is_of_head and await fit.misfits(graph, saver, head):
        snapshot = fit.as_saved(saver, head)
        if name == "standing":
            return inspection.standing(graph, host, snapshot)[0]
        return selected(wire.state(snapshot), arguments.get("select", ()))
    return await _QUERIES[name](graph, host, **arguments)


async def rehearse(source: object, host: Host, spec: RunSpec) -> list[str]:
    """A factory is given the run's settings, since the graph's shape may depend on them."""
    thread_id = host.session.thread_id
    config = run_config.for_reading(spec.agent, thread_id, None)
    if isinstance(settings := run_config.given_context(spec), dict):
        config["configurable"] = settings | config["configurable"]
    runtime = partial(private_api.ReadRuntime, access_context="threads.read")
    async with hosted_graph(source, config, runtime) as (graph, saver):
        with saver.backend.executor:
            return await fit.misfits(graph, saver, Address(thread_id))
