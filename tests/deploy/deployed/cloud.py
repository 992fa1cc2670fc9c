"""ministack on loopback, over TLS and enforcing IAM, and the real SAM CLI pointed at it."""

import base64
import json
import os
import re
import ssl
import subprocess
import time
from collections import namedtuple
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import boto3
import httpx
import trustme

from agentvisor.local.ports import LOOPBACK, free_ports
from agentvisor.local.processes import Child
from agentvisor.model.guest_calls import Query
from agentvisor.storage import documents
from agentvisor.storage.keys import THREADS
from tests.support import is_alive, wait_for

ROOT = Path(__file__).parents[3]
TOOLS = ROOT / ".tools"
ARCHITECTURE = os.uname().machine.replace("aarch64", "arm64")  # functions run on this machine
ROOT_KEYS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}

_EVERY_DEFAULT = "\n" * 100  # the answers to `--guided`

Call = namedtuple("Call", "action on denied")


class Cloud:
    def __init__(self, folder):
        self.folder = folder
        [self.port] = free_ports(1)
        self.url = f"https://localhost:{self.port}"
        self.authority = str(folder / "authority.pem")
        self.variables = ROOT_KEYS | {"AWS_ENDPOINT_URL": self.url, "AWS_CA_BUNDLE": self.authority}
        # Neither tool has any business with a Docker daemon that happens to be running.
        self.variables["DOCKER_HOST"] = f"unix://{folder}/none"
        self.session = boto3.Session(*ROOT_KEYS.values())
        self.client = cache(self._new_client)

    @contextmanager
    def running(self):
        authority, identity = trustme.CA(), str(self.folder / "server.pem")
        authority.cert_pem.write_to_path(self.authority)
        authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(identity)
        env = os.environ | self.variables
        env |= {"BIND_HOST": LOOPBACK, "GATEWAY_PORT": str(self.port), "AUTH": "true"}
        env |= {"USE_SSL": "1", "MINISTACK_SSL_CERT": identity, "MINISTACK_SSL_KEY": identity}
        env |= {"SFTP_ENABLED": "0", "IOT_MTLS_ENABLED": "0", "TMPDIR": str(self.folder)}
        env |= {"LAMBDA_WARM_TTL_SECONDS": "3600"}
        command = [TOOLS / "ministack/bin/python", "-P", Path(__file__).with_name("recorder.py")]
        log_file = self.folder / "ministack.log"
        with log_file.open("wb") as output:
            server = Child([*command, self.folder / "journal"], env, output=output)

        def is_ready():
            assert is_alive(server.pid), log_file.read_text()
            try:
                with self.http() as http:
                    return http.get("/_ministack/health").is_success
            except httpx.TransportError:
                return False

        try:
            wait_for(is_ready, timeout=120, what="ministack")
            yield self
        finally:
            server.kill()

    def sam(self, *arguments, folder=None, **variables):
        folder = folder or self.folder
        # A version check that is not yet due keeps the CLI from asking PyPI.
        (self.folder / "metadata.json").write_text(json.dumps({"lastVersionCheck": time.time()}))
        env = os.environ | self.variables | variables
        env |= {"__SAM_CLI_APP_DIR": str(self.folder), "PWD": str(folder)}
        command = [TOOLS / "sam/bin/sam", *map(str, arguments)]
        result = subprocess.run(
            command, cwd=folder, env=env, input=_EVERY_DEFAULT, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def _new_client(self, service):
        return self.session.client(service, endpoint_url=self.url, verify=self.authority)

    def http(self, path="", **options):
        trust = ssl.create_default_context(cafile=self.authority)
        return httpx.Client(
            base_url=self.url + path, verify=trust, trust_env=False, timeout=60, **options
        )

    def secret(self, name, value):
        return self.client("secretsmanager").create_secret(Name=name, SecretString=value)["ARN"]

    def journal(self, event, function):
        lines = (self.folder / "journal").read_text().split("\n")[:-1]
        entries = map(json.loads, lines)
        return [e for e in entries if (e["event"], e["function"]) == (event, function)]


class Stack:
    def __init__(self, cloud, name, build_dir, **parameters):
        self.cloud, self.name, self.build_dir = cloud, name, build_dir
        self.parameters = parameters | {"Architecture": ARCHITECTURE}
        self.lambdas = cloud.client("lambda")

    def deploy(self, *options, **changes):
        self.parameters |= changes
        self.cloud.sam(
            *("deploy", "--template-file", self.build_dir / "template.yaml", *options),
            *("--stack-name", self.name, "--resolve-s3", "--no-progressbar"),
            *("--capabilities", "CAPABILITY_IAM", "--parameter-overrides"),
            *(f"{name}={value}" for name, value in self.parameters.items()),
            SAM_CLI_POLL_DELAY="1",
        )
        [found] = self.cloud.client("cloudformation").describe_stacks(StackName=self.name)["Stacks"]
        self.outputs = {output["OutputKey"]: output["OutputValue"] for output in found["Outputs"]}
        # ministack has loop detection, yet drops the template's RecursiveLoop.
        for function in self.functions():
            self.lambdas.put_function_recursion_config(FunctionName=function, RecursiveLoop="Allow")
        # On a busy machine, unpacking the guest can take longer than the API waits for it.
        question = base64.b64encode(documents.encode(Query(name="agents"))).decode()
        self.invoke("guest", {"query": question})
        url = urlsplit(self.outputs["ApiUrl"])
        self.api_id = url.hostname.split(".")[0]
        self.api_path = f"/_aws/execute-api/{self.api_id}{url.path}"
        return self

    @property
    def api_key(self):
        secrets = self.cloud.client("secretsmanager")
        return secrets.get_secret_value(SecretId=self.outputs["ApiKeySecret"])["SecretString"]

    def http(self, **options):
        return self.cloud.http(self.api_path, **options)

    def functions(self):
        """Each function's configuration, by its name."""
        listed = self.lambdas.list_functions()["Functions"]
        return {f["FunctionName"]: f for f in listed if f["FunctionName"].startswith(self.name)}

    def invoke(self, function, event=None):
        response = self.lambdas.invoke(
            FunctionName=f"{self.name}-{function}", Payload=json.dumps(event or {})
        )
        answer = json.load(response["Payload"])
        assert "FunctionError" not in response, answer
        return answer

    @property
    def bucket(self):
        return self.outputs["StorageUrl"].removeprefix("s3://")

    def objects(self, prefix=THREADS):
        pages = self.cloud.client("s3").get_paginator("list_objects_v2")
        listed = pages.paginate(Bucket=self.bucket, Prefix=prefix).search("Contents[].Key")
        return set(filter(None, listed))

    def fill_in(self, text):
        """Replace the references that a policy's resources may hold."""
        values = {
            "AWS::Partition": "aws",
            "AWS::Region": self.cloud.session.region_name,
            "AWS::AccountId": self.outputs["ApiKeySecret"].split(":")[4],
            "AWS::StackName": self.name,
            "ApiKey.Id": self.outputs["ApiKeySecret"],
            "Bucket.Arn": f"arn:aws:s3:::{self.bucket}",
        }
        return re.sub(r"\$\{(.+?)\}", lambda reference: values[reference[1]], text)

    def calls(self, function):
        entries = self.cloud.journal("call", f"{self.name}-{function}")
        return {Call(entry["action"], entry["on"], entry["denied"]) for entry in entries}

    def invocations(self, function, event="start"):
        return len(self.cloud.journal(event, f"{self.name}-{function}"))

    def wait_until_idle(self, function):
        def is_idle():
            return self.invocations(function, "end") == self.invocations(function)

        wait_for(is_idle, timeout=180, what=f"the {function} function to leave")

    def logs(self):
        pages = self.cloud.client("logs").get_paginator("filter_log_events")
        events = pages.paginate(logGroupName=self.outputs["LogGroup"]).search("events[].message")
        return "\n".join(events)
