"""One turn of an `Agent`. Its deferred tool calls become the turn's questions."""

from collections.abc import AsyncIterable
from functools import partial
from typing import Any

from pydantic import TypeAdapter
from pydantic_ai import (
    AgentStreamEvent,
    BinaryContent,
    DeferredToolRequests,
    DeferredToolResults,
    ImageUrl,
    ModelMessagesTypeAdapter,
    PartDeltaEvent,
    PartStartEvent,
    RunContext,
    TextPart,
    TextPartDelta,
    ToolApproved,
    ToolCallPart,
    ToolDenied,
    UsageLimits,
    UserContent,
    UserError,
)
from pydantic_ai.capabilities import HandleDeferredToolCalls
from pydantic_ai.durable_exec import replay_scope

from agentvisor.model.errors import InvalidError
from agentvisor.pydantic_ai.engine import Durability, question_about, tool_label
from agentvisor.saves.replaying import (
    Asked,
    Image,
    ReplayingAgent,
    Reply,
    context_as,
    decide,
    most_model_calls,
    was_asked,
)
from agentvisor.saves.tokens import Tokens, wants_tokens
from agentvisor.saves.turn import STEPS, Turn

_STREAMS = "__streams__"
"""A streamed request is recorded in another form, so a turn keeps to the way that it began."""
_CONTENT = TypeAdapter[UserContent](UserContent)


class PydanticAgent(ReplayingAgent):
    def __init__(self, name: str, source: Any) -> None:
        super().__init__(name, source)
        try:
            Durability(name=name).for_agent(source)
        except UserError as error:
            raise InvalidError(f"agent {name!r} cannot be made durable: {error}") from error

    def content_of(self, block: Any) -> Any:
        match block:
            case Image(url):
                return (
                    BinaryContent.from_data_uri(url) if url.startswith("data:") else ImageUrl(url)
                )
            case str() | {"kind": _}:  # any other object would pass for a `CachePoint`
                return _CONTENT.validate_python(block)
        return None

    async def converse(self, turn: Turn, history: list[Any], prompt: Any) -> Reply:
        if wants_tokens(turn.attempt) and not turn.get(STEPS):
            turn.save({_STREAMS: True})
        handler = partial(_pass_on, turn) if turn.get(_STREAMS) else None
        limits = UsageLimits(request_limit=most_model_calls(turn, UsageLimits().request_limit))

        async def answer(_: RunContext[Any], requests: DeferredToolRequests) -> DeferredToolResults:
            return _results(turn, requests)

        with replay_scope():
            result = await self.source.run(
                prompt,
                message_history=ModelMessagesTypeAdapter.validate_python(history),
                deps=context_as(self.source.deps_type, turn),
                usage_limits=limits,
                capabilities=[
                    Durability(name=self.name, event_stream_handler=handler),
                    HandleDeferredToolCalls(answer),
                ],
            )
        messages = ModelMessagesTypeAdapter.dump_python(result.all_messages(), mode="json")
        return Reply(messages, result.output)


def _results(turn: Turn, requests: DeferredToolRequests) -> DeferredToolResults:
    def ran_unasked(call: ToolCallPart) -> bool:
        is_saved = turn.has_saved(tool_label(call.tool_name, call.tool_call_id))
        return is_saved and not was_asked(turn, question_about(call))

    asking = [call for call in requests.approvals if not ran_unasked(call)]
    answers = iter(decide(turn, [*map(question_about, asking), *map(_result_of, requests.calls)]))
    decided = {call.tool_call_id: _approval(next(answers)) for call in asking}
    return DeferredToolResults(
        approvals={c.tool_call_id: decided.get(c.tool_call_id, True) for c in requests.approvals},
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
