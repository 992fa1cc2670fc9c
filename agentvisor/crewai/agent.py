"""A crew or a flow is kicked off again on each attempt, and its finished steps are replayed.

CrewAI's own checkpoints would not keep our promises. They are written on a background thread that
swallows errors, and a flow restored from one hands its next listener None and forgets its routes.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from crewai import Crew
from crewai.flow.async_feedback import HumanFeedbackPending

from agentvisor.crewai import feedback, patches, tasks
from agentvisor.crewai.packing import pack, pack_fields, unpack
from agentvisor.model.display.jsonable import jsonable
from agentvisor.model.errors import InvalidError
from agentvisor.saves.agent import SavingAgent
from agentvisor.saves.entries import Saved
from agentvisor.saves.turn import STEPS, Packing, Turn

_STATE = "crewai"
_IS_STARTED = "__started__"
"""The saved state has taken this turn's input."""
_OUTPUT = "__output__"


def adapt(name: str, source: Any) -> SavingAgent:
    is_crew = isinstance(source, Crew) or getattr(source, "is_crew_class", False)
    return (CrewAgent if is_crew else FlowAgent)(name, source)


class CrewAgent(SavingAgent):
    def perform(self, turn: Turn) -> Mapping[str, Any]:
        inputs = _prepare(turn)
        crew = self.source() if isinstance(self.source, type) else self.source
        crew = crew if isinstance(crew, Crew) else crew.crew()
        crew.stream = False
        tasks.install(turn, crew)
        result = crew.kickoff(inputs=inputs or None)
        return {_OUTPUT: jsonable(result.pydantic or result.json_dict or result.raw)}

    def show(self, saved: Saved) -> dict[str, Any]:
        return {"tasks": tasks.finished(saved.get(STEPS, {})), "output": saved.get(_OUTPUT)}


class FlowAgent(SavingAgent):
    calls_ask = True

    def perform(self, turn: Turn) -> Mapping[str, Any]:
        inputs = _prepare(turn)
        flow = self.source() if isinstance(self.source, type) else self.source
        flow.stream = False

        def state() -> dict[str, Any]:
            fields = (
                pack(dict(flow.state)) if isinstance(flow.state, dict) else pack_fields(flow.state)
            )
            return {_STATE: fields, _IS_STARTED: True}

        packing = Packing(pack, unpack, state)
        patches.wrap_flow_methods(flow, lambda name, method: _replayed(turn, name, method, packing))
        tasks.install(turn)
        feedback.install(turn, flow)
        # `kickoff` closes its event loop as soon as `kickoff_async` ends, even mid-step.
        patches.wrap_flow_kickoff(flow, lambda work: turn.running.see_out(work, ends_the_loop=True))
        if turn.get(_STATE) is None:  # its defaults, such as `id`, would differ on a restart
            turn.save({_STATE: state()[_STATE]})
        # A replayed method changes nothing, so the state starts as the last of them left it.
        saved = unpack(turn.get(_STATE))
        result = flow.kickoff(inputs=saved if turn.get(_IS_STARTED) else saved | inputs)
        if isinstance(result, HumanFeedbackPending):
            raise InvalidError("a hosted flow's feedback comes by approve: remove its provider")
        return state() | {_OUTPUT: jsonable(result)}

    def show(self, saved: Saved) -> dict[str, Any]:
        return {
            "state": jsonable(unpack(saved.get(_STATE, {}))),
            "tasks": tasks.finished(saved.get(STEPS, {})),
            "output": saved.get(_OUTPUT),
        }


def _prepare(turn: Turn) -> dict[str, Any]:
    if not isinstance(turn.input, dict | None):
        raise InvalidError("the input must be an object: it is what kickoff() gets as inputs")
    turn.begin()
    turn.stops_after_steps = True
    return turn.input or {}


def _replayed(turn: Turn, name: str, method: Callable[..., Any], packing: Packing) -> Any:
    """The flow reads the wrapper's signature, and runs it on a thread unless it is async."""

    @functools.wraps(method, updated=())
    def replay(*args: Any, **kwargs: Any) -> Any:
        return turn.once(name, lambda: method(*args, **kwargs), packing)

    @functools.wraps(method, updated=())
    async def replay_async(*args: Any, **kwargs: Any) -> Any:
        return await turn.once_async(name, lambda: method(*args, **kwargs), packing)

    return replay_async if inspect.iscoroutinefunction(inspect.unwrap(method)) else replay
