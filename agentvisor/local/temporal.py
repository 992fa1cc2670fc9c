"""Temporal's own development server, with its state in one SQLite file."""

import asyncio
import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from agentvisor.local.ports import LOOPBACK
from agentvisor.local.processes import Service
from agentvisor.local.programs import TEMPORAL
from agentvisor.model.errors import UnavailableError

NAMESPACE = "default"

_START_TIMEOUT = 60
_ONE_MACHINE = {
    # The worker that schedules an activity is handed it in the reply, and need not poll for it.
    "system.enableActivityEagerExecution": True,
    # Or three in five of its queries would be for the same list of search attributes.
    "system.forceSearchAttributesCacheRefreshOnRead": False,
    "matching.numTaskqueueReadPartitions": 1,
    "matching.numTaskqueueWritePartitions": 1,
}


@contextmanager
def temporal_server(
    folder: Path,
    port: int,
    ui_port: int | None,
    search_attributes: Mapping[str, str],
    dynamic_config: Mapping[str, object] | None = None,
) -> Iterator[Service]:
    """Run a server that keeps its database and log in `folder`. Enters once it takes workflows."""
    command = [str(TEMPORAL.find()), "server", "start-dev", "--ip", LOOPBACK, "--port", str(port)]
    command += ["--db-filename", str(folder / "temporal.db"), "--log-level", "error"]
    command += ["--sqlite-pragma", "journal_mode=WAL"]  # as durable, for a fifth less work
    command += ["--ui-port", str(ui_port)] if ui_port else ["--headless"]
    command += [f"--search-attribute={name}={kind}" for name, kind in search_attributes.items()]
    values = {**_ONE_MACHINE, **(dynamic_config or {})}
    command += (f"--dynamic-config-value={k}={json.dumps(v)}" for k, v in values.items())
    env = {name: value for name, value in os.environ.items() if not name.startswith("TEMPORAL_")}
    env["TEMPORAL_VERSION_CHECK_DISABLED"] = "1"

    log_file = folder / "temporal.log"
    with log_file.open("wb") as output:
        server = Service("Temporal server", command, env, output=output)
        try:
            deadline = time.monotonic() + _START_TIMEOUT
            while not asyncio.run(_is_ready(f"{LOOPBACK}:{port}", search_attributes)):
                if server.restarts or time.monotonic() > deadline:
                    last_line = log_file.read_text(errors="replace").strip().rpartition("\n")[2]
                    raise UnavailableError(f"Temporal did not start in {folder}: {last_line}")
                time.sleep(0.05)
            yield server
        finally:
            server.stop()


async def _is_ready(address: str, search_attributes: Mapping[str, str]) -> bool:
    # Imported here so that loading the SDK overlaps with the server's start.
    from temporalio.api.operatorservice.v1 import ListSearchAttributesRequest
    from temporalio.client import Client
    from temporalio.service import RPCError

    with suppress(RuntimeError, RPCError, TimeoutError):
        async with asyncio.timeout(5):
            client = await Client.connect(address, namespace=NAMESPACE)
            request = ListSearchAttributesRequest(namespace=NAMESPACE)
            known = await client.operator_service.list_search_attributes(request)
            return all(name in known.custom_attributes for name in search_attributes)
    return False
