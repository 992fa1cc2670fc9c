import json

import pytest

from agentvisor.model.errors import ConfigError
from agentvisor.project.config import Project
from agentvisor.project.review import review


def reviewed(folder, migrations):
    config = {"graphs": {"refund": "./agent.py:graph"}, "migrations": migrations}
    (folder / "langgraph.json").write_text(json.dumps(config))
    return review(Project.load(folder / "langgraph.json"), [])


def test_migrations_are_not_among_the_ignored_keys(tmp_path):
    assert reviewed(tmp_path, {"refund": {"nodes": {"a": "b"}, "state": "./m.py:up"}}) == []


@pytest.mark.parametrize(
    ("migrations", "named"),
    [
        ({"refnud": {}}, "'refnud', which is no agent"),
        ({"refund": {"node": {}}}, "migrations.refund.node"),
        ({"refund": {"subgraphs": {"desk": {"nodes": {"a": None}}}}}, "desk.nodes.a"),
        ({"refund": {"state": "upgrade"}}, "must look like"),
        (["refund"], "must be an object"),
    ],
)
def test_start_up_names_a_mistake(tmp_path, migrations, named):
    with pytest.raises(ConfigError, match=named):
        reviewed(tmp_path, migrations)
