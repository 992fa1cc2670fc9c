"""How a deployed function reaches Temporal and AWS, and who runs its worker."""

import json
import ssl
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest
import trustme
from botocore.stub import Stubber
from temporalio.api.workflowservice.v1 import SetWorkerDeploymentCurrentVersionRequest

from agentvisor import aws
from agentvisor.environment import load_settings
from agentvisor.local.ports import LOOPBACK
from agentvisor.model.errors import ConfigError, UnavailableError
from agentvisor.storage.blobs import open_store
from agentvisor.temporal.connection import Connection
from agentvisor.worker import serverless
from tests.deploy.relay import Relay
from tests.support import wait_for
from tests.support.workflow_harness import WorkflowHarness

SECRET_ID = "TEMPORAL_EXT_AWS_SECRETS_MANAGER_{}_ID"


def count(connection, timeout=60):
    return connection.call(lambda client: client.count_workflows("WorkflowId = ''"), timeout).count


@pytest.fixture
def secret(secrets_manager):
    def create(value):
        return secrets_manager.create_secret(Name=uuid.uuid4().hex, SecretString=value)["ARN"]

    return create


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=time.time(), time=lambda: clock.now)
    monkeypatch.setattr(aws, "time", clock)
    return clock


@pytest.fixture
def authority():
    return trustme.CA()


@pytest.fixture
def tls_relay(environment, authority, secret, monkeypatch):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.set_alpn_protocols(["h2"])
    tls.verify_mode = ssl.CERT_REQUIRED
    authority.configure_trust(tls)
    authority.issue_cert(LOOPBACK).configure_cert(tls)
    with Relay(environment["TEMPORAL_ADDRESS"], tls).running() as relay:
        monkeypatch.setenv("TEMPORAL_ADDRESS", f"{LOOPBACK}:{relay.port}")
        pem = authority.cert_pem.bytes().decode()
        monkeypatch.setenv(SECRET_ID.format("TLS_SERVER_CA_CERT"), secret(pem))
        yield relay


def test_mtls_takes_its_certificate_and_key_from_one_secret(
    tls_relay, authority, secret, monkeypatch
):
    with pytest.raises(UnavailableError):
        count(Connection(), timeout=1)
    both = secret(authority.issue_cert("client").private_key_and_cert_chain_pem.bytes().decode())
    for part in "TLS_CLIENT_CERT", "TLS_CLIENT_KEY":
        monkeypatch.setenv(SECRET_ID.format(part), both)
    assert count(Connection()) == 0


def test_an_api_key_comes_from_its_secret_and_a_missing_secret_is_named(
    environment, secret, monkeypatch
):
    key, on_the_wire = "a" * 88, bytes.fromhex("18c6318c63") * 10  # in HTTP/2's Huffman code
    with Relay(environment["TEMPORAL_ADDRESS"]).running() as relay:
        monkeypatch.setenv("TEMPORAL_ADDRESS", f"{LOOPBACK}:{relay.port}")
        monkeypatch.setenv("TEMPORAL_TLS", "false")
        monkeypatch.setenv(SECRET_ID.format("API_KEY"), secret(key))
        assert count(Connection()) == 0
        assert on_the_wire in relay.sent

        monkeypatch.setenv(SECRET_ID.format("API_KEY"), "no-such-secret")
        with pytest.raises(ConfigError, match="no-such-secret"):
            count(Connection())


def test_the_first_call_to_temporal_after_a_freeze_succeeds(environment, clock, monkeypatch):
    with Relay(environment["TEMPORAL_ADDRESS"]).running() as relay:
        monkeypatch.setenv("TEMPORAL_ADDRESS", f"{LOOPBACK}:{relay.port}")
        connection = Connection()
        count(connection)
        relay.forget_connections()
        clock.now += aws.STALE_SECONDS + 1
        assert count(connection, timeout=20) == 0

        relay.forget_connections()  # with no pause to tell of it, it costs one call
        with pytest.raises(UnavailableError):
            count(connection, timeout=0.5)
        assert count(connection, timeout=20) == 0


def test_the_first_call_to_s3_after_a_freeze_needs_no_retry(
    minio_url, minio_endpoint, clock, monkeypatch
):
    with Relay(minio_endpoint.removeprefix("http://")).running() as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://{LOOPBACK}:{relay.port}")
        store = open_store(minio_url)
        store.put("key", b"value")
        relay.forget_connections()
        clock.now += aws.STALE_SECONDS + 1
        response = store.client.list_objects_v2(Bucket=store.bucket, Prefix=store.prefix)
    assert (response["KeyCount"], response["ResponseMetadata"]["RetryAttempts"]) == (1, 0)


