"""What a run inherits from its assistant and its thread. It is fixed when the run is accepted."""

from agentvisor.assistants.directory import Assistants
from agentvisor.assistants.records import Assistant, AssistantVersion
from agentvisor.model.runs import RunSpec
from agentvisor.model.threads import ThreadStatus
from agentvisor.runs.read import last_spec
from agentvisor.threads.thread import Thread

# In `configurable`, these are the runtime's own, and no setting of the agent's.
_RESERVED = ("__", "checkpoint_", "langgraph_auth_", "thread_id", "run_id")


def inheriting(
    asked: RunSpec, assistants: Assistants, assistant: Assistant, thread: Thread
) -> RunSpec:
    """Merges by top-level key. The run wins over the thread, and the thread over the assistant."""
    asked = asked.evolve(assistant_id=None if assistant.is_default else assistant.id)
    metadata = thread.metadata | asked.config.get("metadata", {}) | asked.metadata
    if assistant.is_stored:
        version = _version_for(asked, assistants, assistant, thread)
        asked, metadata = _over(version, asked), version.metadata | metadata
    return asked.evolve(metadata=metadata)


def intent_of(asked: RunSpec, assistant: Assistant) -> RunSpec:
    """What tells a repeat of a call: only what the caller chose, which no later edit changes."""
    return asked if assistant.is_default else asked.evolve(agent=assistant.id)


def _version_for(
    asked: RunSpec, assistants: Assistants, assistant: Assistant, thread: Thread
) -> AssistantVersion:
    """A run that carries on from a pause keeps the version that the paused run had."""
    carries_on = asked.input is None and thread.summary.status is ThreadStatus.INTERRUPTED
    paused = last_spec(thread) if carries_on else None
    if paused is None or paused.assistant_id != asked.assistant_id:
        return assistant.current
    number = paused.assistant_version or 1
    # The assistant may have been deleted and made again, with fewer versions.
    is_kept = number <= len(assistant.history)
    return assistants.version(assistant, number) if is_kept else assistant.current


def _over(version: AssistantVersion, asked: RunSpec) -> RunSpec:
    # A run's setting overrides the assistant's under both names, whichever of them it was given by.
    configurable = asked.config.get("configurable", {})
    context = asked.context
    if isinstance(context, dict | None):
        settings = {k: v for k, v in configurable.items() if not k.startswith(_RESERVED)}
        configurable = (context or {}) | configurable
        context = version.context | settings | (context or {})
    config = version.config | asked.config
    config["configurable"] = version.config.get("configurable", {}) | configurable
    return asked.evolve(
        agent=version.agent, assistant_version=version.number, config=config, context=context
    )
