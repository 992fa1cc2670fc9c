"""Work done once in the fork server, so that no agent process has to do it."""

from importlib import import_module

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


def warm_up() -> None:
    for name in _USUAL_IMPORTS:
        import_module(name)
    StoreConfig.model_rebuild()
    for model in Frozen.__subclasses__():
        model.model_rebuild()
