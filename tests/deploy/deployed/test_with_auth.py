"""A second stack, whose project has `auth` and `http`. Only its api function is built anew."""

import json
import os
import shutil

import pytest

from infra.__main__ import main as build
from tests.api.client import Thread, body_of, refusal
from tests.deploy.deployed.cloud import ARCHITECTURE, Stack

PASSWORD = "password-of-the-api"


@pytest.fixture(scope="module")
def stack(cloud, build_dir, temporal_address):
    project = shutil.copytree(build_dir.with_name("my agent"), build_dir.with_name("with auth"))
    config = json.loads((project / "langgraph.json").read_text())
    config |= {"auth": {"path": "./access.py:auth"}, "http": {"app": "./access.py:app"}}
    (project / "langgraph.json").write_text(json.dumps(config))
    built = shutil.copytree(
        build_dir, build_dir.with_name("built with auth"), copy_function=os.link
    )
    shutil.rmtree(built / "ApiFunction")
    options = ["--agent-dir", str(project), "--architecture", ARCHITECTURE]
    build(["api", str(built / "ApiFunction"), *options], standalone_mode=False)
    stack = Stack(
        cloud,
        "guarded",
        built,
        TemporalAddress=temporal_address,
        GatewayLogRole="existing",
        Auth="custom",
        ApiSecret=cloud.secret("api", json.dumps({"PASSWORD": PASSWORD})),
    )
    yield stack.deploy()
    cloud.sam("delete", "--stack-name", stack.name, "--no-prompts", "--region", "us-east-1")


def as_user(stack, name):
    return stack.http(headers={"authorization": f"Bearer {name}:{PASSWORD}"})


def test_the_api_bundle_has_the_project_and_leaves_the_rest_to_the_layer(stack):
    names = {path.name for path in (stack.build_dir / "ApiFunction").iterdir()}
    assert names >= {"project", "inflection", "langgraph_sdk"}
    assert not names & {"temporalio", "agentvisor"}
    assert not list((stack.build_dir / "ApiFunction").rglob(".env"))


def test_no_route_answers_a_stranger_not_even_the_projects_own(stack):
    with stack.http() as stranger, as_user(stack, "octopus") as octopus:
        assert stranger.get("/ok").status_code == 200
        for method, path in ("POST", "/threads"), ("GET", "/info"), ("GET", "/plural"):
            assert refusal(stranger.request(method, path), 401) == "wrong password"
        assert body_of(octopus.get("/plural")) == "octopi"


def test_a_thread_is_its_owners_and_her_agent_calls_back_as_her(stack):
    with as_user(stack, "ann") as ann, as_user(stack, "bob") as bob:
        thread, others = Thread.create(ann), Thread.create(bob)
        assert thread.run("call_back", thread.id)["created_by"] == "ann"
        assert thread.read()["values"] == "busy"
        refusal(bob.get(thread.path), 404)
        assert thread.run("call_back", others.id)["error"]["error"] == "NotFoundError"
    assert [call for call in stack.calls("api") if call.denied] == []
    assert PASSWORD not in stack.logs()
