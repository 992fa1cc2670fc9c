"""The test's side of `project/world.py`."""

import json
import uuid
from pathlib import Path

from tests.api.client import Thread, body_of
from tests.support.stack import DevStack

PROJECT = Path(__file__).with_name("project")


def stack_for(folder, project=PROJECT):
    variables = {
        "JOURNALS": str(folder),
        "AGENTVISOR_TEMPORAL_RUN_RESTART_INITIAL_INTERVAL": "0.05",
    }
    return DevStack(project, folder / "data", variables)


class AgentDriver(Thread):
    """A thread with one agent, and the journal of what that agent has done."""

    def __init__(self, stack, agent):
        super().__init__(stack.http, Thread.create(stack.http).id)
        self.agent = agent
        self._journal = Path(stack.extra_env["JOURNALS"], uuid.uuid4().hex[:12])
        self._journal.touch()

    def order(self, topic, **more):
        return self.run(self.agent, self.prompt(topic) | more)

    def prompt(self, topic):
        return {"prompt": f"{self._journal.name}:{topic}"}

    def trap(self, step, trouble):
        self._journal.with_name(f"{self._journal.name}.{step}.{trouble}").touch()

    def wake(self, route, body=None, **params):
        return self.join(body_of(self.post(route, body, params=params), 202))

    def open_questions(self):
        return [each for asked in self.read()["interrupts"].values() for each in asked]

    def shows(self, text):
        return text in json.dumps(self.read()["values"])

    def steps(self):
        return self._journal.read_text().split()[::2]

    def model_calls(self):
        return len(self._journal.with_suffix(".model").read_text().split())

    def keys(self):
        return self._journal.read_text().split()[1::2]
