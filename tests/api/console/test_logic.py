"""The modules that touch no page, called in the browser that runs them, and the build."""

import json
import subprocess
from collections import Counter

import pytest

from agentvisor.api.routes.console import FOLDER


@pytest.fixture
def call(page):
    def call(module, name, *given):
        command = ["npx", "esbuild", "--bundle", "--global-name=exported", f"threads/{module}"]
        source = subprocess.check_output(command, cwd=FOLDER, text=True)
        script = f"given => {{ {source}; return JSON.stringify(exported.{name}(...given)); }}"
        return json.loads(page.evaluate(script, list(given)))

    return call


def test_what_is_served_was_built_from_these_sources(tmp_path):
    subprocess.run(["node", FOLDER / "build.js", tmp_path], check=True)
    fresh, served = (
        {p.name: p.read_bytes() for p in f.iterdir()} for f in (tmp_path, FOLDER / "built")
    )
    assert fresh == served, "run `make console`"


def test_a_diff_names_only_what_changed(call):
    def changes(before, after):
        return call("diff.js", "diff", {"x": before}, {"x": after})

    assert changes([1, 2], [1, 2]) == []
    assert changes([1, 1], [1, 1, 1]) == [{"path": "x[2]", "after": 1}]
    assert changes([1, 2, 3], [2, 3, 4]) == [
        {"path": "x[0]", "before": 1},
        {"path": "x[2]", "after": 4},
    ]
    assert len(changes([1, 2], [2, 1])) == 2
    assert changes([{"a": 1}], [{"a": None}]) == [{"path": "x[0].a", "before": 1, "after": None}]
    assert changes({"constructor": 1}, {}) == [{"path": "x.constructor", "before": 1}]
    assert changes("a\nb\nc", "a\nB\nc") == [
        {"path": "x, from line 2", "before": "b", "after": "B"}
    ]


def test_branches_keep_their_lanes_past_the_end_of_a_page(call):
    parents = {"f": "b", "e": "unloaded", "d": "c", "c": "b", "b": "a"}
    steps = [{"checkpoint_id": id, "parent_checkpoint_id": up} for id, up in parents.items()]
    rows = call("lanes.js", "layOut", steps)
    assert [row["lane"] for row in rows] == [0, 1, 2, 2, 0]
    assert [row["isCurrent"] for row in rows] == [True, False, False, False, True]
    assert (rows[-1]["join"], rows[-1]["pass"]) == ([0, 2], [1])


def test_a_diff_hides_no_change_among_repeated_values(call):
    def applied(before, after):
        changes = call("diff.js", "diff", before, after)
        gone, new = ([c[side] for c in changes if side in c] for side in ("before", "after"))
        return Counter(before) - Counter(gone) + Counter(new), len(changes)

    for before, after in [([0, 0, 1], [1, 0, 2]), ("ba", "abc"), ("qyqn", "qnqy")]:
        result, count = applied(list(before), list(after))
        assert (result, count > 1) == (Counter(after), True)
