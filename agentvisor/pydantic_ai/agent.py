"""One turn of an `Agent`. Its deferred tool calls become the turn's questions."""

from collections.abc import AsyncIterable
from functools import partial
from typing import Any

from pydantic import TypeAdapter
from pydantic_ai import (
    AgentStreamEvent,
    DeferredToolRequests,
    DeferredToolResults,
    ModelMessagesTypeAdapter,
    PartDeltaEvent,
    PartStartEvent,
    RunContext,
    TextPart,
    TextPartDelta,
    ToolApproved,
    ToolCallPart,
    ToolDenied,
    UserContent,
    UserError,
)
from pydantic_ai.capabilities import HandleDeferredToolCalls
from pydantic_ai.durable_exec import replay_scope

from agentvisor.model.errors import InvalidError
from agentvisor.pydantic_ai.engine import Durability
from agentvisor.saves.replaying import Asked, ReplayingAgent, Reply, approval_of, decide
from agentvisor.saves.tokens import Tokens, wants_tokens
from agentvisor.saves.turn import STEPS, Turn

_STREAMS = "__streams__"
"""A streamed request is recorded in another form, so a turn keeps to the way that it began."""
_PROMPT = TypeAdapter[str | list[UserContent]](str | list[UserContent])


class PydanticAgent(ReplayingAgent):
    def __init__(self, name: str, source: Any) -> None:
        super().__init__(name, source)
        try:
            Durability(name=name).for_agent(source)
        except UserError as error:
            raise InvalidError(f"agent {name!r} cannot be made durable: {error}") from error

    async def converse(self, turn: Turn, history: list[Any], prompt: Any) -> Reply:
        if wants_tokens(turn.attempt) and not turn.get(STEPS):
            turn.save({_STREAMS: True})
        handler = partial(_pass_on, turn) if turn.get(_STREAMS) else None
        context = turn.attempt.spec.context

        async def answer(_: RunContext[Any], requests: DeferredToolRequests) -> DeferredToolResults:
            return _results(turn, requests)

        with replay_scope():
            result = await self.source.run(
                _PROMPT.validate_python(prompt),
                message_history=ModelMessagesTypeAdapter.validate_python(history),
                deps=TypeAdapter(self.source.deps_type).validate_python(context)
                if context
                else None,
                capabilities=[
                    Durability(name=self.name, event_stream_handler=handler),
                    HandleDeferredToolCalls(answer),
                ],
            )
        messages = ModelMessagesTypeAdapter.dump_python(result.all_messages(), mode="json")
        return Reply(messages, result.output)


def _results(turn: Turn, requests: DeferredToolRequests) -> DeferredToolResults:
    approvals = [
        approval_of(call.tool_call_id, call.tool_name, call.args_as_dict(), may_edit=True)
        for call in requests.approvals
    ]
    answers = iter(decide(turn, [*approvals, *map(_result_of, requests.calls)]))
    return DeferredToolResults(
        approvals={call.tool_call_id: _approval(next(answers)) for call in requests.approvals},
        calls={call.tool_call_id: next(answers) for call in requests.calls},
    )


def _result_of(call: ToolCallPart) -> Asked:
    value = {"question": f"What does {call.tool_name} return?", "args": call.args_as_dict()}
    return Asked(call.tool_call_id, value, {"title": "Result, as JSON"})


def _approval(decision: dict[str, Any]) -> ToolApproved | ToolDenied:
    if decision["type"] == "reject":
        return ToolDenied(decision["message"]) if decision.get("message") else ToolDenied()
    is_edit = decision["type"] == "edit"
    return ToolApproved(override_args=decision["edited_action"]["args"] if is_edit else None)


async def _pass_on(turn: Turn, _: RunContext[Any], events: AsyncIterable[AgentStreamEvent]) -> None:
    tokens = Tokens(turn.attempt)
    async for event in events:
        match event:
            case PartStartEvent(part=TextPart(content=text)):
                tokens.add(text)
            case PartDeltaEvent(delta=TextPartDelta(content_delta=text)):
                tokens.add(text)
