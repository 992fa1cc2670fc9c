"""A thread with no stack: the real log in a folder, and a real process for each attempt."""

import gc
import math
import multiprocessing
import os
import signal
import uuid
from datetime import UTC, datetime
from types import SimpleNamespace

from agentvisor.guest.agent.attempt import AttemptRunner
from agentvisor.guest.messages import RunJob
from agentvisor.hosting import host as hosts
from agentvisor.hosting import marks
from agentvisor.hosting.session import Session
from agentvisor.model.attempts import Ending, Ticket
from agentvisor.model.classify import Evidence
from agentvisor.model.runs import RunRequest, RunSpec
from agentvisor.model.settings import Settings
from agentvisor.storage import documents
from agentvisor.storage.blobs import open_store
from tests.support.logs import FaultyStore, World

_FORK = multiprocessing.get_context("fork")


class ForkedThread:
    """`load` gives the agent, and is called in each process."""

    def __init__(self, folder, load):
        self._world = World(store=open_store(folder.as_uri()))
        self._loader = SimpleNamespace(load_to_run=lambda _: load(), settings=Settings())
        self._load = load
        self._attempts = 0

    def edit(self, **arguments):
        _in_process(lambda: self._load().query(self._host(0), "edit", arguments))

    def look(self):
        """Where it stands, and its state with its subgraphs'."""

        def read():
            agent, host = self._load(), self._host(0)
            return agent.query(host, "standing", {}), agent.query(
                host, "state", {"subgraphs": True}
            )

        return _in_process(read)

    def run(self, kills=(), **fields):
        """Each of `kills` ends one attempt at a commit: `(number, "before" or "after")`.

        Returns the last attempt's ending, and its failure.
        """
        spec, now = RunSpec(agent="agent", **fields), datetime.now(UTC)
        request = RunRequest(run_id=str(uuid.uuid4()), spec=spec, created_at=now)
        for kill in (*kills, None):
            self._attempts += 1
            ticket = Ticket(
                thread_id="thread",
                generation="g",
                run_id=request.run_id,
                number=self._attempts,
                issued_at=now,
                time_left=60,
                heartbeat_timeout=60,
            )
            assert marks.begin(self._world.open(), ticket)
            done = _in_process(self._attempt, ticket, request, kill)
            seen = Evidence(reported=done.kind) if done else Evidence(exit_code=-signal.SIGKILL)
            mark = marks.end(self._world.open(), ticket, lambda m, s=seen: marks.ending_of(s, m))
            if (ending := Ending.model_validate_json(mark.ending)).kind != "crash":
                return ending, done and done.failure
        raise AssertionError("an attempt died that nothing killed")

    def _attempt(self, ticket, request, kill):
        def hook(moment, operation, _):
            if operation == "create" and kill == (store.counts["create"], moment):
                os.kill(os.getpid(), signal.SIGKILL)

        store = FaultyStore(self._world.store, hook)
        job = RunJob(None, ticket, math.inf, 0, documents.encode(request), False)
        link = SimpleNamespace(send=lambda _: None)
        return AttemptRunner(self._loader, job, self._host(ticket.number, store), link).run()

    def _host(self, attempt, store=None):
        log, settings = self._world.open(store), self._loader.settings
        session = Session("thread", log, settings, pending_writes=True, attempt=attempt)
        hosts.current = hosts.Host(session, None)
        return hosts.current


def _in_process(work, *arguments):
    """What `work` returns or raises. None if it was killed."""

    def serve():
        gc.disable()  # which would copy the test's whole heap
        try:
            sending.send(work(*arguments))
        except Exception as error:
            sending.send(error)
        os._exit(0)

    receiving, sending = _FORK.Pipe(duplex=False)
    process = _FORK.Process(target=serve)
    process.start()
    sending.close()
    try:
        result = receiving.recv()
    except EOFError:
        result = None
    process.join()
    if isinstance(result, Exception):
        raise result
    return result
