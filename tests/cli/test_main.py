import subprocess
import sys

import pytest
from click.testing import CliRunner

from agentvisor.cli import main


def test_help_lists_every_command_without_loading_a_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "agentvisor", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(f"\n  {name} " in result.stdout for name in main.list_commands(None))

    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"boto3", "httpx", "langgraph", "pydantic", "rich", "temporalio"}


def test_a_misspelt_setting_is_one_line(monkeypatch):
    monkeypatch.setenv("AGENTVISOR_STORAGE_ULR", "s3://bucket")
    result = CliRunner().invoke(main, ["worker"])
    assert result.exit_code == 1
    assert result.output == (
        "Error: unknown setting AGENTVISOR_STORAGE_ULR (did you mean AGENTVISOR_STORAGE_URL?)\n"
    )


@pytest.mark.parametrize(
    "arguments", [["deb"], ["dev", "--port", "70000"], ["dev", "--lambda-timeout", "0"]]
)
def test_bad_usage_names_the_argument(arguments):
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 2
    assert arguments[-1] in result.output
