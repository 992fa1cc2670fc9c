"""A `Graph` or a `Swarm`: its state is saved after each node. Each turn starts it afresh."""

import asyncio
from collections.abc import Mapping
from contextlib import aclosing
from typing import Any

from strands import hooks
from strands.multiagent.base import Status
from strands.types.session import decode_bytes_values, encode_bytes_values

from agentvisor.saves.agent import SavingAgent
from agentvisor.saves.entries import Saved
from agentvisor.saves.turn import Turn, step
from agentvisor.strands import interrupts
from agentvisor.strands.subagents import Subagents

_STATE = "__strands__"
_SUBAGENTS = "__strands_subagents__"


class StrandsTeam(SavingAgent):
    def perform(self, turn: Turn) -> Mapping[str, Any]:
        team, prompt = self.source, interrupts.prompt(turn)
        turn.begin()
        subagents = Subagents({name: n.executor for name, n in team.nodes.items()}, _SUBAGENTS)
        subagents.restore(turn)
        responses = None
        if state := decode_bytes_values(turn.get(_STATE)):
            team.deserialize_state(state)
            responses = interrupts.responses(turn, state["_internal_state"]["interrupt_state"])
        result = asyncio.run(_Run(team, turn).to_end(prompt if responses is None else responses))
        if result.status is Status.FAILED:  # which a swarm reports, and does not raise
            errors = (r.result for r in result.results.values() if isinstance(r.result, Exception))
            raise next(errors, RuntimeError("Strands failed the run: it may have reached a limit"))
        interrupts.note(turn, result.interrupts)
        return {_STATE: encode_bytes_values(team.serialize_state()), **subagents.values()}

    def show(self, saved: Saved) -> dict[str, Any]:
        state = saved.get(_STATE, {})
        return {"results": state.get("node_results", {}), "order": _finished(state)}


class _Run:
    def __init__(self, team: Any, turn: Turn) -> None:
        self._team = team
        self._turn = turn
        self._saved = _finished(team.serialize_state())
        team.add_hook(self._name_step, hooks.BeforeNodeCallEvent)
        team.add_hook(lambda _: self._save(), hooks.AfterNodeCallEvent)

    async def to_end(self, prompt: Any) -> Any:
        async with aclosing(self._team.stream_async(prompt)) as stream:
            async for event in stream:
                # No node is running at a handoff. A graph would swallow a stop that came from one.
                if event.get("type") == "multiagent_handoff":
                    self._save()
                    self._turn.boundary()
        return event["result"]

    def _name_step(self, event: Any) -> None:
        visits = _finished(self._team.serialize_state()).count(event.node_id)
        step.set(f"{event.node_id}#{visits}")

    def _save(self) -> None:
        """Only a state that Strands can carry on from. With no next node it would start over."""
        state = self._team.serialize_state()
        is_answering = state["_internal_state"]["interrupt_state"]["activated"]
        is_sound = state["next_nodes_to_execute"] and not state.get("failed_nodes")
        if is_sound and not is_answering and _finished(state) != self._saved:
            self._turn.save({_STATE: encode_bytes_values(state)})
            self._saved = _finished(state)


def _finished(state: Mapping[str, Any]) -> list[str]:
    return list(state.get("execution_order") or state.get("node_history") or ())
