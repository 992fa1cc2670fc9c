"""Pydantic AI's own suite for durable engines, on a real turn and a real log in this process."""

import time
from dataclasses import replace
from types import SimpleNamespace

import pytest
from pydantic_ai.durable_exec.conformance import DurableEngineSuite, EngineRun

from agentvisor.hosting.host import Attempt, Host
from agentvisor.hosting.pace import Pace
from agentvisor.model.runs import RunSpec
from agentvisor.model.settings import Settings
from agentvisor.place.claim import open_place, url_of
from agentvisor.place.directory import Place
from agentvisor.place.sessions import PlaceSessions
from agentvisor.pydantic_ai.engine import Durability
from agentvisor.saves import turn as turns
from agentvisor.storage.format.records import Begin


class Engine:
    name = "AgentVisor"

    def __init__(self, folder):
        self.sessions = PlaceSessions(Place(open_place(url_of(folder), claiming=True), Settings()))
        self.runs = []

    def durability(self):
        return Durability()

    async def run(self, agent, prompt):
        return await self.attempt(agent, prompt, {})

    async def recover(self, run, *, after=None):
        agent, prompt, steps = self.runs[int(run.id)]
        return await self.attempt(agent, prompt, dict(list(steps.items())[:after]))

    async def attempt(self, agent, prompt, steps):
        """On a thread of its own, which holds what a crash after `steps` would have left."""
        thread_id = str(len(self.runs))
        session = self.sessions.create(thread_id)
        pace = Pace(time.monotonic() + 3600, 0, 0, lambda _: None)
        attempt = Attempt("run", RunSpec(agent="a"), pace, SimpleNamespace(modes=()), False, None)
        host = Host(session, attempt)
        host.commit(Begin(0, "run", 0, b""))
        turns.Turn(host, attempt, lambda: None).save({turns.STEPS: steps})
        attempt = replace(attempt, applied=True)
        turn = turns.current = turns.Turn(host, attempt, lambda: None)
        turn.take_up()
        try:
            output = (await agent.run(prompt)).output
        except Exception as error:
            output = error
        finally:
            turns.current = None
        self.runs.append((agent, prompt, turn.get(turns.STEPS)))
        return EngineRun(thread_id, output, list(turn.get(turns.STEPS)))


class TestEngine(DurableEngineSuite):
    @pytest.fixture
    def anyio_backend(self):
        return "asyncio"

    @pytest.fixture
    def engine(self, tmp_path):
        return Engine(tmp_path / "place")
