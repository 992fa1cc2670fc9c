"""The order in which a program is looked for. The installers are scripts on a private PATH."""

import shutil

import pytest

from agentvisor.local.programs import Program
from agentvisor.model.errors import ConfigError

MKDIR = shutil.which("mkdir")
CONDA = f'{MKDIR} -p "$5/bin" && echo "$@" > "$5/bin/tool"'


@pytest.fixture
def put_on_path(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def put(name, script=""):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
        return tmp_path / name

    return put


def download(version, folder):
    folder.mkdir(parents=True)
    (folder / "tool").write_text(f"downloaded {version}")
    return folder / "tool"


TOOL = Program("tool", "tool-package", "1.2", download)


def test_path_comes_before_the_cache(put_on_path):
    TOOL.find()
    assert put_on_path("tool") == TOOL.find()


@pytest.mark.parametrize("client", ["micromamba", "mamba", "conda"])
def test_conda_forge_fills_the_cache_once(put_on_path, client):
    installer = put_on_path(client, CONDA)
    assert TOOL.find().read_text().endswith("--channel conda-forge tool-package=1.2\n")
    installer.unlink()
    assert "conda-forge" in TOOL.find().read_text()


def test_a_failed_install_falls_back_to_the_download(put_on_path):
    put_on_path("conda", f"{CONDA}; exit 1")
    assert TOOL.find().read_text() == "downloaded 1.2"


def test_the_error_says_what_was_tried_and_nothing_is_cached(put_on_path):
    put_on_path("conda", f"{CONDA}; echo disk full >&2; exit 1")
    for _ in range(2):
        with pytest.raises(ConfigError, match=r"`tool` is not on PATH.*conda failed: disk full"):
            Program("tool", "tool-package", "1.2").find()
