"""LangGraph's in-memory saver, making the requests that AgentVisor's promises need of a bucket."""

import uuid

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)
from langgraph.checkpoint.memory import InMemorySaver

from agentvisor.environment import load_settings
from agentvisor.storage.blobs import open_store
from agentvisor.storage.log.segment import segment_key
from benchmarks.saver.contender import Contender
from benchmarks.saver.workloads import Workload


class Bare(Contender):
    def __init__(self, workload: Workload) -> None:
        super().__init__("Requests alone", workload, _RequestingSaver())

    def stored(self) -> int:
        return 0


class _RequestingSaver(InMemorySaver):
    """It looks for a newer commit as a run starts, and puts one byte for each step."""

    def __init__(self) -> None:
        super().__init__()
        self._store = open_store(load_settings().storage.url).under(f"{uuid.uuid4().hex}/")
        self._position = 0

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        self._store.get(segment_key(self._position + 1))
        return super().get_tuple(config)

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        if metadata["source"] != "input":  # which shares the commit that follows it
            self._position += 1
            self._store.create(segment_key(self._position), b".")
        return super().put(config, checkpoint, metadata, new_versions)
