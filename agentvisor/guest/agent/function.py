"""Hosting a plain function, `(input) -> result`, sync or async."""

import asyncio
import inspect
from collections.abc import Mapping
from contextlib import AsyncContextDecorator, ContextDecorator
from typing import Any

from agentvisor.hosting.host import Host, Outcome
from agentvisor.langgraph.hosted.ambient import call_on_thread
from agentvisor.langgraph.hosted.factories import is_graph
from agentvisor.langgraph.saver import calls
from agentvisor.model.attempts import Kind
from agentvisor.model.display.jsonable import jsonable
from agentvisor.model.errors import InvalidError
from agentvisor.model.runs import StatusView
from agentvisor.saves.agent import SavingAgent
from agentvisor.saves.entries import Saved, is_hosts, is_on_a_graph
from agentvisor.saves.inspection import RESULT
from agentvisor.saves.loop import attend
from agentvisor.saves.turn import STEPS, Turn

_CONTEXT_MANAGERS = (ContextDecorator, AsyncContextDecorator)


class FunctionAgent(SavingAgent):
    """After a crash or an answer the function starts again from its first line.

    One that neither saves nor asks leaves no checkpoint, so its thread is free for the graphs
    that it calls.
    """

    is_editable = calls_ask = True

    def perform(self, turn: Turn) -> Mapping[str, Any]:
        def call() -> Any:
            result = self.source(turn.input)
            if inspect.iscoroutine(result):
                return asyncio.run(attend(turn.running, result))
            return result

        if turn.head_id and not is_on_a_graph(turn.host.session.log.snapshot):
            turn.begin()
        turn.stops_at_saves = turn.stops_after_steps = True
        calls.current = calls.Calls(turn.attempt)
        result = call_on_thread(turn.thread_id, call)
        if is_graph(result) or isinstance(result, _CONTEXT_MANAGERS):
            raise InvalidError(
                f"agent {self.name!r} returned a {type(result).__name__}, but nothing marks it as "
                "a graph factory: name its parameter `config`, or annotate what it returns"
            )
        return {} if turn.asked else {RESULT: jsonable(result)}

    def show(self, saved: Saved) -> dict[str, Any]:
        keys = [name for name in saved.held if not is_hosts(name)]
        return {**saved.get(STEPS, {}), **saved.read(keys)}

    def take_up(self, turn: Turn) -> None:
        if not is_on_a_graph(turn.host.session.log.snapshot):
            turn.take_up()

    def without_saves(self, turn: Turn, values: Mapping[str, Any]) -> Outcome | None:
        if turn.is_new and RESULT in values:
            status_view = StatusView(checkpoint_id=turn.head_id, values=values[RESULT])
            return Outcome(Kind.FINISHED, status_view)
        return None

    def query(self, host: Host, name: str, arguments: dict[str, Any]) -> Any:
        snapshot = host.session.log.snapshot
        if not is_on_a_graph(snapshot):
            return super().query(host, name, arguments)
        if name == "standing":
            return StatusView(checkpoint_id=snapshot.head_id)
        raise InvalidError(
            f"a function that calls graphs has no {name} to show: read its runs' results"
        )
