"""Stands in for a model, so that the example needs no key."""

from google.adk.models import BaseLlm, LlmResponse
from google.genai import types


class ScriptedModel(BaseLlm):
    """Calls `refund` on the prompt's last word, and then reports the result."""

    model: str = "scripted"

    async def generate_content_async(self, llm_request, stream=False):
        latest = llm_request.contents[-1].parts[0]
        if latest.function_response:
            part = types.Part(text=latest.function_response.response.get("result", "declined"))
        else:
            arguments = {"order": latest.text.split()[-1]}
            part = types.Part.from_function_call(name="refund", args=arguments)
        yield LlmResponse(content=types.Content(role="model", parts=[part]))
