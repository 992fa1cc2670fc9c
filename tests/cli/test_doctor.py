"""`setup` and `doctor`. `make test-deploy` runs them with `--stack`."""

import socket
import uuid
from contextlib import suppress

import boto3
import pytest
from click.testing import CliRunner
from temporalio.api.workflowservice.v1 import RegisterNamespaceRequest

from agentvisor.cli import main
from agentvisor.cli.operations import setup
from agentvisor.local.ports import LOOPBACK
from agentvisor.maintenance.doctor import bucket, temporal
from agentvisor.model.errors import ConfigError
from agentvisor.storage.blobs import open_store
from agentvisor.temporal.connection import Connection
from agentvisor.workflow.attributes import SEARCH_ATTRIBUTES
from tests.support import wait_for
from tests.support.workflow_harness import WorkflowHarness


def run(command, status=0):
    result = CliRunner().invoke(main, [command], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


@pytest.fixture
def new_namespace(environment, monkeypatch):
    request = RegisterNamespaceRequest(namespace=uuid.uuid4().hex)
    request.workflow_execution_retention_period.FromSeconds(86400)
    Connection().call(lambda client: client.workflow_service.register_namespace(request), 60)
    monkeypatch.setenv("TEMPORAL_NAMESPACE", request.namespace)

    def is_known():
        with suppress(ConfigError):
            return temporal.answers(Connection())

    wait_for(is_known, what="the server's cache to learn of the namespace")
    return request.namespace


@pytest.fixture
def own_bucket(s3_url):
    name = uuid.uuid4().hex
    boto3.client("s3").create_bucket(Bucket=name)
    return open_store(f"s3://{name}/threads")


def test_setup_registers_what_is_missing_or_prints_the_cloud_command(new_namespace, monkeypatch):
    with pytest.raises(ConfigError, match="lacks AgentVisorStatus"):
        temporal.has_attributes(Connection())
    with monkeypatch.context() as as_if_cloud:
        as_if_cloud.setattr(setup, "CLOUD_DOMAINS", (LOOPBACK,))
        printed = run("setup")
    assert f"tcld namespace search-attributes add \\\n  --namespace {new_namespace}" in printed
    assert all(f"--search-attribute {n}={kind}" in printed for n, kind in SEARCH_ATTRIBUTES.items())

    assert run("setup").startswith(f"Registered {', '.join(SEARCH_ATTRIBUTES)}")
    wait_for(lambda: not temporal.missing_attributes(Connection()))
    assert "has every search attribute" in run("setup")


def test_doctor_passes_what_works_and_leaves_nothing_behind(environment, s3_url, monkeypatch):
    monkeypatch.setenv("AGENTVISOR_STORAGE_URL", s3_url)
    with WorkflowHarness().working():
        *passed, guest, remedy = run("doctor", status=1).splitlines()
    assert [line.split()[0] for line in passed] == ["ok"] * 7
    assert guest.startswith("FAILED  guest: functions.guest is not set")
    assert "--stack" in remedy
    assert list(open_store(s3_url).list()) == []


def test_doctor_goes_on_past_a_failure_and_says_how_to_mend_each(environment, s3_url, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind((LOOPBACK, 0))
        monkeypatch.setenv("TEMPORAL_ADDRESS", f"{LOOPBACK}:{deaf.getsockname()[1]}")
        monkeypatch.setenv("AGENTVISOR_STORAGE_URL", "s3://no-such-bucket")
        output = run("doctor", status=1)
    for expected in "FAILED  Temporal", temporal.CONNECT, "NoSuchBucket", bucket.ACCESS:
        assert expected in output
    assert "skipped worker: needs Temporal and bucket" in output


def test_doctor_notices_that_no_worker_polls(environment, monkeypatch):
    monkeypatch.setattr(temporal, "WORKER_SECONDS", 1)
    assert "FAILED  worker: no worker finished a task" in run("doctor", status=1)


def test_a_store_that_ignores_create_only_is_found_out(own_bucket):
    def drop_the_header(request, **_):
        del request.headers["If-None-Match"]

    own_bucket.client.meta.events.register("before-sign.s3.PutObject", drop_the_header)
    with pytest.raises(ConfigError, match="let a create-only put replace an object"):
        bucket.honours_create_only(own_bucket)
    assert list(own_bucket.list()) == []


@pytest.mark.parametrize(
    ("rule", "is_harmful"),
    [
        ({"Expiration": {"Days": 30}}, True),
        ({"Transitions": [{"Days": 30, "StorageClass": "GLACIER"}]}, True),
        ({"Expiration": {"Days": 30}, "Filter": {"Prefix": "threads/a"}}, True),
        ({"Expiration": {"Days": 30}, "Filter": {"Prefix": "reports/"}}, False),
        ({"Expiration": {"Days": 30}, "Status": "Disabled"}, False),
        ({"AbortIncompleteMultipartUpload": {"DaysAfterInitiation": 1}}, False),
    ],
)
def test_only_a_rule_that_can_take_a_threads_objects_is_a_failure(own_bucket, rule, is_harmful):
    rules = {"Rules": [{"ID": "tidy", "Status": "Enabled", "Filter": {"Prefix": ""}} | rule]}
    own_bucket.client.put_bucket_lifecycle_configuration(
        Bucket=own_bucket.bucket, LifecycleConfiguration=rules
    )
    if is_harmful:
        with pytest.raises(ConfigError, match="rule tidy"):
            bucket.expires_nothing(own_bucket)
    else:
        assert bucket.expires_nothing(own_bucket).startswith("none")
