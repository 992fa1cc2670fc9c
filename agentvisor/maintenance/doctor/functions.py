"""The Lambda functions: that the guest loads its agents, and that none has drifted."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import boto3
from botocore.exceptions import BotoCoreError, ClientError

from agentvisor.aws import read_secret
from agentvisor.maintenance.doctor.checks import Advice
from agentvisor.model.errors import ConfigError
from agentvisor.model.settings import AuthSettings, Settings, variable_for
from agentvisor.temporal.services import Services
from agentvisor.threads.agents import Agents

GUEST = (
    "Name the stack with --stack. If an agent does not load, add what it lacks to the project's "
    "dependencies or to the AgentSecret, then build and deploy again."
)
DRIFT = "Restore what template.yaml says: `sam deploy` does not undo a change made by hand."
API = (
    "Deploy with Auth set to api_key, iam, jwt or custom. If the function fails, its log says why."
)
QUOTA = (
    "Ask Service Quotas for more concurrent executions of Lambda. Each run takes one, and so do "
    "the worker and each open request."
)
REACH = "Deploy with GuestAccess=thread, unless agents call this stack with get_client()."

_SMALL_QUOTA = 100


def confines_agents(settings: Settings) -> str:
    if not settings.storage.attempt_role:
        raise Advice("an agent's code can read and overwrite every thread")
    return "an attempt reaches only its own thread, and the store"


def loads_agents(services: Services) -> str:
    agents = Agents(services)
    names = agents.names()
    for name in names:
        agents.check(name)
    return f"it loads {', '.join(names)}"


class Deployed:
    """A stack's functions, by the names that the template gives them."""

    def __init__(self, stack: str) -> None:
        self._stack = stack
        with self._reporting():
            self._lambda = boto3.Session().client("lambda")

    def variables(self) -> dict[str, str]:
        """What points another process at this stack."""
        return {
            name: value
            for name, value in self._api_variables().items()
            if name.startswith(("AGENTVISOR_", "TEMPORAL_"))
            and name != variable_for("project.config")  # a path in its bundle
        }

    def are_sound(self, settings: Settings) -> str:
        guest = settings.functions.guest
        names = [f"{self._stack}-{name}" for name in ("guest-failure", "compaction", "retention")]
        names += filter(None, [guest, settings.functions.worker])
        with self._reporting():
            faults = [f"{name} {fault}" for name in names for fault in self._faults(name, guest)]
        if faults:
            raise ConfigError("; ".join(faults))
        return "none is retried, throttled to zero or stopped by loop detection"

    def has_capacity(self) -> str:
        with self._reporting():
            quota = self._lambda.get_account_settings()["AccountLimit"]["ConcurrentExecutions"]
        if quota < _SMALL_QUOTA:
            raise Advice(f"the account may run only {quota} functions at once")
        return f"the account may run {quota:,} functions at once"

    def entrance(self) -> tuple[str, str | None]:
        """The API's URL, and its key if it takes one."""
        with self._reporting():
            stacks = boto3.Session().client("cloudformation").describe_stacks(StackName=self._stack)
        outputs = {
            each["OutputKey"]: each["OutputValue"] for each in stacks["Stacks"][0]["Outputs"]
        }
        secret = outputs.get("ApiKeySecret")
        return outputs["ApiUrl"], secret and read_secret(secret, max_age=0)

    def refuses_strangers(self, auth: AuthSettings) -> str:
        if problem := "auth.mode is none" if auth.mode == "none" else auth.problem:
            raise ConfigError(problem)
        if "AWS_LAMBDA_EXEC_WRAPPER" in self._api_variables():  # it answers only as a stream
            return f"it is set to check callers by {auth.mode}"
        event = {"httpMethod": "GET", "path": "/threads/doctor", "headers": {}}
        with self._reporting():
            response = self._lambda.invoke(
                FunctionName=f"{self._stack}-api", Payload=json.dumps(event)
            )
            answer = json.load(response["Payload"])
        if "FunctionError" in response:
            raise ConfigError(f"the api function failed: {answer.get('errorMessage')}")
        if "there is no route" in answer["body"]:  # the project's `http` moves or disables it
            return f"it is set to check callers by {auth.mode}"
        if answer["statusCode"] not in (401, 403):
            raise ConfigError(f"a call with no credentials got {answer['statusCode']}, not 401")
        return "a call with no credentials is refused"

    def _api_variables(self) -> dict[str, str]:
        with self._reporting():
            api = self._lambda.get_function_configuration(FunctionName=f"{self._stack}-api")
        return api.get("Environment", {}).get("Variables", {})

    def _faults(self, name: str, guest: str | None) -> Iterator[str]:
        state = self._lambda.get_function_configuration(FunctionName=name)["State"]
        if state in ("Failed", "Pending"):
            yield f"is in the state {state}"
        reserved = self._lambda.get_function_concurrency(FunctionName=name)
        if reserved.get("ReservedConcurrentExecutions") == 0:
            yield "has a reserved concurrency of 0"
        recursion = self._lambda.get_function_recursion_config(FunctionName=name)
        if recursion["RecursiveLoop"] != "Allow":
            yield "is subject to loop detection"
        retries, on_failure = None, None
        with suppress(self._lambda.exceptions.ResourceNotFoundException):
            invocation = self._lambda.get_function_event_invoke_config(
                FunctionName=name, Qualifier="$LATEST"
            )
            retries = invocation.get("MaximumRetryAttempts")
            on_failure = invocation.get("DestinationConfig", {}).get("OnFailure", {})
        if retries != 0:
            yield "is retried by Lambda"
        if name == guest and not (on_failure and on_failure.get("Destination")):
            yield "has no on-failure destination"

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError) as error:
            raise ConfigError(f"cannot examine the stack {self._stack}: {error}") from error