def test_the_agents_variables_follow_their_secret(secrets_manager, secret, monkeypatch):
    secret_id = secret(json.dumps({"KEY": "first", "LIMIT": 3}))
    assert aws.secret_variables(secret_id) == {"KEY": "first", "LIMIT": "3"}
    secrets_manager.put_secret_value(SecretId=secret_id, SecretString='{"KEY": "second"}')
    assert aws.secret_variables(secret_id)["KEY"] == "first"
    clock = SimpleNamespace(now=lambda: datetime.now() + clock.ahead)
    monkeypatch.setattr("aws_lambda_powertools.utilities.parameters.base.datetime", clock)
    clock.ahead = timedelta(seconds=aws.SECRET_TRUST_SECONDS + 1)
    assert aws.secret_variables(secret_id) == {"KEY": "second"}

    clock.ahead *= 2
    with Stubber(secrets_manager) as failing:
        for code in "InternalServiceError", "InternalServiceError", "AccessDeniedException":
            failing.add_client_error("get_secret_value", code)
        assert aws.secret_variables(secret_id) == {"KEY": "second"}
        with pytest.raises(UnavailableError, match="never-read"):
            aws.secret_variables("never-read")
        with pytest.raises(ConfigError, match="AccessDenied"):
            aws.secret_variables(secret_id)


@pytest.mark.parametrize("value", ["sk-bare", '["sk-bare"]', '{"A=B": "sk-bare"}'])
def test_a_secret_that_holds_no_variables_is_named_and_not_quoted(secret, value):
    secret_id = secret(value)
    with pytest.raises(ConfigError, match=secret_id) as refusal:
        aws.secret_variables(secret_id)
    assert "sk-bare" not in str(refusal.value)


def test_the_settings_parameter_sets_several_and_yields_to_a_variable():
    listed = {"AGENTVISOR_SETTINGS": "temporal.run_timeout=2h; auth.mode=none;"}
    settings = load_settings(listed | {"AGENTVISOR_AUTH_MODE": "iam"})
    assert (settings.temporal.run_timeout, settings.auth.mode) == (7200, "iam")
    with pytest.raises(ConfigError, match=r"did you mean temporal\.run_timeout"):
        load_settings({"AGENTVISOR_SETTINGS": "temporal.run_timout=2h"})


def test_two_stacks_share_a_namespace_and_a_thread_id(environment, tmp_path, monkeypatch):
    ours = WorkflowHarness()
    monkeypatch.setenv(
        "AGENTVISOR_TEMPORAL_TASK_QUEUE", ours.services.settings.temporal.task_queue + "-2"
    )
    monkeypatch.setenv("AGENTVISOR_STORAGE_URL", (tmp_path / "theirs").as_uri())
    theirs = WorkflowHarness()
    theirs.threads.get_or_create("t")
    theirs.threads.get_or_create("only theirs")
    with ours.working():
        ours.start("t")
        ours.delivery()
    assert (ours.summary().status, theirs.summary().status) == ("busy", "idle")
    wait_for(lambda: len(theirs.services.workflows.thread_ids()) == 2)
    assert wait_for(ours.services.workflows.thread_ids) == ["t"]


def test_the_worker_for_serverless_workers_runs_a_thread_and_leaves(environment, monkeypatch):
    harness = WorkflowHarness()
    monkeypatch.setattr(serverless, "shared_services", lambda: harness.services)
    monkeypatch.setattr(serverless, "IDLE_SECONDS", 60)
    monkeypatch.setenv("AGENTVISOR_TELEMETRY_ENABLED", "false")
    request = SetWorkerDeploymentCurrentVersionRequest(
        namespace=environment["TEMPORAL_NAMESPACE"],
        deployment_name=environment["AGENTVISOR_TEMPORAL_TASK_QUEUE"],
        build_id=serverless.BUILD_ID,
        identity="test",
    )

    def make_current():
        with suppress(UnavailableError):
            return harness.services.temporal.call(
                lambda client: client.workflow_service.set_worker_deployment_current_version(
                    request
                )
            )

    context = SimpleNamespace(get_remaining_time_in_millis=lambda: 130_000, aws_request_id="id")
    with ThreadPoolExecutor(1) as pool:
        invocation = pool.submit(serverless.handler, {}, context)
        try:
            wait_for(make_current, what="the worker's version to be known")
            run = harness.start()
            harness.delivery().begin().end()
            assert harness.join(run).status == "success"
        finally:
            monkeypatch.setattr(serverless.VersionedWorker, "_is_idle", lambda *_: True)
        invocation.result()
