"""The files that users save: `agentvisor.toml`, `langgraph.json` and `.env`."""

import json
import re
from pathlib import Path

import pytest

from agentvisor.environment import load_settings, read_env_file
from agentvisor.model.durations import parse_duration
from agentvisor.model.errors import ConfigError
from agentvisor.model.settings import setting_names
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
        ("retention.idle_ttl = 0", {}, 'Write "off"'),
        ("", {"AGENTVISOR_RETENTION_PAUSED_TTL": "0d"}, 'Write "off"'),
        ("temporal.max_checkpoint_history = true", {}, "cannot be True: expected a number"),
        ("temporal.run_restart.max_attempts = false", {}, "cannot be False: expected a number"),
        ("storage.max_state_bytes = true", {}, "cannot be True: expected a size"),
        ("storage.max_state_bytes = '1,000 MB'", {}, "expected a size"),
        ("storage.max_state_bytes = '3 GiB'", {}, "less than or equal"),
        ("webhooks.allowed_hosts = true", {}, "expected a list"),
        ("webhooks.allowed_hosts = ['https://a.example/hook']", {}, "with no path"),
        ("webhooks.allowed_hosts = 'a.example b.example'", {}, "expected hosts"),
        ("cors.allow_origins = ['app.example']", {}, "such as https://example.com"),
        ("cors.allow_origins = ['https://app.example/chat']", {}, "with no path"),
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


@pytest.mark.parametrize(
    ("written", "size"), [("256 MiB", 2**28), ("10mb", 10**7), ("1.5\xa0KiB", 1536), (99, 99)]
)
def test_sizes(written, size):
    Path("agentvisor.toml").write_text(f"storage.max_state_bytes = {json.dumps(written)}")
    assert load_settings({}).storage.max_state_bytes == size


@pytest.mark.parametrize(
    "written", ["https://App.example/", "https://app.example:443", "*.example", "https://*", "*"]
)
def test_an_origin_or_host_matches_as_it_is_pasted(written):
    settings = load_settings(
        {
            "AGENTVISOR_CORS_ALLOW_ORIGINS": written,
            "AGENTVISOR_WEBHOOKS_ALLOWED_HOSTS": written,
            "AGENTVISOR_WEBHOOKS_SECRET": "whsec_a2V5",
        }
    )
    assert settings.cors.allows("https://app.example")
    assert settings.webhooks.problem_with("https://app.example/hook") is None
    assert settings.webhooks.problem_with("https://app.example:443/hook") is None
    if "*" not in written:
        assert not settings.cors.allows("https://app.example:8443")
        assert settings.webhooks.problem_with("https://app.example:8443/hook")


@pytest.mark.parametrize(
    "data",
    [
        b"A=1\n" + "KEY=sk-planted\r\n".encode("utf-16-le"),
        "A=1\r\n".encode("utf-16") + b"KEY=sk-planted\r\n",
    ],
)
def test_a_line_appended_in_another_encoding_is_named(data):
    Path(".env").write_bytes(data)
    with pytest.raises(ConfigError, match=r"^line 2 of \.env"):
        read_env_file(Path(".env"))


def test_env_files_that_were_joined_read_whole():
    Path(".env").write_bytes("A=1\n".encode("utf-8-sig") + "B=2\n".encode("utf-8-sig"))
    assert read_env_file(Path(".env")) == {"A": "1", "B": "2"}


@pytest.mark.parametrize("env", ['{"A": "\\u0000"}', '{"A=B": "1"}', '{"": "1"}'])
def test_a_variable_that_cannot_be_set_is_named(env):
    Path("langgraph.json").write_text(f'{{"graphs": {{"a": "a.py:g"}}, "env": {env}}}')
    with pytest.raises(ConfigError, match="cannot be set"):
        Project.load("langgraph.json")


def test_a_variable_that_is_null_is_not_set():
    config = {"graphs": {"a": "a.py:g"}, "env": {"KEY": None, "LIMIT": 10, "ON": True}}
    Path("langgraph.json").write_text(json.dumps(config))
    assert Project.load("langgraph.json").environment == {"LIMIT": "10", "ON": "true"}
