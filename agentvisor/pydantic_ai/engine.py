"""A durable engine, by Pydantic AI's own kit for them: each of its units is a step of the turn."""

from collections.abc import Awaitable, Callable
from typing import Any

from pydantic_ai import ApprovalRequired, RunContext, ToolCallPart, ToolDefinition
from pydantic_ai.durable_exec import (
    JSON_CODEC,
    BaseDurabilityCapability,
    DurabilityEngineSpec,
    DurableOperationId,
    EventStreamHandlerId,
    JournalCallableOperationBackend,
    ModelRequestId,
    RoleBasedOperationConfig,
    ToolsetCallToolId,
    record_durable_unit,
)

from agentvisor.saves import turn as turns
from agentvisor.saves.replaying import Asked, approval_of, was_asked
from agentvisor.saves.running import Stop
from agentvisor.saves.turn import Packing

_NO_CONFIG = RoleBasedOperationConfig(model=None, event=None, capability=None, tool=None)


class Durability(BaseDurabilityCapability[Any]):
    engine_spec = DurabilityEngineSpec(
        engine_name="AgentVisor",
        durable_unit_noun="step",
        durable_container_noun="turn",
        codec=JSON_CODEC,
        control_flow_error_types=(Stop,),
    )

    @property
    def in_durable_context(self) -> bool:
        return turns.current is not None

    def get_durable_operation_backend(self) -> "_Steps":
        return _Steps(agent_name=self.name, config=_NO_CONFIG)

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any
    ) -> Any:
        """A call that was asked about waits for its answer, even if nothing asks for it now."""
        turn, label = turns.current, tool_label(call.tool_name, call.tool_call_id)
        is_unapproved = turn and not (ctx.tool_call_approved or turn.has_saved(label))
        if turn and is_unapproved and was_asked(turn, question_about(call)):
            raise ApprovalRequired
        return await super().before_tool_execute(ctx, call=call, tool_def=tool_def, args=args)


def question_about(call: ToolCallPart) -> Asked:
    return approval_of(call.tool_call_id, call.tool_name, call.args_as_dict(), may_edit=True)


def tool_label(name: str, call_id: str) -> str:
    return f"{name}@{call_id}"


class _Steps(JournalCallableOperationBackend[None]):
    async def execute(
        self,
        *,
        operation_id: DurableOperationId,
        name: str,
        body: Callable[[], Awaitable[object]],
        cache_key: tuple[object, ...],
        config: None,
    ) -> object:
        assert turns.current is not None
        if isinstance(operation_id, EventStreamHandlerId):  # ours, which only passes tokens on
            return await body()
        has_run = False

        async def work() -> object:
            nonlocal has_run
            has_run = True
            return await body()

        label = _label(operation_id, name, cache_key)
        result = await turns.current.once_async(label, work, Packing())
        record_durable_unit(executed=has_run)  # which keeps a replayed unit out of its traces
        return result


def _label(operation_id: DurableOperationId, name: str, cache_key: tuple[object, ...]) -> str:
    """Units of parallel tool calls start in any order, so each is named after its call."""
    if isinstance(operation_id, ModelRequestId):
        return "model"
    is_tool = isinstance(operation_id, ToolsetCallToolId)
    label = name.rpartition(":")[2] if is_tool else name.partition("__")[2]
    calls = (part.tool_call_id for part in cache_key if isinstance(part, RunContext))
    return tool_label(label, call) if (call := next(calls, None)) else label
