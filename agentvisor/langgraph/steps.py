"""Naming the running task, for `agentvisor.idempotency_key`."""

from typing import Any

from langgraph.config import get_config

from agentvisor.langgraph import private_api
from agentvisor.langgraph.saver.address import Address, configurable
from agentvisor.langgraph.saver.checkpointer import AgentVisorCheckpointer


def current_step() -> list[Any] | None:
    try:
        config = get_config()
    except RuntimeError:
        return None
    task = private_api.task_of(config)
    if task is None:
        return None
    saver = private_api.checkpointer_of(config)
    if not isinstance(saver, AgentVisorCheckpointer):
        return [task.thread_id, task.task_id]
    thread_id = Address.of(config).thread_id
    saved = {
        namespace: checkpoint_id
        for namespace, checkpoint_id in configurable(config)["checkpoint_map"].items()
        if saver.backend.has_loaded(config, namespace)
    }
    if private_api.durability_of(config) != "exit":
        # A task's id derives from its checkpoint's, and survives a crash only if that does.
        # LangGraph starts an entrypoint, or a branch, without waiting for the save.
        saver.backend.await_saved(config, list(saved.items()))
    if task.checkpoint_id in saved.values():
        return [thread_id, task.task_id]
    # A subgraph compiled with `checkpointer=False` draws new ids each time that it runs, so the
    # task is named by where it stands under the task that called it.
    metadata = config["metadata"]
    caller = task.checkpoint_ns.rpartition(":")[0]
    return [thread_id, caller, metadata["langgraph_step"], str(metadata["langgraph_path"])]
