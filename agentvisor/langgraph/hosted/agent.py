"""Hosting a graph: what to send it on each attempt, and where it stands afterwards."""

import asyncio
import json
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.serde.types import RESUME
from langgraph.errors import GraphDrained
from langgraph.runtime import RunControl
from langgraph.types import Command, Send
from langgraph_sdk.runtime import AccessContext

from agentvisor.hosting.host import Attempt, Host, Outcome
from agentvisor.langgraph import patches, private_api
from agentvisor.langgraph.deploys.asking import Guard
from agentvisor.langgraph.deploys.migrating import Migrations
from agentvisor.langgraph.hosted import failing, inspection, outline, refusing, run_config
from agentvisor.langgraph.hosted.pauses import breakpoints
from agentvisor.langgraph.hosted.pauses.answering import Answering
from agentvisor.langgraph.hosted.pauses.questions import Questions
from agentvisor.langgraph.hosted.source import Graph, hosted_graph
from agentvisor.langgraph.hosted.streaming import Narrator
from agentvisor.langgraph.saver.checkpointer import AgentVisorCheckpointer
from agentvisor.langgraph.saver.codec import Codec
from agentvisor.model.access.users import User
from agentvisor.model.attempts import Kind
from agentvisor.model.runs import RunSpec
from agentvisor.project.config import Project
from agentvisor.project.migrations import Changes
from agentvisor.storage.format.records import ROOT
from agentvisor.storage.log.view import View

T = TypeVar("T")

_MAX_SYNC_NODES_AT_ONCE = 64


class GraphAgent:
    """Graphs always run on an event loop, which suits sync nodes and async ones alike.

    `reader` is the user who asked, when the graph is wanted for a query or a description.
    """

    def __init__(self, name: str, source: object, reader: User | None = None) -> None:
        self._name = name
        self._source = source
        self._reader = reader

    def run(self, host: Host, attempt: Attempt) -> Outcome:
        return _run_on_loop(self._run(host, attempt))

    def query(self, host: Host, name: str, arguments: dict[str, Any]) -> Any:
        async def query() -> Any:
            config = run_config.for_reading(self._name, host.session.thread_id, self._reader)
            access: AccessContext = "threads.update" if name == "edit" else "threads.read"
            runtime = partial(private_api.ReadRuntime, access_context=access)
            async with hosted_graph(self._source, config, runtime) as (graph, saver):
                return await refusing.query(graph, saver, host, name, arguments)

        return _run_on_loop(query())

    def misfits(self, host: Host, spec: RunSpec) -> list[str]:
        """Why a run with these settings would be refused. It may be asked of many threads."""
        return asyncio.run(refusing.rehearse(self._source, host, spec))

    def check_changes(self, project: Project, changes: Changes) -> None:
        """Raises `ConfigError` if the declared changes do not fit the graph."""

        async def check() -> None:
            config = run_config.for_reading(self._name, None, None)
            runtime = partial(private_api.ReadRuntime, access_context="assistants.read")
            async with hosted_graph(self._source, config, runtime) as (graph, _):
                Migrations(project, graph, changes)

        asyncio.run(check())

    def describe(self, aspect: str, arguments: dict[str, Any]) -> Any:
        async def describe() -> Any:
            config = run_config.for_reading(self._name, None, self._reader)
            runtime = partial(private_api.ReadRuntime, access_context="assistants.read")
            async with hosted_graph(self._source, config, runtime) as (graph, _):
                if aspect == "graph":
                    return await outline.drawing(graph, config, **arguments)
                if aspect == "subgraphs":
                    return await outline.subgraphs(graph, **arguments)
                return outline.schemas(graph, self._name)

        return _run_on_loop(describe())

    async def _run(self, host: Host, attempt: Attempt) -> Outcome:
        task = asyncio.current_task()
        assert task is not None
        host.unwind = partial(task.get_loop().call_soon_threadsafe, task.cancel)
        config = run_config.for_run(self._name, host.session.thread_id, attempt)
        runtime = partial(
            private_api.ExecutionRuntime,
            access_context="threads.create_run",
            context=run_config.given_context(attempt.spec),
        )
        async with hosted_graph(self._source, config, runtime) as (graph, saver):
            if refused := await refusing.refusal(graph, saver, host, attempt):
                return refused
            guard = Guard(saver, host)
            # A run with no input can get far inside a subgraph, and have nothing marked as applied.
            is_held = await breakpoints.has_reached_one(graph, config, attempt.run_id, attempt.spec)
            try:
                if not is_held:
                    await breakpoints.refuse_to_pass_one(graph, host, attempt)
                    with patches.observed_by(guard):
                        await _Invocation(graph, saver, host, attempt, guard).run(config)
            except GraphDrained:
                return Outcome(Kind.HANDOFF)
            except Exception as error:
                if still_asking := await failing.tidy_up(graph, host, attempt):
                    return Outcome(Kind.AGENT_ERROR, still_asking, error)
                raise
            status_view, state = await inspection.latest(graph, host)
            if problem := guard.verdict(host.unused_answers()):
                return Outcome(Kind.AGENT_ERROR, status_view, problem)
            if is_held:  # the attempt that reached the breakpoint may not have lived to say so
                attempt.events.emit_state("values", status_view.output(status_view.values))
                attempt.events.emit("updates", {"__interrupt__": []})
            kind = Kind.PAUSED if status_view.waiting else Kind.FINISHED
            return Outcome(kind, status_view, state=state)


