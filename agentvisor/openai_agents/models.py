"""Models whose every call is a step of the turn."""

from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from agents import Model, ModelBehaviorError, ModelProvider, ModelResponse, Usage
from openai.types.responses import Response, ResponseCompletedEvent, ResponseUsage

from agentvisor.saves.tokens import Tokens, wants_tokens
from agentvisor.saves.turn import Packing, Turn

_COUNTS = ("input_tokens", "output_tokens", "total_tokens")


class SavedModels(ModelProvider):
    """For agents that give their model by name."""

    def __init__(self, turn: Turn, provider: ModelProvider) -> None:
        self._turn, self._provider = turn, provider

    def get_model(self, model_name: str | None) -> Model:
        return SavedModel(self._turn, self._provider.get_model(model_name))


class SavedModel(Model):
    def __init__(self, turn: Turn, model: Model) -> None:
        self._turn, self._model = turn, model

    def get_default_model_settings(self) -> Any:
        return self._model.get_default_model_settings()

    def get_retry_advice(self, request: Any) -> Any:
        return self._model.get_retry_advice(request)

    async def close(self) -> None:
        await self._model.close()

    async def get_response(self, *args: Any, **kwargs: Any) -> ModelResponse:
        call = self._streamed if wants_tokens(self._turn.attempt) else self._model.get_response
        work = partial(call, *args, **kwargs)
        response: ModelResponse = await self._turn.once_async("model", work, _PACKING)
        return response

    async def stream_response(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        """For an agent that a tool streams. It gets each reply whole, as a replay must give it."""
        reply = await self.get_response(*args, **kwargs)
        usage = ResponseUsage.construct(**{name: getattr(reply.usage, name) for name in _COUNTS})
        whole = Response.construct(id=reply.response_id, output=reply.output, usage=usage)
        yield ResponseCompletedEvent(type="response.completed", response=whole, sequence_number=0)

    async def _streamed(self, *args: Any, **kwargs: Any) -> ModelResponse:
        tokens, whole = Tokens(self._turn.attempt), None
        async for event in self._model.stream_response(*args, **kwargs):
            if event.type == "response.output_text.delta":
                tokens.add(event.delta)
            elif event.type == "response.completed":
                whole = event.response
        if whole is None:
            raise ModelBehaviorError("the model's stream ended before its response was complete")
        counts: dict[str, Any] = {name: getattr(whole.usage, name, 0) for name in _COUNTS}
        return ModelResponse(list(whole.output), Usage(requests=1, **counts), whole.id)


def _pack(response: ModelResponse) -> dict[str, Any]:
    return {
        "id": response.response_id,
        "output": [item.model_dump(mode="json", exclude_unset=True) for item in response.output],
        "usage": {name: getattr(response.usage, name) for name in ("requests", *_COUNTS)},
        "end_turn": response.end_turn,
    }


def _unpack(packed: dict[str, Any]) -> ModelResponse:
    # As the OpenAI client reads a reply, which keeps the fields that it does not know.
    output = list(Response.construct(output=packed["output"]).output)
    return ModelResponse(
        output, Usage(**packed["usage"]), packed["id"], end_turn=packed["end_turn"]
    )


_PACKING = Packing(_pack, _unpack)
