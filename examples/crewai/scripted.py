"""Stands in for a model, so that the example needs no key."""

from crewai import BaseLLM


class ScriptedModel(BaseLLM):
    def call(self, messages, *args, **kwargs):
        return "Final Answer: The order is within the policy."