class _Invocation:
    def __init__(
        self,
        graph: Graph,
        saver: AgentVisorCheckpointer,
        host: Host,
        attempt: Attempt,
        guard: Guard,
    ) -> None:
        self._guard = guard
        self._graph = graph
        self._saver = saver
        self._host = host
        self._attempt = attempt

    async def run(self, config: RunnableConfig) -> None:
        spec, applied = self._attempt.spec, self._attempt.applied
        config = config.copy()
        # Sent again, it would branch again.
        if spec.checkpoint_id and not applied and not self._starts_at_edit():
            config["configurable"] = {**config["configurable"], "checkpoint_id": spec.checkpoint_id}
        if applied:
            config["recursion_limit"] = self._limit(config)
        control = RunControl()
        self._saver.backend.on_deadline = lambda: control.request_drain("deadline")
        narrator = Narrator(
            self._attempt.events, subgraphs=spec.stream_subgraphs, carries_on=applied
        )
        await narrator.run(
            self._graph,
            self._input(),
            config,
            context=run_config.context_for(self._graph.context_schema, spec),
            output_keys=self._graph.output_channels,
            interrupt_before=spec.interrupt_before,
            interrupt_after=spec.interrupt_after,
            durability=spec.durability,
            control=control,
        )

    def _starts_at_edit(self) -> bool:
        """Told to start at an edit that is the head, LangGraph makes no branch.

        It would still forget the answers that a node there has had, though not where it saved them.
        """
        head = self._host.session.log.snapshot.heads.get(ROOT)
        if head is None or head.checkpoint.id != self._attempt.spec.checkpoint_id:
            return False
        is_edit = json.loads(head.checkpoint.metadata).get("source") in ("update", "fork")
        return is_edit and any(write.channel == RESUME for write in head.writes)

    def _input(self) -> Any:
        spec, applied = self._attempt.spec, self._attempt.applied
        answers = self._guard.expect(self._unused_answers())
        if not applied and (spec.update is not None or spec.goto):
            return Command(
                resume=answers or None, update=_update(spec.update), goto=_goto(spec.goto)
            )
        if answers:
            return Command(resume=answers)
        return None if applied else spec.input

    def _unused_answers(self) -> dict[str, Any]:
        given, session = self._attempt.spec.answers, self._host.session
        if not given or self._attempt.base != session.log.snapshot.head_id:
            return {}  # once the step that asked is over, its answers are spent
        codec = Codec(self._saver.serde)
        questions = session.log.read(lambda view: Questions(view, codec))
        unused = {name: value for name, value in given.items() if questions.is_open(name)}
        if unused:
            # Commits keep their order, so the note is durable before anything the answer causes.
            session.submit([questions.note(unused)], self._host.own_cursor, linger=True)
            holders = {name: questions.holders(name) for name in unused}
            session.amend = Answering(self._attempt, codec, holders).amend
        return unused

    def _limit(self, config: RunnableConfig) -> int:
        """LangGraph starts the recursion limit afresh on each invocation. A run has only one."""
        limit = private_api.recursion_limit(self._graph, config)
        start = self._attempt.spec.checkpoint_id or self._attempt.base

        def step(view: View, checkpoint_id: str | None) -> int:
            entry = view.stored((ROOT, checkpoint_id)) if checkpoint_id else None
            return int(json.loads(entry.checkpoint.metadata).get("step", -2)) if entry else -2

        partly_spent = patches.PartlySpent(limit)
        partly_spent.taken = self._host.session.log.read(
            lambda view: step(view, view.snapshot.head_id) - step(view, start)
        )
        return partly_spent


def _update(update: Any) -> Any:
    return [tuple(pair) for pair in update] if isinstance(update, list) else update


def _goto(goto: Any) -> list[Any]:
    targets = goto if isinstance(goto, list) else [goto] if goto else []
    return [Send(t["node"], t.get("input")) if isinstance(t, dict) else t for t in targets]


def _run_on_loop(work: Coroutine[Any, Any, T]) -> T:
    # Not `asyncio.run`, which would hold an error back until every sync node had returned.
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(_MAX_SYNC_NODES_AT_ONCE))
    asyncio.set_event_loop(loop)
    return loop.run_until_complete(work)
