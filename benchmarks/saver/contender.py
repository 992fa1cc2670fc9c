"""A saver that runs a workload on a thread of its own, and keeps its own time."""

import time
from abc import ABC, abstractmethod
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver

from benchmarks.saver.workloads import State, Workload, new_config
from benchmarks.support.meter import Meter


class Contender(ABC):
    meter: Meter | None = None
    is_timed = True

    def __init__(
        self, name: str, workload: Workload, saver: BaseCheckpointSaver[Any], *, delta: bool = False
    ) -> None:
        self.name = name
        self.workload = workload
        self.config = new_config()
        self.thread_id: str = self.config["configurable"]["thread_id"]
        self.graph = workload.build(delta).compile(checkpointer=saver)
        self.wall = self.cpu = 0.0

    def play(self, turn: State) -> None:
        wall, cpu = time.perf_counter(), time.process_time()
        self.graph.invoke(turn, self.config, durability="sync")
        self.settle()
        self.wall += time.perf_counter() - wall
        self.cpu += time.process_time() - cpu

    def settle(self) -> None:  # noqa: B027 (most savers do nothing in the background)
        """Finish background work, so that it is not charged to whoever plays next."""

    def check(self) -> None:
        if self.graph.get_state(self.config).values != self.workload.expected:
            raise AssertionError(f"{self.name} has the wrong state after {self.workload.name}")

    @abstractmethod
    def stored(self) -> int:
        """The bytes that it holds now."""
