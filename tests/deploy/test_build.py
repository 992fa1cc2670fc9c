"""What goes into a bundle, short of installing packages, which `make test-deploy` does."""

import json

import pytest

from agentvisor.model.errors import ConfigError
from agentvisor.project.config import Project
from infra import bundles
from infra.project import Source


def project(folder, files=(), **config):
    config = {"dependencies": ["."], "graphs": {"agent": "./agent.py:graph"}} | config
    for name, text in {"langgraph.json": json.dumps(config), "agent.py": "", **dict(files)}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_secrets_and_clutter_stay_behind(tmp_path):
    left = [".env", "sub/.env.production", "prod.env", "keys.txt", ".git/config", "env/pyvenv.cfg"]
    files = dict.fromkeys([*left, "prompts/system.txt"], "KEY=value")
    source = project(tmp_path / "source", files, env="keys.txt")
    (source / "harmless.txt").symlink_to(".env")
    (source / "loop").symlink_to(".")
    Source(source).copy(tmp_path / "bundle")
    copied = tmp_path / "bundle/project"
    assert files_in(copied) == {"langgraph.json", "agent.py", "prompts/system.txt"}
    assert Project.load(copied / "langgraph.json").environment == {}


def test_a_dependency_outside_the_project_comes_along(tmp_path):
    project(tmp_path / "shared", {".env": "KEY=value"})
    source = project(tmp_path / "source", dependencies=[".", "../shared", "httpx"])
    Source(source).copy(tmp_path / "bundle")
    copied = tmp_path / "bundle/project"
    _, moved, _ = json.loads((copied / "langgraph.json").read_text())["dependencies"]
    assert files_in(copied / moved) == {"langgraph.json", "agent.py"}
    assert Source(source).packages == ["httpx"]


@pytest.mark.parametrize(
    ("files", "config", "complaint"),
    [
        ({}, {"env": {"OPENAI_API_KEY": "sk-1"}}, "OPENAI_API_KEY .* looks like a secret"),
        ({}, {"dependencies": ["./absent"]}, "absent"),
        ({}, {"graphs": {"agent": "./typo.py:graph"}}, "typo.py"),
        ({}, {"auth": {"path": "./typo.py:auth"}}, "auth.path.*typo.py"),
        ({"agentvisor.toml": "[storage]\ngc_grac = 1"}, {}, "gc_grace"),
    ],
)
def test_a_mistake_fails_the_build_and_not_the_first_run(tmp_path, files, config, complaint):
    with pytest.raises(ConfigError, match=complaint):
        Source(project(tmp_path / "source", files, **config)).copy(tmp_path / "bundle")


def test_too_large_a_bundle_names_its_biggest_packages(tmp_path):
    def add(name, mebibytes):
        (tmp_path / name).parent.mkdir()
        with (tmp_path / name).open("wb") as file:
            file.truncate(mebibytes * 2**20)

    add("numpy/core.so", 30)
    add("torch/core.so", 200)
    bundles.check_size(tmp_path)
    add("numpy.libs/blas.so", 21)
    with pytest.raises(
        ConfigError, match=r"(?s)251 MiB.*200.0 MiB  torch\s+51.0 MiB  numpy.*image"
    ):
        bundles.check_size(tmp_path)


def test_the_api_gets_an_http_section_that_names_no_code_and_nothing_else(tmp_path):
    http = {"cors": {"allow_origins": ["https://app.example"]}}
    Source(project(tmp_path / "plain")).copy_http(tmp_path / "bundle")
    assert not (tmp_path / "bundle").exists()
    Source(project(tmp_path / "source", http=http, env={"A": "b"})).copy_http(tmp_path / "bundle")
    assert files_in(tmp_path / "bundle") == {"project/langgraph.json"}
    copied = Project.load(tmp_path / "bundle/project/langgraph.json")
    assert (copied.section("http"), copied.environment) == (http, {})


def test_the_api_keeps_only_the_packages_that_the_layer_lacks(tmp_path):
    def install(folder, **versions):
        for name, version in versions.items():
            info = f"{name}-{version}.dist-info"
            files = {f"{name}/a.py": "", f"{info}/METADATA": f"Name: {name}\nVersion: {version}"}
            files[f"{info}/RECORD"] = "\n".join([*files, f"{info}/RECORD"])
            project(tmp_path / folder, files)

    install("api", same=1, newer=2, own=1, botocore=1)
    install("layer", same=1, newer=1, botocore=1)
    bundles.leave_to_layer(tmp_path / "api", tmp_path / "layer")
    kept = {path.name.partition("-")[0] for path in (tmp_path / "api").iterdir() if path.is_dir()}
    assert kept == {"newer", "own", "botocore"}
