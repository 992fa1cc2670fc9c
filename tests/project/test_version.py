import codecs
import os

import pytest

from agentvisor.project.config import Project
from agentvisor.project.version import Version


def write(file, data):
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(data)
    os.utime(file, ns=(0, hash(data) % 10**18))  # some time before the process began


@pytest.fixture
def version(tmp_path):
    write(tmp_path / "langgraph.json", b'{"graphs": {"a": "./agent.py:graph"}}')
    write(tmp_path / "agent.py", b"graph = 1\n")
    write(tmp_path / "env/pyvenv.cfg", b"")
    return lambda: Version(Project.load(tmp_path / "langgraph.json"))


@pytest.mark.parametrize(
    ("name", "data", "is_new"),
    [
        ("agent.py", b"graph = 2\n", True),
        ("prompts/ask.yaml", b"text: Refund?", True),
        ("agent.py", codecs.BOM_UTF8 + b"graph = 1\r\n", False),
        ("report.md", b"what the agent wrote", False),
        (".agentvisor/data.py", b"", False),
        ("env/library.py", b"", False),
    ],
)
def test_only_source_makes_a_version(version, tmp_path, name, data, is_new):
    before = version().value
    write(tmp_path / name, data)
    assert (version().value != before) == is_new


def test_an_upgraded_package_makes_one(version, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path / "env")
    (tmp_path / "env/library-1.0.dist-info").mkdir()
    before = version().value
    (tmp_path / "env/library-1.0.dist-info").rename(tmp_path / "env/library-1.1.dist-info")
    assert version().value != before
