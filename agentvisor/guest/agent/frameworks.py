"""Telling which framework an agent is from, without importing any that the project does not."""

import os
import tempfile
from importlib import import_module
from typing import Any, NamedTuple

from agentvisor.hosting.host import Agent


class _Framework(NamedTuple):
    extra: str
    """With `_` for `-`, also the name of its adapter's package."""
    package: str
    hostable: tuple[str, ...]
    """The names of the classes that can be hosted."""


_FRAMEWORKS = (
    _Framework("strands", "strands", ("Agent", "Graph", "Swarm")),
    _Framework("adk", "google.adk", ("BaseNode", "App")),
    _Framework("crewai", "crewai", ("Crew", "Flow", "CrewBaseMeta")),
    _Framework("pydantic-ai", "pydantic_ai", ("AbstractAgent",)),
    _Framework("openai-agents", "agents", ("AgentBase",)),
)

# Strands and ADK export nothing until they are told where to. The others call home unless told not.
_QUIET = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}


def adapted(name: str, source: Any) -> Agent | None:
    classes = [*type(source).__mro__, *(source.__mro__ if isinstance(source, type) else ())]
    for framework in _FRAMEWORKS:
        if any(
            each.__name__ in framework.hostable and _is_within(each.__module__, framework.package)
            for each in classes
        ):
            adapter = import_module(f"agentvisor.{framework.extra.replace('-', '_')}")
            agent: Agent = adapter.adapt(name, source)
            return agent
    return None


def missing_extra(error: BaseException) -> str | None:
    """The extra that would install what an agent failed to import."""
    missing = error.name if isinstance(error, ModuleNotFoundError) else None
    return next((f.extra for f in _FRAMEWORKS if missing and _is_within(f.package, missing)), None)


def prepare_environment() -> None:
    """What the project has set stands."""
    for name, value in _QUIET.items():
        os.environ.setdefault(name, value)
    if not os.access(os.path.expanduser("~"), os.W_OK):  # as on Lambda. CrewAI writes there
        os.environ["HOME"] = tempfile.gettempdir()


def _is_within(module: str, package: str) -> bool:
    return f"{module}.".startswith(f"{package}.")
