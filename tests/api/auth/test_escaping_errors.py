"""Lambda's runtime prints an error that escapes a handler, much as the interpreter does."""

import json
import subprocess
import sys

FUNCTION = """
import sys
from agentvisor import telemetry
from agentvisor.model.errors import ConfigError

@telemetry.observed("guest")
def handler(event, context):
    raise {kind}(event)

handler(sys.argv[1], None)
"""


def output_of_raising(kind, text):
    command = [sys.executable, "-c", FUNCTION.format(kind=kind), text]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    return result.stdout, result.stderr


def test_an_unexpected_error_keeps_its_type_and_place_and_loses_its_text():
    logged, escaped = output_of_raising("KeyError", "a card number")
    assert "a card number" not in logged + escaped
    assert "KeyError: " in escaped
    line = json.loads(logged)
    assert line["error"] == "KeyError"
    assert line["frames"][-1].endswith("in handler")


def test_an_error_about_settings_escapes_whole():
    _, escaped = output_of_raising("ConfigError", "storage.url is not set")
    assert "ConfigError: storage.url is not set" in escaped
