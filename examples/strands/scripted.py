"""Stands in for a model, so that the example needs no key."""

import json

from strands.models import Model


class ScriptedModel(Model):
    """Calls `refund` on the prompt's last word, and then reports the result."""

    async def stream(self, messages, *args, **kwargs):
        latest = messages[-1]["content"][0]
        yield {"messageStart": {"role": "assistant"}}
        if result := latest.get("toolResult"):
            yield {"contentBlockDelta": {"delta": {"text": result["content"][0]["text"]}}}
        else:
            call = {"name": "refund", "toolUseId": f"call-{len(messages)}"}
            arguments = json.dumps({"order": latest["text"].split()[-1]})
            yield {"contentBlockStart": {"start": {"toolUse": call}}}
            yield {"contentBlockDelta": {"delta": {"toolUse": {"input": arguments}}}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "end_turn" if result else "tool_use"}}

    def get_config(self):
        return {}

    def update_config(self, **config):
        raise NotImplementedError

    def structured_output(self, *args, **kwargs):
        raise NotImplementedError
