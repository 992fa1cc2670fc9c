"""The files that users save: `agentvisor.toml`, `langgraph.json` and `.env`."""

import re
from pathlib import Path

import pytest

from agentvisor.environment import load_settings, read_env_file
from agentvisor.model.errors import ConfigError
from agentvisor.model.settings import parse_duration, setting_names
from agentvisor.project.config import Project

TOML = '[temporal]\nrun_timeout = "2h"\n\n[temporal.run_restart]\nmax_attempts = 5\n'
CONFIG = '{\n"graphs": {"a": "./a.py:graph", "b": {"path": "pkg.b:g"}},\n"env": ".env"\n}\n'
DOTENV = 'FIRST=café\n# a comment\nexport QUOTED="two\nlines"\n'
FORMS = {
    "clean": lambda text: text.encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
}


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("form", FORMS)
def test_files_read_the_same_however_they_were_saved(form):
    for name, text in {"agentvisor.toml": TOML, "langgraph.json": CONFIG, ".env": DOTENV}.items():
        Path(name).write_bytes(FORMS[form](text))
    settings, project = load_settings({}), Project.load("langgraph.json")
    assert (settings.temporal.run_timeout, settings.temporal.run_restart.max_attempts) == (7200, 5)
    assert [agent[:3] for agent in project.agents.values()] == [
        ("a", "./a.py", "graph"),
        ("b", "pkg.b", "g"),
    ]
    assert project.environment == {"FIRST": "café", "QUOTED": "two\nlines"}


def test_the_environment_overrides_the_file():
    Path("agentvisor.toml").write_text(TOML)
    settings = load_settings(
        {
            "AGENTVISOR_TEMPORAL_RUN_RESTART_MAX_ATTEMPTS": "0",
            "AGENTVISOR_RETENTION_IDLE_TTL": "off",
            "AGENTVISOR_THREAD_ID": "not a setting",
        }
    )
    assert (settings.temporal.run_restart.max_attempts, settings.temporal.run_timeout) == (0, 7200)
    assert settings.retention.idle_ttl is None


@pytest.mark.parametrize(
    ("text", "seconds"), [("30s", 30), ("10m", 600), ("7d", 604800), ("45", 45), (1.5, 1.5)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(
    ("toml", "environ", "message"),
    [
        ("[temporal]\nrun_timout = 5", {}, "did you mean temporal.run_timeout?"),
        ("[storag]\nurl = 'x'", {}, "did you mean storage.url?"),
        (
            "[temporal]\nrun_timeout = 'soon'",
            {},
            "run_timeout cannot be 'soon': expected a duration",
        ),
        ("[temporal]\nrun_timeout = true", {}, "run_timeout cannot be True"),
        ("[temporal\n", {}, "agentvisor.toml is not valid TOML"),
        ("", {"AGENTVISOR_STORAGE_ULR": "x"}, "did you mean AGENTVISOR_STORAGE_URL?"),
        (
            "",
            {"AGENTVISOR_STORAGE_GC_GRACE": "-1"},
            "AGENTVISOR_STORAGE_GC_GRACE: storage.gc_grace",
        ),
        ("", {"AGENTVISOR_RETENTION_IDLE_TTL": "1y"}, "idle_ttl cannot be '1y'"),
    ],
)
def test_a_bad_setting_is_named(toml, environ, message):
    Path("agentvisor.toml").write_text(toml)
    with pytest.raises(ConfigError, match=re.escape(message)):
        load_settings(environ)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b'{"graphs": {"a": "a.py:g",}}', "not valid JSON.*line 1"),
        (b"[]", "declares no agent"),
        (b'{"graphs": {}}', "declares no agent"),
        (b'{"graphs": {"a": "a.py"}}', "agent 'a' must look like"),
        (b'{"graphs": {"a": 3}}', "agent 'a' must look like"),
        (b'{"graphs": {"a": "a.py:g"}, "dependencies": "."}', "dependencies"),
        (b'{"graphs": {"a": "a.py:g"}, "env": 3}', "env"),
        (b'{"graphs": {"\xe9": "a.py:g"}}', "not UTF-8"),
    ],
)
def test_a_broken_project_is_named(text, message):
    Path("langgraph.json").write_bytes(text)
    with pytest.raises(ConfigError, match=f"langgraph.json.*{message}"):
        Project.load("langgraph.json")


def test_every_setting_is_documented():
    page = (Path(__file__).parents[2] / "docs/reference/settings.md").read_text()
    assert [name for name in setting_names() if f"`{name}`" not in page] == []


def test_an_env_line_that_cannot_be_read_is_named_and_not_quoted(tmp_path):
    (tmp_path / ".env").write_text("A=1\n\nMODEL_KEY sk-planted\n")
    with pytest.raises(ConfigError) as raised:
        read_env_file(tmp_path / ".env")
    assert str(raised.value) == f"line 3 of {tmp_path / '.env'} is not NAME=value"
