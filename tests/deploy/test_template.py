"""What can be read off the template. `make test-deploy` deploys it."""

import json
import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from agentvisor.api.app import ROUTES
from agentvisor.approvals import links
from agentvisor.environment import SETTINGS_VARIABLE
from agentvisor.model.attempts import MAX_INVOCATION_SECONDS, Kind
from agentvisor.model.metrics import KIND_DIMENSION, NAMESPACE, STACK_DIMENSION, Metric
from agentvisor.model.settings import setting_names, variable_for
from agentvisor.storage import keys
from agentvisor.workflow.messages import Purge
from infra import image
from tests.deploy.template import ROOT, Template

DEFAULT = Template()
EVERY_OPTION = Template(
    TemporalApiKeySecret="temporal-key",
    TemporalClientCertSecret="temporal-cert",
    TemporalServerCaSecret="temporal-ca",
    AgentSecret="agent-secret",
    KmsKey="kms-key",
    CorsOrigins="https://app.example",
    WebhookHosts="hooks.example",
    ApprovalsTopic="topic",
    SubnetIds=["subnet"],
    SecurityGroupIds=["group"],
    Worker="temporal-serverless",
)
PYTHON_FUNCTIONS = [name for name, f in DEFAULT.functions.items() if ".sh" not in f["Handler"]]


def test_cfn_lint_finds_nothing_in_it_or_in_its_image_variant(s3_endpoint, tmp_path):
    variant = tmp_path / "template.json"
    variant.write_text(json.dumps(image.template()))
    command = [Path(sys.executable).with_name("cfn-lint"), "template.yaml", variant]
    env = os.environ | {"AWS_ENDPOINT_URL": s3_endpoint}
    lint = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert lint.returncode == 0, lint.stdout + lint.stderr


def test_the_image_variant_renames_the_guest_everywhere():
    variant = image.template()
    guest = variant["Resources"]["GuestFunction"]["Properties"]
    assert guest["PackageType"] == "Image"
    assert not {"Handler", "Runtime", "CodeUri", "Layers"} & guest.keys()
    names = set(re.findall(r"StackName}-(guest[\w-]*)", json.dumps(variant)))
    assert names == {"guest-image", "guest-failure"}


@pytest.mark.parametrize("template", [DEFAULT, EVERY_OPTION])
def test_the_handlers_exist_and_the_variables_are_real_settings(template):
    for name in PYTHON_FUNCTIONS:
        module, _, attribute = template.functions[name]["Handler"].rpartition(".")
        assert callable(getattr(import_module(module), attribute))
    known = {SETTINGS_VARIABLE, *map(variable_for, setting_names())}
    for function in template.functions.values():
        assert {v for v in function["Variables"] if v.startswith("AGENTVISOR_")} <= known
        assert (function["Runtime"], function["Architectures"]) == ("python3.13", ["arm64"])


def test_lambda_never_reruns_a_function_and_reports_a_dead_guest():
    for name in "worker", "guest", "guest-failure", "compaction", "retention":
        assert DEFAULT.functions[name]["EventInvokeConfig"]["MaximumRetryAttempts"] == 0
        assert DEFAULT.functions[name]["RecursiveLoop"] == "Allow"
    destinations = DEFAULT.functions["guest"]["EventInvokeConfig"]["DestinationConfig"]
    assert destinations["OnFailure"]["Destination"] == "${GuestFailureFunction.Arn}"


def test_the_bucket_is_private_encrypted_and_kept():
    assert DEFAULT.resources["Bucket"]["DeletionPolicy"] == "RetainExceptOnCreate"
    assert "LifecycleConfiguration" not in DEFAULT["Bucket"]
    assert list(DEFAULT["Bucket"]["PublicAccessBlockConfiguration"].values()) == [True] * 4
    [denial] = DEFAULT["BucketPolicy"]["PolicyDocument"]["Statement"]
    assert denial["Effect"] == "Deny"
    assert denial["Condition"] == {"Bool": {"aws:SecureTransport": "false"}}
    for template, algorithm in (DEFAULT, "AES256"), (EVERY_OPTION, "aws:kms"):
        [rule] = template["Bucket"]["BucketEncryption"]["ServerSideEncryptionConfiguration"]
        assert rule["ServerSideEncryptionByDefault"]["SSEAlgorithm"] == algorithm


def test_no_parameter_opens_the_api():
    variables = DEFAULT.functions["api"]["Variables"]
    assert variables["AGENTVISOR_AUTH_MODE"] == "api_key"
    assert variables["AGENTVISOR_AUTH_API_KEY_SECRET"] == "${ApiKey.Id}"
    assert "none" not in image.template()["Parameters"]["Auth"]["AllowedValues"]


def test_the_gateway_has_every_method_and_under_iam_wants_each_signed():
    paths = Template(Auth="iam")["RestApi"]["DefinitionBody"]["paths"]
    assert {route.method.lower() for route in ROUTES} <= paths["/{proxy+}"].keys()
    assert paths.pop(links.PATH).keys() == {"get", "post"}  # whose token is the credential
    for methods in paths.values():
        for method in methods.keys() - {"options", "parameters"}:
            assert methods[method]["security"] == [{"sigv4": []}]


