"""Reading what a user configures: `agentvisor.toml`, `.env` files and the environment."""

import codecs
import io
import os
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path

from agentvisor.model.errors import ConfigError
from agentvisor.model.settings import ProjectSettings, Settings, setting_names, variable_for

SETTINGS_FILE = "agentvisor.toml"
SETTINGS_VARIABLE = "AGENTVISOR_SETTINGS"
THREAD_ID_VARIABLE = "AGENTVISOR_THREAD_ID"


def load_settings(environ: Mapping[str, str] = os.environ) -> Settings:
    """Read the `agentvisor.toml` beside the project's `langgraph.json`, then the environment."""
    environ = _listed_settings(environ.get(SETTINGS_VARIABLE, "")) | {
        name: value for name, value in environ.items() if value
    }
    config = environ.get(variable_for("project.config")) or ProjectSettings().config
    path = Path(config).with_name(SETTINGS_FILE)
    try:
        document = tomllib.loads(read_text(path)) if path.exists() else {}
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}") from None
    return Settings.parse(document, environ, str(path))


def _listed_settings(text: str) -> dict[str, str]:
    """`name=value;name=value` as variables, since a template cannot loop over a parameter."""
    variables = {}
    for entry in filter(str.strip, text.split(";")):
        name, equals, value = map(str.strip, entry.partition("="))
        if not equals:
            raise ConfigError(f"{SETTINGS_VARIABLE} must read name=value;name=value")
        if name not in (known := list(setting_names())):
            hint = "".join(f" (did you mean {near}?)" for near in get_close_matches(name, known, 1))
            raise ConfigError(f"{SETTINGS_VARIABLE}: unknown setting {name}{hint}")
        variables[variable_for(name)] = value
    return variables


def read_env_file(path: Path) -> dict[str, str]:
    from dotenv import dotenv_values
    from dotenv.parser import parse_stream

    text = read_text(path).replace("\n\ufeff", "\n")  # where two files were joined
    for line in parse_stream(io.StringIO(text)):
        # UTF-8 that was appended to a UTF-16 file reads as one long name.
        is_garbled = line.key is not None and line.value is None and not line.key.isascii()
        if line.error or is_garbled:  # dotenv would skip it. It is not quoted: it may be a secret
            blank = line.original.string.removesuffix(line.original.string.lstrip()).count("\n")
            raise ConfigError(f"line {line.original.line + blank} of {path} is not NAME=value")
    values = dotenv_values(stream=io.StringIO(text))
    return {name: value for name, value in values.items() if value is not None}


def read_text(path: Path) -> str:
    """A config file's text, whichever byte order mark and line endings its editor gave it."""
    try:
        data = path.read_bytes()
        is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8 text (byte {error.start})") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ConfigError(
            f"line {line} of {path} is UTF-16, which PowerShell's >> writes: type it again in an "
            "editor, and save the file as UTF-8"
        )
    return text.replace("\r\n", "\n").replace("\r", "\n")
