"""The files through which a test and its agent's processes talk: a plan, and a journal."""

import json
from pathlib import Path
from typing import NamedTuple

FOLDER_VARIABLE = "AGENTVISOR_CRASH_TEST_FOLDER"


class Plan(NamedTuple):
    kill_at: str | int | None
    environment: dict[str, str]
    """What the test has set since the stack started."""


class PlannedStep(NamedTuple):
    name: str
    identity: str
    is_fatal: bool


class Files:
    def __init__(self, folder: Path, thread_id: str) -> None:
        self._plan = folder / f"{thread_id}.plan"
        self._journal = folder / f"{thread_id}.journal"

    def write_plan(self, plan: Plan) -> None:
        self._plan.write_text(json.dumps(plan))
        self._journal.touch()

    def read_plan(self) -> Plan:
        return Plan(*json.loads(self._plan.read_text()))

    def note(self, step: PlannedStep) -> None:
        with self._journal.open("a") as journal:
            journal.write(json.dumps(step) + "\n")

    def steps(self) -> list[PlannedStep]:
        return [PlannedStep(*json.loads(line)) for line in self._journal.read_text().splitlines()]
