import json
import re
import sys
from pathlib import Path

import pytest

from agentvisor.model.errors import ConfigError
from agentvisor.project.api import AuthConfig, CorsConfig, HttpConfig
from agentvisor.project.config import Project
from agentvisor.project.importing import load_object
from agentvisor.project.review import KEYS, missing_files, review
from agentvisor.store.config import StoreConfig
from infra.project import Source
from tests.api.client import body_of, refusal
from tests.guest.rig import Rig
from tests.support import wait_for
from tests.support.stack import DevStack

UNSAFE = {
    "encryption": {"encryption": {"path": "./keys.py:encryption"}},
    "checkpointer.path": {"checkpointer": {"path": "./saver.py:saver"}},
}


@pytest.fixture
def project(tmp_path):
    def make(files=(), **keys):
        for name in files:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text("NAME=1\n")
        path = tmp_path / "langgraph.json"
        path.write_text(json.dumps({"graphs": {"a": "./a.py:graph"}, **keys}))
        return Project.load(path)

    return make


def test_keys_that_work_or_ask_for_nothing_raise_no_warning(project):
    keys = {"$schema": "x", "encryption": None, "dockerfile_lines": [], "env": {"A": "1"}}
    serde = {"serde": {"pickle_fallback": True, "allowed_msgpack_modules": [["a", "B"]]}}
    assert review(project(**keys, checkpointer=serde, store={"ttl": {"default_ttl": 5}}), ()) == []


def test_every_other_key_is_named(project):
    loaded = project(
        graphs={"a.b": {"path": "./a.py:graph", "descripton": "x"}},
        image_distro="wolfi",
        base_image="x",
        checkpointer={"ttl": {"default_ttl": 5}, "serde": {"pickle": True}},
        dependancies=["."],
    )
    assert [line.removeprefix("langgraph.json: ignoring ") for line in review(loaded, ())] == [
        '"graphs.a.b.descripton": there is no such key (did you mean "description"?)',
        '"image_distro", "base_image": no image is built from this file',
        '"checkpointer.ttl": threads expire by the setting retention.idle_ttl',
        '"checkpointer.serde.pickle": there is no such key',
        '"dependancies": there is no such key (did you mean "dependencies"?)',
    ]


@pytest.mark.parametrize("key", UNSAFE)
def test_an_unsafe_key_stops_the_build_unless_it_is_waived(project, key):
    folder = project(**UNSAFE[key], priority={"path": "./a.py:rank"}).folder
    with pytest.raises(ConfigError, match=f'"{key}" is not supported.*project.ignore_keys'):
        Source(folder)
    (folder / "agentvisor.toml").write_text(f'project.ignore_keys = ["{key}"]')
    [warning] = Source(folder).warnings
    assert '"priority"' in warning


def test_an_unsafe_key_that_is_added_under_a_running_stack_stops_the_next_run(
    project, temporal_address, tmp_path
):
    (tmp_path / "a.py").write_text("def graph(order):\n    return order")
    run = {"assistant_id": "a", "input": {"n": 1}}
    with Rig(temporal_address, tmp_path / "data", project().folder) as rig:
        thread = rig.thread()
        assert body_of(thread.post("/runs/wait", run)) == {"n": 1}
        project(**UNSAFE["encryption"])
        assert "is not supported" in body_of(thread.post("/runs/wait", run))["__error__"]["message"]
        assert '"encryption"' in refusal(rig.http.post("/assistants/search"), 422)


@pytest.mark.slow
def test_start_up_stops_for_an_unsafe_key_and_names_the_rest(project, tmp_path):
    folder = project(**UNSAFE["encryption"], ui={"a": "./ui.tsx"}, env=".env").folder
    (folder / "a.py").write_text("graph = len")
    stack = DevStack(folder, tmp_path / "data")
    assert stack.launch().wait(120) != 0
    assert '"encryption" is not supported' in stack.output
    stack.extra_env["AGENTVISOR_PROJECT_IGNORE_KEYS"] = "encryption"
    with stack:
        wait_for(lambda: "is ready" in stack.output, what="the announcement")
    assert 'Warning: langgraph.json: ignoring "ui"' in stack.output
    assert ".env, which does not exist" in stack.output


@pytest.mark.parametrize(
    ("checkpointer", "key"),
    [
        ("./saver.py:saver", "checkpointer"),
        ({"serde": True}, "checkpointer.serde"),
        ({"serde": {"pickle_fallback": "no"}}, "checkpointer.serde.pickle_fallback"),
        ({"serde": {"allowed_json_modules": ["a.B"]}}, "checkpointer.serde.allowed_json_modules"),
    ],
)
def test_a_section_of_the_wrong_shape_is_refused(project, checkpointer, key):
    with pytest.raises(ConfigError, match=re.escape(f'"{key}" must be')):
        review(project(checkpointer=checkpointer), ())


@pytest.mark.parametrize("written", ["libs/core", "libs\\core", ".\\libs\\core\\", "core"])
def test_a_dependency_is_a_folder_however_it_is_written(project, written, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    packages = ["httpx[http2]", "redis", "kit @ https://example.com/kit.zip"]
    files = ["libs/core/shop_core.py", "core/shop_core.py", "redis/redis.conf"]
    loaded = project(files, dependencies=[written, *packages])
    assert load_object(loaded, "shop_core:NAME") == 1
    del sys.modules["shop_core"]
    assert Source(loaded.folder).packages == packages
    assert missing_files(loaded) == []


def test_what_is_missing_is_named(project):
    folder, env = missing_files(project(dependencies=["libs/cor"], env="prod.env"))
    assert '"libs/cor" is not a folder' in folder
    assert "prod.env, which does not exist" in env


def test_an_env_file_written_for_windows_is_read_and_not_packaged(project, tmp_path_factory):
    loaded = project(["a.py", "conf/keys.txt"], env=".\\conf\\keys.txt")
    assert loaded.environment == {"NAME": "1"}
    bundle = tmp_path_factory.mktemp("bundle")
    Source(loaded.folder).copy(bundle)
    assert not list(bundle.rglob("keys.txt"))


@pytest.mark.parametrize(
    ("section", "model"),
    [("auth", AuthConfig), ("http", HttpConfig), ("http.cors", CorsConfig), ("store", StoreConfig)],
)
def test_a_key_is_said_to_work_only_if_it_is_read(section, model):
    never_served = {"disable_mcp", "disable_a2a", "disable_ui", "disable_event_streaming"}
    working = {
        key.removeprefix(f"{section}.").partition(".")[0]
        for key, effect in KEYS.items()
        if key.startswith(f"{section}.") and effect is None
    }
    assert working - never_served == set(model.model_fields)


def test_every_key_is_documented():
    page = (Path(__file__).parents[2] / "docs/start/hosting.md").read_text()
    assert [
        key for key in KEYS if not re.search(rf"[`.]{re.escape(key.split('.')[-1])}`", page)
    ] == []
