"""The console's files, and what the API has for it. `make test-console` drives the pages."""

import re

import pytest

from agentvisor.api.routes.console import FOLDER
from tests.api.client import refusal


@pytest.fixture
def assets(http):
    return "/" + re.search(r'src="(console/\w+)/console.js"', http.get("/console").text)[1]


def test_the_page_and_all_that_it_needs_are_served_under_the_policy(http, assets):
    page = http.get("/console")
    assert page.headers["Cache-Control"] == "no-cache"
    policy = page.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'")
    assert not re.search(r"unsafe|\*|:", policy)
    wanted = set(re.findall(r'"console/\w+/([^"]+)"', page.text))
    assert wanted == {"console.js", "console.css", "icon.svg"}
    for name in wanted:
        file = http.get(f"{assets}/{name}")
        assert file.content == (FOLDER / "built" / name).read_bytes()
        assert file.headers["Content-Security-Policy"] == policy
        assert "immutable" in file.headers["Cache-Control"]


def test_nothing_else_is_served(http, assets):
    for name in "index.html", "..%2Findex.html", "lib/api.js", "%2E%2E/errors.py", "console.js%00":
        refusal(http.get(f"{assets}/{name}"), 404)
    assert "reload" in refusal(http.get("/console/0123456789ab/console.js"), 404)
    assert http.get("/console/").headers["Location"] == "../console"


def test_the_outline_is_the_history_without_its_states(paused):
    asking = paused.read("/state")["checkpoint_id"]
    paused.approve(True)
    paused.post("/state", {"values": {"gate": "edited"}, "checkpoint_id": asking})
    outline, shared = paused.read("/checkpoints"), ("checkpoint_id", "parent_checkpoint_id")
    history = paused.read("/history", select=",".join(shared))
    assert [{name: step[name] for name in shared} for step in outline] == history
    assert [step["nodes"] for step in outline[:4]] == [[], ["after"], ["ask"], ["before"]]
    assert [step["written"] for step in outline[:2]] == [["gate"], ["log"]]
    assert outline[1]["run_id"] == paused.read("/runs")[0]["run_id"]
    assert paused.read("/checkpoints", limit=2, before=outline[0]["checkpoint_id"]) == outline[1:3]
    refusal(paused.get("/checkpoints", params={"before": "unknown"}), 404)


def test_a_run_remembers_what_it_asked(paused):
    question = paused.questions()["ok?"]
    paused.approve(True)
    asked = [run["asked"] for run in paused.read("/runs")]
    assert asked == [[], [{"id": question, "value": "ok?"}]]
