import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from cfnlint.decode import cfn_yaml

from agentvisor.model.settings import setting_names, variable_for

ROOT = Path(__file__).parents[2]
TEMPLATE = cfn_yaml.load(str(ROOT / "template.yaml"))
RESOURCES = TEMPLATE["Resources"]
FUNCTIONS = {
    name: resource["Properties"]
    for name, resource in RESOURCES.items()
    if resource["Type"] == "AWS::Serverless::Function"
}
SHARED_VARIABLES = TEMPLATE["Globals"]["Function"]["Environment"]["Variables"]


def test_cfn_lint_finds_nothing():
    command = [Path(sys.executable).with_name("cfn-lint"), "template.yaml"]
    lint = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert lint.returncode == 0, lint.stdout + lint.stderr


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_handler_exists(name):
    module, _, attribute = FUNCTIONS[name]["Handler"].rpartition(".")
    assert callable(getattr(import_module(module), attribute))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_variables_are_real_settings(name):
    variables = SHARED_VARIABLES | FUNCTIONS[name].get("Environment", {}).get("Variables", {})
    ours = {variable for variable in variables if not variable.startswith("TEMPORAL_")}
    assert ours <= set(map(variable_for, setting_names()))


@pytest.mark.parametrize(
    ("name", "variable", "policy"),
    [
        ("GuestFunction", "AGENTVISOR_FUNCTIONS_GUEST", "InvokeGuest"),
        ("WorkerFunction", "AGENTVISOR_FUNCTIONS_WORKER", "WakeWorker"),
    ],
)
def test_a_spelt_out_function_name_is_the_same_everywhere(name, variable, policy):
    function_name = FUNCTIONS[name]["FunctionName"]
    [statement] = RESOURCES[policy]["Properties"]["PolicyDocument"]["Statement"]
    assert SHARED_VARIABLES[variable] == function_name
    assert statement["Resource"]["Fn::Sub"].endswith(f":function:{function_name['Fn::Sub']}")


def test_lambda_never_reruns_an_agent_and_reports_a_dead_one():
    invocation = FUNCTIONS["GuestFunction"]["EventInvokeConfig"]
    destination = invocation["DestinationConfig"]["OnFailure"]["Destination"]
    assert invocation["MaximumRetryAttempts"] == 0
    assert destination == {"Fn::GetAtt": ["GuestFailureFunction", "Arn"]}


def test_no_route_is_open():
    assert RESOURCES["RestApi"]["Properties"]["Auth"]["DefaultAuthorizer"] == "AWS_IAM"
    for event in FUNCTIONS["ApiFunction"]["Events"].values():
        assert event["Properties"]["RestApiId"] == {"Ref": "RestApi"}
        assert "Auth" not in event["Properties"]


def test_the_default_project_exists():
    assert (ROOT / TEMPLATE["Parameters"]["ProjectConfig"]["Default"]).is_file()
