"""One `Agent`: its snapshot is saved after each reply of the model and after each tool.

Hooks do the saving. `checkpointing=True` stops at the same places, but each stop ends an
invocation, which would fire the agent's invocation hooks and reset its limits. So it is turned off.
"""

import asyncio
from collections.abc import Mapping
from typing import Any

from strands import Snapshot, hooks
from strands.types.session import decode_bytes_values, encode_bytes_values

from agentvisor.model.display.jsonable import jsonable
from agentvisor.saves.agent import SavingAgent
from agentvisor.saves.entries import Saved
from agentvisor.saves.turn import Turn, step
from agentvisor.strands import interrupts
from agentvisor.strands.subagents import Subagents

_SNAPSHOT = "strands"
_SUBAGENTS = "strands_subagents"
_IS_PROMPTED = "__prompted__"
"""The snapshot holds this turn's prompt."""
_OUTPUT = "__output__"


class StrandsAgent(SavingAgent):
    def perform(self, turn: Turn) -> Mapping[str, Any]:
        agent, snapshot = self.source, decode_bytes_values(turn.get(_SNAPSHOT))
        subagents = Subagents({"": agent}, _SUBAGENTS)
        subagents.restore(turn, is_new_prompt=not turn.get(_IS_PROMPTED))
        if turn.get(_IS_PROMPTED):
            prompt = interrupts.responses(turn, snapshot["data"]["interrupt_state"])
        else:
            prompt = interrupts.prompt(turn)
            turn.begin()
            if snapshot:  # a new prompt abandons whatever the last turn was waiting for
                del snapshot["data"]["interrupt_state"]
        if snapshot:
            agent.load_snapshot(Snapshot.from_dict(snapshot))
        agent._checkpointing = False
        saver = _Saver(agent, subagents, turn)
        result = asyncio.run(agent.invoke_async(prompt))
        interrupts.note(turn, result.interrupts)
        if turn.asked:
            return saver.values()
        output = result.structured_output or str(result).removesuffix("\n")
        return saver.values() | {_OUTPUT: jsonable(output)}

    def show(self, saved: Saved) -> dict[str, Any]:
        data = saved.get(_SNAPSHOT, {}).get("data", {})
        return {
            "messages": data.get("messages", []),
            "state": data.get("state", {}),
            "output": saved.get(_OUTPUT),
        }


class _Saver:
    def __init__(self, agent: Any, subagents: Subagents, turn: Turn) -> None:
        self._subagents = subagents
        self._agent = agent
        self._turn = turn
        self._saved_up_to = agent.messages[-1] if agent.messages else None
        self._results: list[Any] = []
        last = hooks.HookOrder.SDK_LAST + 1  # once the agent's own hooks have had their say
        agent.add_hook(self._before_model, hooks.BeforeModelCallEvent, order=-last)
        agent.add_hook(self._before_tools, hooks.BeforeToolsEvent, order=-last)
        agent.add_hook(self._before_tool, hooks.BeforeToolCallEvent, order=-last)
        agent.add_hook(self._after_tool, hooks.AfterToolCallEvent, order=last)

    def values(self, pending: dict[str, Any] | None = None) -> dict[str, Any]:
        snapshot = self._agent.take_snapshot(preset="session").to_dict()
        # While tools run, a subagent may be halfway through a call that a restart would repeat.
        others = {} if pending else self._subagents.values()
        if pending:
            state = snapshot["data"]["interrupt_state"]
            # An open interrupt is raised again. Saved, it could take the answer that an earlier
            # reply got under the same tool-use id.
            answered = {k: v for k, v in state["interrupts"].items() if v["response"] is not None}
            state |= {"activated": True, "interrupts": answered, "pending_tool_execution": pending}
        return {_SNAPSHOT: encode_bytes_values(snapshot), _IS_PROMPTED: True, **others}

    def _before_model(self, _: Any) -> None:
        messages = self._agent.messages
        if messages and any("toolResult" in block for block in messages[-1]["content"]):
            self._save_messages()

    def _before_tools(self, _: Any) -> None:
        self._save_messages()
        state = self._agent.take_snapshot(include=["interrupt_state"]).data["interrupt_state"]
        self._results = state.get("pending_tool_execution", {}).get("completed_tool_results", [])

    def _before_tool(self, event: Any) -> None:
        # Some models use a tool-use id again in a later reply.
        reply = self._agent.messages[-1].get("tracking_id")
        step.set(f"{reply}/{event.tool_use['toolUseId']}")

    def _after_tool(self, event: Any) -> None:
        """Save a tool whose siblings still run, as Strands would if one of them had interrupted."""
        reply = self._agent.messages[-1]
        asked = [block["toolUse"]["toolUseId"] for block in reply["content"] if "toolUse" in block]
        if event.retry or event.tool_use["toolUseId"] not in asked:
            return
        self._results.append(event.result)
        if len(self._results) < len(asked):
            pending = {"assistant_message": reply, "completed_tool_results": self._results}
            self._turn.save(self.values(pending))

    def _save_messages(self) -> None:
        if (latest := self._agent.messages[-1]) is not self._saved_up_to:
            self._turn.save(self.values())
            self._saved_up_to = latest
            self._turn.boundary()
