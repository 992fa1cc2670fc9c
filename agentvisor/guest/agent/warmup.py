"""Work done once in the fork server, so that no agent process has to do it."""

import sys
from contextlib import suppress
from importlib import import_module

from agentvisor.langgraph.hosted.priming import prime_type_checks
from agentvisor.model.base import Frozen
from agentvisor.store.config import StoreConfig

_USUAL_IMPORTS = (
    "agentvisor.checkpoint",
    "agentvisor.idempotency",
    "agentvisor.langgraph.steps",
    "langchain_core.language_models.chat_models",
    "langchain_core.tools",
    "langchain_core.tracers.context",
    "langchain_core.tracers.langchain",
    "langchain_core.tracers.stdout",
    "langgraph.func",
    "langgraph.prebuilt",
)

_REPLY_MODELS = {
    "anthropic.types.message": "Message",
    "openai.types.chat.chat_completion": "ChatCompletion",
    "openai.types.chat.chat_completion_chunk": "ChatCompletionChunk",
}


def warm_up() -> None:
    for name in _USUAL_IMPORTS:
        import_module(name)
    StoreConfig.parse(None)
    for model in Frozen.__subclasses__():
        model.model_rebuild()


def follow_imports() -> None:
    """The part that an import of the project's may add to, or undo."""
    _build_reply_models()
    prime_type_checks()


def _build_reply_models() -> None:
    """Of the providers' SDKs that an agent has imported, which leave it to the first reply."""
    for module, name in _REPLY_MODELS.items():
        if module in sys.modules:
            with suppress(Exception):  # the SDK is the project's, and may be of any version
                getattr(sys.modules[module], name).model_rebuild()
