"""The whole of AgentVisor on one machine.

    with run_stack(Options(config=Path("langgraph.json"))) as stack:
        print(stack.url)

The API's handlers run in the calling process and read its environment, so a process can run one
stack in its life. For more, or to restart one, run `agentvisor dev` as a subprocess.
"""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from agentvisor import telemetry
from agentvisor.api.app import create_app
from agentvisor.environment import load_settings
from agentvisor.guest.failure import handler as failure_handler
from agentvisor.local.data_dir import DataDir
from agentvisor.local.gateway import Gateway, api_function
from agentvisor.local.lambdas.host import LambdaHost
from agentvisor.local.lambdas.invocations import Function
from agentvisor.local.ports import LOOPBACK, free_ports, require_free
from agentvisor.local.processes import Service
from agentvisor.local.schedule import maintenance_schedule
from agentvisor.local.server import Server
from agentvisor.local.temporal import temporal_server
from agentvisor.local.wiring import (
    API_FUNCTION,
    GUEST_FUNCTION,
    capacity_variables,
    notice_variables,
    process_environment,
    shared_variables,
    stack_environment,
)
from agentvisor.model.errors import AgentVisorError, ConfigError, UnavailableError
from agentvisor.model.settings import variable_for
from agentvisor.place.claim import refuse_place
from agentvisor.project.api import ApiConfig
from agentvisor.project.config import Project
from agentvisor.project.review import check_approvals, missing_files, review
from agentvisor.storage.blobs import open_store
from agentvisor.store.config import StoreConfig
from agentvisor.threads.agents import Agents
from agentvisor.workflow.attributes import SEARCH_ATTRIBUTES

_GUEST_HANDLER = "agentvisor.guest.handler.handler"
_SLOW_STARTS = 3
_WORKER_COMMAND = (sys.executable, "-P", "-m", "agentvisor", "worker")


@dataclass(frozen=True)
class Options:
    config: Path = Path("langgraph.json")
    data_dir: Path = Path(".agentvisor")
    port: int = 8090
    temporal_port: int = 7233
    ui_port: int = 8233
    lambda_timeout: float = 900
    concurrency: int = Function.max_events


@dataclass(frozen=True)
class Stack:
    url: str
    temporal_ui_url: str
    storage_url: str
    env_file: Path
    agents: list[str]
    warnings: list[str]
    """What the project asks for and does not get."""
    broken_agents: Mapping[str, str]
    """Why each agent that failed to load did so. It is tried again on every run."""


@contextmanager
def run_stack(options: Options) -> Iterator[Stack]:
    """Enters once requests can be served, and leaves no process behind."""
    config = options.config.resolve()
    project = Project.load(config)
    StoreConfig.parse(project.section("store"))
    data_dir = DataDir(options.data_dir)
    ports = {
        "--port": options.port,
        "--temporal-port": options.temporal_port,
        "--ui-port": options.ui_port,
    }
    lambda_port = next(port for port in free_ports(len(ports) + 1) if port not in ports.values())
    env = stack_environment(
        os.environ,
        project.environment,
        config=config,
        blobs_url=data_dir.blobs_url,
        temporal_address=f"{LOOPBACK}:{options.temporal_port}",
        lambda_url=f"http://{LOOPBACK}:{lambda_port}",
    )
    http = ApiConfig.of(project).http
    url = f"http://{LOOPBACK}:{options.port}{http.mount_prefix}"
    env |= notice_variables(env, url, data_dir.key) | capacity_variables(env, options.concurrency)
    settings = load_settings(env)
    warnings = review(project, settings.project.ignore_keys) + missing_files(project)
    check_approvals(project, settings.approvals)
    storage_url = env[variable_for("storage.url")]
    guest = Function(
        GUEST_FUNCTION,
        _GUEST_HANDLER,
        env,
        config.parent,
        options.lambda_timeout,
        max_events=options.concurrency,
    )

    with ExitStack() as parts:
        parts.enter_context(process_environment(env))
        refuse_place(open_store(storage_url))  # a wrong URL, bucket or key fails here too, by name
        parts.enter_context(data_dir)
        require_free(ports)
        telemetry.start("api", settings)
        app = create_app(settings)
        # The first guest loads while Temporal starts.
        guests = parts.enter_context(LambdaHost(guest, failure_handler, lambda_port))
        guests.pool.warm()
        parts.enter_context(
            temporal_server(
                data_dir.path, options.temporal_port, options.ui_port, SEARCH_ATTRIBUTES
            )
        )
        # Guests stop after the worker and before Temporal, which so hears of every attempt that
        # was cut short and need not wait out a heartbeat timeout after the next start.
        parts.callback(guests.close)
        parts.callback(Service("worker", _WORKER_COMMAND, env).stop)
        broken_agents = _check_agents(project.agents)
        parts.enter_context(maintenance_schedule())

        data_dir.publish(shared_variables(env) | {"AGENTVISOR_URL": url})
        require_free({"--port": options.port})
        origins = (*settings.cors.allow_origins, *(http.cors.allow_origins if http.cors else ()))
        gateway = parts.enter_context(Server(Gateway(app), options.port, origins))
        guests.in_process[API_FUNCTION] = api_function(app, gateway)
        yield Stack(
            url=url,
            temporal_ui_url=f"http://{LOOPBACK}:{options.ui_port}",
            storage_url=storage_url,
            env_file=data_dir.env_file,
            agents=list(project.agents),
            warnings=warnings,
            broken_agents=broken_agents,
        )


def _check_agents(names: Iterable[str]) -> dict[str, str]:
    """Load each agent in a guest, and return why those that failed did. At least one must load."""
    agents = Agents.from_environment()
    loaded, broken = [], {}
    for name in names:
        try:
            for _ in range(_SLOW_STARTS):  # a large framework's import can outlast several calls
                with suppress(UnavailableError):
                    agents.check(name)
                    break
            agents.check(name)
            loaded.append(name)
        except AgentVisorError as error:
            broken[name] = str(error)
    if broken and not loaded:
        raise ConfigError("\n".join(broken.values()))
    return broken
