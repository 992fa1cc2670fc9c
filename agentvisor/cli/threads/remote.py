"""What the commands that call a stack's API have in common."""

import functools
import json
import os
import shlex
import sys
from collections.abc import Callable
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from agentvisor.cli.operating import LOCAL_STACK
from agentvisor.cli.terminal import printable_lines
from agentvisor.model.errors import AgentVisorError

if TYPE_CHECKING:
    from agentvisor.client import Api

URL_VARIABLE = "AGENTVISOR_URL"
_DEFAULT_URL = "http://127.0.0.1:8090"
_CONNECTION = ("url", "key", "token", "acting_as")


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    INVALID = 2
    PAUSED = 3
    NOT_FOUND = 4
    CONFLICT = 5
    UNAVAILABLE = 6
    FORBIDDEN = 7
    INTERRUPTED = 130


_EXITS = {
    "config": Exit.INVALID,
    "invalid": Exit.INVALID,
    "not_found": Exit.NOT_FOUND,
    "conflict": Exit.CONFLICT,
    "unavailable": Exit.UNAVAILABLE,
    "forbidden": Exit.FORBIDDEN,
}


def _option(name: str, variable: str, words: str) -> Callable[[Any], Any]:
    return click.option(name, envvar=variable, show_envvar=True, help=words)


def remote_command(function: Callable[..., Exit | None]) -> click.Command:
    """The function is given `api` and `as_json`, and may return the exit code."""

    @functools.wraps(function)
    def command(**given: Any) -> None:
        try:
            api = _connect(*map(given.pop, _CONNECTION))
            sys.exit(function(api=api, **given))
        except AgentVisorError as error:
            click.echo(f"Error: {printable_lines(str(error))}", err=True)
            sys.exit(_EXITS.get(error.code, Exit.FAILED))

    made = click.command()(command)
    for option in (
        click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts."),
        _option("--url", URL_VARIABLE, "The API. By default, this folder's `agentvisor dev`."),
        _option("--key", "AGENTVISOR_API_KEY", "A deployed stack's API key."),
        _option("--token", "AGENTVISOR_TOKEN", "A JWT, in place of a key."),
        click.option(
            "--as",
            "acting_as",
            metavar="NAME[,GROUP...]",
            envvar="AGENTVISOR_AS",
            show_envvar=True,
            help="Act as this person, under `agentvisor dev`.",
        ),
    ):
        option(made)
    return made


def _connect(url: str | None, key: str | None, token: str | None, name: str | None) -> "Api":
    from agentvisor.client import Api

    if not url and LOCAL_STACK.exists():
        from agentvisor.environment import read_env_file

        url = read_env_file(LOCAL_STACK).get(URL_VARIABLE)
    return Api(url or _DEFAULT_URL, key=key, token=token, name=name)


class _Json(click.ParamType[Any]):
    """JSON, or plain text that does not look like it. `@file` and `-`, the input, must be JSON."""

    name = "json"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not isinstance(value, str):
            return value
        is_read = value == "-" or value.startswith("@")
        try:
            if is_read:
                data = sys.stdin.buffer.read() if value == "-" else Path(value[1:]).read_bytes()
                value = data.decode(json.detect_encoding(data)).strip()
            return json.loads(value, parse_constant=str)
        except OSError as error:
            self.fail(f"cannot read {error.filename}: {error.strerror}", param, ctx)
        except (ValueError, RecursionError) as error:
            if is_read or not value.strip() or value.lstrip().startswith(("{", "[", '"', "'", "`")):
                self.fail(f"it is not valid JSON: {error}", param, ctx)
        if meant := _meant_by(value.strip()):
            as_text = shlex.quote(json.dumps(value))
            self.fail(f"did you mean {meant}? To send it as text, write {as_text}", param, ctx)
        return value


def _meant_by(text: str) -> str | None:
    """What a slip stands for. Sent as text, a refusal would reach the agent as a truthy value."""
    if text.lower() in ("true", "false", "null"):
        return text.lower()
    if text == "None":
        return "null"
    is_path = text.lower().endswith(".json") and (" " not in text or os.path.isfile(text))
    return f"@{text}" if is_path and "://" not in text else None


JSON = _Json()
NOT_GIVEN = object()
"""A default that tells a missing argument from `null`."""


def _complete_thread(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    search = {"limit": 100, "sort_by": "updated_at", "select": ["thread_id"]}
    try:
        api = _connect(*map(context.params.get, _CONNECTION))
        ids = [thread["thread_id"] for thread in api.post("/threads/search", search)]
    except AgentVisorError:
        return []
    # A shell puts a completion on the line as it is, so only ids that need no quoting are offered.
    return [each for each in ids if each.startswith(typed) and shlex.quote(each) == each]


thread_argument = click.argument("thread", shell_complete=_complete_thread)
