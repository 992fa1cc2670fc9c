"""An example, run as its README says."""

import json
import re
from pathlib import Path

from tests.api.client import Thread, body_of
from tests.support.stack import DevStack

EXAMPLES = Path(__file__).parents[2] / "examples"


def check_example(name, folder, variables=None):
    readme = (EXAMPLES / name / "README.md").read_text()
    request = json.loads(re.search(r"runs/wait --json '(.*)'", readme)[1])
    with DevStack(EXAMPLES / name, folder, variables) as stack:
        thread = Thread.create(stack.http)
        assert "__interrupt__" in (result := body_of(thread.post("/runs/wait", request))), result
        thread.join(body_of(thread.post("/approve", {"approved": True}), 202))
        assert thread.read()["values"]["output"].startswith("paid")
