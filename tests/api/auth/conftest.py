"""A local stack that is set up as a deployed one would be: with tokens, logs and metrics."""

from pathlib import Path

import httpx
import pytest

from tests.api.auth.issuer import AUDIENCE, Issuer
from tests.support.stack import DevStack


@pytest.fixture(scope="package")
def issuer():
    with Issuer() as issuer:
        yield issuer


@pytest.fixture(scope="package")
def stack(issuer, tmp_path_factory):
    env = {
        "AGENTVISOR_AUTH_MODE": "jwt",
        "AGENTVISOR_AUTH_JWT_ISSUER": issuer.url,
        "AGENTVISOR_AUTH_JWT_AUDIENCE": AUDIENCE,
        "AGENTVISOR_AUTH_APPROVE_SCOPE": "approve",
        "AGENTVISOR_TELEMETRY_ENABLED": "true",
        "AGENTVISOR_TELEMETRY_LOG_LEVEL": "DEBUG",
    }
    project = Path(__file__).with_name("project")
    with DevStack(project, tmp_path_factory.mktemp("data"), env) as stack:
        yield stack


@pytest.fixture
def as_user(stack, issuer):
    clients = []

    def client(subject, **claims):
        headers = {"Authorization": f"Bearer {issuer.token(subject, **claims)}"}
        clients.append(
            httpx.Client(base_url=stack.url, headers=headers, timeout=60, trust_env=False)
        )
        return clients[-1]

    yield client
    for each in clients:
        each.close()


@pytest.fixture
def ann(as_user):
    return as_user("ann", scope="read approve")
