"""The modules that touch no page, called in the browser that runs them."""

import json

import pytest


@pytest.fixture
def call(page):
    page.goto("console")
    script = """async ([module, name, given]) => {
        const main = document.querySelector("script").src;
        const exported = await import(new URL(`../threads/${module}`, main));
        return JSON.stringify(exported[name](...given));
    }"""
    return lambda module, name, *given: json.loads(
        page.evaluate(script, [module, name, list(given)])
    )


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


def test_a_filter_is_read_as_json_then_as_text_then_as_an_id(call):
    typed = 'a.b=1 a.c="x y" "d.e"=f'
    assert call("filter.js", "readingsOf", typed) == [
        {"metadata": {"a": {"b": 1, "c": "x y"}, "d.e": "f"}},
        {"metadata": {"a": {"b": "1", "c": "x y"}, "d.e": "f"}},
        {"ids": [typed]},
    ]
