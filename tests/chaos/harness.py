"""One chaos run. It hosts the stack of `agentvisor dev`, so a process can make only one."""

import os
import random
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from unittest.mock import patch

import httpx

from agentvisor.local import stack
from agentvisor.local.demo.bank import Bank
from agentvisor.local.lambdas import sandbox
from agentvisor.local.lambdas.host import LambdaHost
from agentvisor.local.ports import free_ports
from tests.chaos import petitioners
from tests.chaos.caches import Notes, Project
from tests.chaos.customers import Customer
from tests.chaos.faults import MIX, Faults
from tests.chaos.guests import Guests
from tests.chaos.servers import AGENTVISOR, Minio, cause_outages, compact_repeatedly
from tests.conftest import pytest_configure as isolate_environment
from tests.guest.forking import ForkedSandbox
from tests.support.servers import fresh_s3_url


@dataclass(frozen=True)
class Options:
    seed: int
    faults: int
    threads: int
    store: str
    only: tuple[str, ...]
    agent: str
    heartbeat_timeout: float
    sandboxes: int
    runs_at_once: int
    patience: float = 600

    @property
    def kinds(self):
        return self.only or [k for k in MIX if self.store == "minio" or not k.endswith("s3")]

    @property
    def poll_interval(self):
        """Callers slow down as they multiply, so that their polling leaves the stack some CPU."""
        return min(self.threads, self.runs_at_once) / 16

    @property
    def gc_grace(self):
        """Shorter than a freeze, so that a guest can thaw to find its segments collected."""
        return self.heartbeat_timeout / 2


def run(options, folder, say):
    """Returns the evidence, as JSON."""
    isolate_environment()
    os.environ.update(_settings(options))
    faults = Faults(options.faults, options.kinds)
    project = Project(faults, folder / "project")
    guests = Guests(faults, project, options.seed, options.heartbeat_timeout, options.sandboxes)
    with ExitStack() as parts:
        minio = parts.enter_context(Minio(folder / "minio"))
        if options.store == "minio":
            os.environ["AWS_ENDPOINT_URL_S3"] = minio.start()
            os.environ["AGENTVISOR_STORAGE_URL"] = fresh_s3_url()
        bank = parts.enter_context(Bank(guests.on_bank_call))
        url = _start_stack(parts, folder, guests, options)
        http = parts.enter_context(httpx.Client(base_url=url, timeout=60, trust_env=False))
        turns = threading.Semaphore(options.runs_at_once)
        notes = Notes(faults, guests)
        shared = bank.url, faults, turns, options
        petitions = -(-options.threads // 8) if set(petitioners.KINDS) & set(options.kinds) else 0
        customers = [
            Customer(http, f"t{number:02}", *shared, notes=notes, project=project)
            for number in range(options.threads - petitions)
        ]
        tellers = [petitioners.Petitioner(http, f"p{n:02}", *shared) for n in range(petitions)]
        pool = ThreadPoolExecutor(options.threads + 2)
        parts.callback(faults.over.set)

        started = time.monotonic()
        rng = random.Random(f"{options.seed}/outages")
        outages = pool.submit(cause_outages, faults, rng, guests, minio, options.heartbeat_timeout)
        rng = random.Random(f"{options.seed}/compaction")
        compaction = pool.submit(compact_repeatedly, faults, rng, options.gc_grace)
        work = [pool.submit(customer.work) for customer in customers + tellers]
        # The first two end with the last fault, or when the harness itself has failed.
        while not (ended := wait([outages, compaction], 10, "FIRST_COMPLETED").done):
            if all(future.done() for future in work):  # every caller has given up
                break
            to_come = ", ".join(f"{n} {kind}" for kind, n in faults.outstanding.most_common(3))
            say(f"{time.monotonic() - started:5.0f} s {len(faults.hits):5} hit; to come: {to_come}")
        faults.over.set()
        for future in (*ended, *work, outages):
            future.result()
        guests.join()

        return {
            "options": asdict(options),
            "compactions": compaction.result(),
            "seconds": time.monotonic() - started,
            "faults": faults.hits,
            "ledger": [asdict(call) for call in bank.ledger.calls],
            "threads": dict(pool.map(lambda c: (c.thread_id, c.testify()), customers)),
            "petitions": dict(pool.map(lambda c: (c.thread_id, c.testify()), tellers)),
            "verify": _verify(),
        }


def _settings(options):
    settings = {
        "STORAGE_GC_GRACE": options.gc_grace,
        "TEMPORAL_HEARTBEAT_TIMEOUT": options.heartbeat_timeout,
        "TEMPORAL_MAX_CHECKPOINT_HISTORY": 10,
        "TEMPORAL_MAX_RUN_HISTORY": 0,
        # With restarts to spare, any run that fails for a cause not its own is a finding.
        "TEMPORAL_RUN_RESTART_MAX_ATTEMPTS": 100,
        "TEMPORAL_RUN_RESTART_INITIAL_INTERVAL": 0.1,
        "TEMPORAL_RUN_RESTART_MAX_INTERVAL": 2,
    }
    return {f"AGENTVISOR_{name}": str(value) for name, value in settings.items()}


def _start_stack(parts, folder, guests, options):
    class TappedHost(LambdaHost):
        def __init__(self, function, *arguments, **keywords):
            throttled = replace(function, max_events=options.sandboxes, max_calls=1)
            super().__init__(throttled, *arguments, **keywords)
            guests.tap(self.pool)

    parts.enter_context(patch.object(sandbox, "Child", ForkedSandbox))
    with patch.object(stack, "LambdaHost", TappedHost):
        local = stack.Options(
            folder / "project" / "langgraph.json", folder / "data", *free_ports(3)
        )
        return parts.enter_context(stack.run_stack(local)).url


def _verify():
    result = subprocess.run([*AGENTVISOR, "verify"], capture_output=True, text=True)
    return {"status": result.returncode, "output": result.stdout + result.stderr}
