"""The environment from which every part of a local stack configures itself."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from agentvisor.approvals.links import KEY_PREFIX
from agentvisor.environment import load_settings
from agentvisor.local.ports import LOOPBACK
from agentvisor.local.temporal import NAMESPACE
from agentvisor.model.settings import variable_for

API_FUNCTION = "agentvisor-api"
GUEST_FUNCTION = "agentvisor-guest"

# As variables they override `agentvisor.toml`, whose values are meant for the deployed stack.
_LOCAL_DEFAULTS = {variable_for("auth.mode"): "none", variable_for("telemetry.enabled"): "false"}

_LOCAL_PAGES = ("http://localhost:*", f"http://{LOOPBACK}:*")

# What another process needs to join the stack. None of it is secret.
_SHARED = (
    variable_for("storage.url"),
    variable_for("project.config"),
    variable_for("functions.guest"),
    variable_for("functions.endpoint"),
    variable_for("temporal.task_queue"),
    "TEMPORAL_ADDRESS",
    "TEMPORAL_NAMESPACE",
    "AWS_ENDPOINT_URL_S3",
)


def stack_environment(
    real: Mapping[str, str],
    dotenv: Mapping[str, str],
    *,
    config: Path,
    blobs_url: str,
    temporal_address: str,
    lambda_url: str,
) -> dict[str, str]:
    """Our own wiring, over the real environment, over the project's `.env`.

    Raises `ConfigError` if a setting is wrong.
    """
    # A user's Temporal variables and profile describe some other server, with its TLS and key.
    env = {name: value for name, value in real.items() if not name.startswith("TEMPORAL_")}
    env = _LOCAL_DEFAULTS | _starting_with("AGENTVISOR_", dotenv) | env
    env.pop(variable_for("functions.worker"), None)
    env |= {
        variable_for("project.config"): str(config),
        variable_for("maintenance.invocations"): "1",
        variable_for("functions.api"): API_FUNCTION,
        variable_for("functions.guest"): GUEST_FUNCTION,
        variable_for("functions.endpoint"): lambda_url,
        "TEMPORAL_ADDRESS": temporal_address,
        "TEMPORAL_NAMESPACE": NAMESPACE,
        "TEMPORAL_CONFIG_FILE": os.devnull,
    }
    env |= _proxy_exemption(env)
    settings = load_settings(env)
    origins = (*settings.cors.allow_origins, *_LOCAL_PAGES)
    env[variable_for("cors.allow_origins")] = ",".join(origins)
    storage_url = settings.storage.url or blobs_url
    if storage_url.startswith("s3:"):
        env = _starting_with("AWS_", dotenv) | env
    return env | {variable_for("storage.url"): storage_url}


def capacity_variables(env: Mapping[str, str], concurrency: int) -> dict[str, str]:
    """Unless the project says otherwise, background runs get half of the sandboxes."""
    is_chosen = "max_runs" in load_settings(env).background.model_fields_set
    return {} if is_chosen else {variable_for("background.max_runs"): str(max(concurrency // 2, 1))}


def notice_variables(env: Mapping[str, str], url: str, key: str) -> dict[str, str]:
    """Links lead to this stack, whatever `agentvisor.toml` says of the deployed one."""
    settings = load_settings(env)
    defaults = {"approvals.base_url": url, "approvals.link_secret": KEY_PREFIX + key}
    if settings.approvals.notify and not settings.webhooks.secret:
        defaults["webhooks.secret"] = f"whsec_{hashlib.sha256(key.encode()).hexdigest()}"
    variables = {variable_for(name): value for name, value in defaults.items()}
    return {name: value for name, value in variables.items() if not env.get(name)}


def shared_variables(env: Mapping[str, str]) -> dict[str, str]:
    return {name: env[name] for name in _SHARED if name in env}


@contextmanager
def process_environment(env: Mapping[str, str]) -> Iterator[None]:
    """Make `env` this process's environment for a while."""
    before = dict(os.environ)
    _become(env)
    try:
        yield
    finally:
        _become(before)


def _become(env: Mapping[str, str]) -> None:
    for name in os.environ.keys() - env.keys():
        del os.environ[name]
    os.environ.update(env)


def _proxy_exemption(env: Mapping[str, str]) -> dict[str, str]:
    """boto3 would send its calls to the local Lambda through the user's proxy."""
    if not (env.get("http_proxy") or env.get("HTTP_PROXY")):
        return {}
    exempt = env.get("no_proxy") or env.get("NO_PROXY")
    return {} if exempt == "*" else {"no_proxy": ",".join(filter(None, [exempt, LOOPBACK]))}


def _starting_with(prefix: str, variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if name.startswith(prefix)}
