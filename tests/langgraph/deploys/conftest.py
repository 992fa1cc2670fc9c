import ast
import json
import shutil
from pathlib import Path

import pytest

from tests.guest.rig import Rig


class Deployment:
    """A copy of the project, in which every public function with one argument is an agent."""

    def __init__(self, folder):
        self.folder = shutil.copytree(Path(__file__).with_name("project"), folder / "project")
        self.release(1)
        self.declare()

    def release(self, number):
        (self.folder / "release.yaml").write_text(str(number))

    def declare(self, **keys):
        graphs = {
            node.name: f"./{file.name}:{node.name}"
            for file in self.folder.glob("*.py")
            for node in ast.parse(file.read_text()).body
            if isinstance(node, ast.FunctionDef)
            and [each.arg for each in node.args.args] in (["config"], ["given"])
        }
        (self.folder / "langgraph.json").write_text(json.dumps({"graphs": graphs, **keys}))


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    return Deployment(tmp_path_factory.mktemp("deployment"))


@pytest.fixture(scope="module")
def rig(temporal_address, tmp_path_factory, deployment):
    with Rig(temporal_address, tmp_path_factory.mktemp("rig"), deployment.folder) as rig:
        yield rig


@pytest.fixture
def paused(rig, deployment):
    """Makes a thread that release 1 has paused, after these answers, and then deploys release 2."""

    def pause(agent, *answers):
        deployment.release(1)
        thread = rig.thread()
        assert thread.run(agent, {"log": [], "amount": 5})["status"] == "success"
        for answer in answers:
            thread.approve(answer)
        deployment.release(2)
        return thread

    return pause
