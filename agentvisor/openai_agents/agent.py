"""One turn of an `Agent`. Its interruptions become the turn's questions."""

from typing import Any, get_args

from agents import Agent, Model, MultiProvider, RunConfig, Runner, ToolApprovalItem
from agents.run import DEFAULT_MAX_TURNS, CallModelData, ModelInputData

from agentvisor.model.display.jsonable import jsonable
from agentvisor.openai_agents.models import SavedModel, SavedModels
from agentvisor.openai_agents.tools import check_tools, question_about, save_calls
from agentvisor.saves.replaying import (
    Asked,
    Image,
    ReplayingAgent,
    Reply,
    context_as,
    decide,
    most_model_calls,
)
from agentvisor.saves.turn import Turn


class OpenAIAgent(ReplayingAgent):
    def __init__(self, name: str, source: Any) -> None:
        super().__init__(name, source)
        _check_all(source, seen=[])

    def content_of(self, block: Any) -> Any:
        match block:
            case str():
                return {"type": "input_text", "text": block}
            case Image(url):
                return {"type": "input_image", "image_url": url, "detail": "auto"}
            case {"type": str(kind)} if kind.startswith("input_"):
                return block
        return None

    async def converse(self, turn: Turn, history: list[Any], prompt: Any) -> Reply:
        def before_each_call(call: CallModelData[Any]) -> ModelInputData:
            """The one hook that also meets the agents of handoffs and of tools."""
            agent = call.agent
            check_tools(agent)
            save_calls(turn, agent)
            if isinstance(agent.model, Model) and not isinstance(agent.model, SavedModel):
                agent.model = SavedModel(turn, agent.model)
            return call.model_data

        config = RunConfig(
            model_provider=SavedModels(turn, MultiProvider()),
            call_model_input_filter=before_each_call,
        )
        items: list[Any] = [*history, {"role": "user", "content": prompt}]
        [kind] = get_args(getattr(self.source, "__orig_class__", Agent[Any]))
        result = await Runner.run(
            self.source,
            items,
            context=context_as(kind, turn),
            max_turns=most_model_calls(turn, DEFAULT_MAX_TURNS),
            run_config=config,
        )
        while waiting := result.interruptions:
            state, decisions = result.to_state(), decide(turn, list(map(_question, waiting)))
            for item, decision in zip(waiting, decisions, strict=True):
                if decision["type"] == "approve":
                    state.approve(item)
                else:
                    state.reject(item, rejection_message=decision.get("message") or None)
            result = await Runner.run(self.source, state, run_config=config)
        return Reply(jsonable(result.to_input_list()), result.final_output)


def _check_all(agent: Agent[Any], seen: list[Agent[Any]]) -> None:
    """Those that are in plain sight. Any other is checked before its first model call."""
    seen.append(agent)
    check_tools(agent)
    for other in agent.handoffs:
        if isinstance(other, Agent) and not any(other is each for each in seen):
            _check_all(other, seen)


def _question(item: ToolApprovalItem) -> Asked:
    return question_about(item.call_id or "", item.name or "", item.arguments)
