"""Each page's snippets, run in order in the project that `agentvisor init` starts."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.manual.pages import PAGES, STRICT_SHELL, name_of, snippets
from tests.support import wait_for
from tests.support.stack import DevStack

# These install, deploy, or are what the fixture does. `test_references.py` still reads them.
_NOT_RUN = re.compile(
    r"^(make|pip|temporal|agentvisor (dev|import postgres))\b|\b(aws|sam) ", re.MULTILINE
)
# These need an agent or a framework of their own, and have tests beside their features.
_ELSEWHERE = re.compile(r"docs/guides/frameworks/adk|examples/")


def runnable(page, language):
    found = (code for kind, code in snippets(page) if kind == language)
    return [code for code in found if language != "sh" or not _NOT_RUN.search(code)]


def pages_with(language):
    pages = [p for p in PAGES if runnable(p, language) and not _ELSEWHERE.match(name_of(p))]
    return pytest.mark.parametrize("page", pages, ids=name_of)


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    project = tmp_path_factory.mktemp("shop")
    subprocess.run([sys.executable, "-m", "agentvisor", "init", project], check=True)
    with DevStack(project, project / ".agentvisor") as stack:
        yield stack


@pytest.fixture
def run(stack):
    def run(command, code, **variables):
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        script = stack.project_dir / "test_snippet.py"
        script.write_text(code.replace(":8090", f":{stack.port}"))
        env = os.environ | {"PATH": path, **variables}
        subprocess.run([*command, script], cwd=stack.project_dir, env=env, check=True)

    yield run
    stack.http.delete("/threads/order-17")
    wait_for(lambda: stack.http.get("/threads/order-17").status_code == 404)


@pages_with("sh")
def test_shell(run, page):
    run(["bash"], STRICT_SHELL + "".join(runnable(page, "sh")))


@pages_with("python")
def test_python(run, stack, page):
    code = "".join(runnable(page, "python"))
    command = [sys.executable, *(["-m", "pytest"] if "def test_" in code else [])]
    run(command, code, **stack.env, AGENTVISOR_THREAD_ID="order-17")