@pytest.mark.parametrize("function", DEFAULT.functions)
def test_no_grant_has_a_wildcard_but_those_that_a_vpc_needs(function):
    for action, resource in DEFAULT.grants(function) | EVERY_OPTION.grants(function):
        assert "*" not in action
        assert "*" not in resource.replace("${Bucket.Arn}/*", "") or action.startswith("ec2:")
    assert not any(action.startswith(("ec2:", "kms:")) for action, _ in DEFAULT.grants(function))


def test_the_guest_can_neither_delete_nor_read_the_api_key_and_alone_reads_the_agents_secret():
    grants = EVERY_OPTION.grants("guest")
    assert not any("Delete" in action and action.startswith("s3:") for action, _ in grants)
    assert "${ApiKey.Id}" not in dict(map(reversed, grants))
    reading = ("secretsmanager:GetSecretValue", "agent-secret")
    assert [f for f in EVERY_OPTION.functions if reading in EVERY_OPTION.grants(f)] == ["guest"]


def test_the_guest_cannot_write_the_audit_trail_or_read_the_key_of_links():
    assert DEFAULT.grants("guest", "Deny") == {("s3:PutObject", f"${{Bucket.Arn}}/{keys.AUDIT}*")}
    reading = ("secretsmanager:GetSecretValue", "${LinkSecret.Id}")
    readers = [f for f in EVERY_OPTION.functions if reading in EVERY_OPTION.grants(f)]
    assert readers == ["api", "worker"]


def test_a_confined_guest_reaches_neither_the_bucket_nor_the_api_by_its_own_role():
    confined = Template(GuestAccess="thread")
    assert {action for action, _ in confined.grants("guest")} & {
        "s3:GetObject",
        "sts:AssumeRole",
    } == set()
    assert not [on for _, on in confined.grants("guest") if on.endswith("-api")]
    lending = ("sts:AssumeRole", "${AttemptRole.Arn}")
    assert [f for f in confined.functions if lending in confined.grants(f)] == ["api", "worker"]
    assert "AttemptRole" not in DEFAULT.resources


def test_a_purge_outlasts_the_longest_invocation():
    longest = image.template()["Parameters"]["GuestTimeout"]["MaxValue"]
    assert longest == MAX_INVOCATION_SECONDS < max(Purge.model_fields["sweeps"].default)


def test_only_the_worker_can_sign_a_webhook():
    reading = ("secretsmanager:GetSecretValue", "${WebhookSecret.Id}")
    assert [f for f in EVERY_OPTION.functions if reading in EVERY_OPTION.grants(f)] == ["worker"]
    assert "WebhookSecret" not in DEFAULT.resources


@pytest.mark.parametrize("layer", ["", "adapter"])
def test_the_gateway_streams_exactly_when_the_api_function_does(layer):
    template = Template(WebAdapterLayer=layer)
    api = template.functions["api"]
    assert (
        (layer in api["Layers"]) == ("AWS_LAMBDA_EXEC_WRAPPER" in api["Variables"]) == bool(layer)
    )
    assert os.access(ROOT / api["Handler"], os.X_OK) == bool(layer)
    for method in template["RestApi"]["DefinitionBody"]["paths"]["/{proxy+}"].values():
        integration = method["x-amazon-apigateway-integration"]
        assert integration["responseTransferMode"] == ("STREAM" if layer else "BUFFERED")
        assert ("streaming-invocations" in integration["uri"]) == bool(layer)
        assert integration["timeoutInMillis"] == 1000 * api["Timeout"]


def test_the_three_kinds_of_worker():
    def variable(template):
        return template.functions["api"]["Variables"]["AGENTVISOR_FUNCTIONS_WORKER"]

    def backstop(template):
        return template.functions["worker"]["Events"]["Backstop"]["Properties"]["State"]

    long_lived = Template(Worker="long-lived")
    assert variable(DEFAULT) == DEFAULT.functions["worker"]["FunctionName"]
    assert variable(EVERY_OPTION) == variable(long_lived) == ""
    assert (backstop(DEFAULT), backstop(EVERY_OPTION)) == ("ENABLED", "DISABLED")
    assert "TemporalInvokerRole" in EVERY_OPTION.resources.keys() - DEFAULT.resources.keys()
    assert "worker" not in long_lived.functions


def test_every_alarm_reaches_the_topic_and_watches_a_metric_that_is_written():
    alarms = DEFAULT.of_type("AWS::CloudWatch::Alarm").values()
    assert all(alarm["AlarmActions"] == ["${AlarmTopic}"] for alarm in alarms)
    ours = [alarm for alarm in alarms if not alarm["Namespace"].startswith("AWS/")]
    assert len(ours) >= 5
    for alarm in ours:
        kind = [KIND_DIMENSION] if Metric(alarm["MetricName"]) is Metric.ATTEMPTS else []
        assert alarm["Namespace"] == NAMESPACE
        assert [dimension["Name"] for dimension in alarm["Dimensions"]] == [STACK_DIMENSION, *kind]


def test_the_dashboard_shows_every_metric_and_every_kind_of_attempt():
    widgets = json.loads(DEFAULT["Dashboard"]["DashboardBody"])["widgets"]
    lines = [line for w in widgets for line in w["properties"]["metrics"] if line[0] == NAMESPACE]
    assert {line[1] for line in lines} == set(Metric)
    assert {line[5] for line in lines if line[1] == Metric.ATTEMPTS} == set(Kind)
