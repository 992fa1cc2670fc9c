"""Loading what a project adds to the API. No other code of the user's runs in this process."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from starlette.applications import Starlette

from agentvisor.model.errors import ConfigError
from agentvisor.model.settings import Settings, variable_for
from agentvisor.project.api import ApiConfig
from agentvisor.project.config import Project
from agentvisor.project.importing import load_object

if TYPE_CHECKING:
    from agentvisor.api.auth.handlers import Handlers
    from agentvisor.api.custom.own_client import InProcess

# The project's code shares this process, whose own connections these would redirect.
_OUR_VARIABLES = ("AGENTVISOR_", "TEMPORAL_", "AWS_")


class Custom(NamedTuple):
    config: ApiConfig
    handlers: "Handlers | None" = None
    app: Starlette | None = None
    own_client: "InProcess | None" = None


def load_custom(settings: Settings) -> Custom:
    """A bundle holds no `langgraph.json` unless that has `auth` or `http`."""
    path = Path(settings.project.config).absolute()
    config = ApiConfig.of(Project.load(path)) if path.exists() else ApiConfig()
    if not config.code:
        return Custom(config)
    # These imports need the SDK, which only a bundle with the project's code has.
    from agentvisor.api.auth.handlers import Auth, Handlers
    from agentvisor.api.custom.own_client import InProcess
    from agentvisor.project.sdk_clients import default_to

    default_to(own_client := InProcess())
    project = Project.hosted(settings.project)
    for name, value in project.environment.items():
        if not name.startswith(_OUR_VARIABLES):
            os.environ[name] = value
    os.environ[variable_for("project.config")] = str(path)
    os.chdir(project.folder)

    def load(key: str, kind: type) -> Any:
        reference = config.code[key]
        try:
            found = load_object(project, reference)
        except (Exception, SystemExit) as error:
            why = f"{type(error).__name__}: {error}"
            raise ConfigError(f'"{key}" failed to import from {reference}: {why}') from error
        if not isinstance(found, kind):
            raise ConfigError(f'"{key}" is a {type(found).__name__}, and must be {kind.__name__}')
        return found

    handlers = None
    if config.auth:
        has_studio = settings.auth.mode == "none" and not config.auth.disable_studio_auth
        handlers = Handlers(load("auth.path", Auth), has_studio=has_studio)
    app = load("http.app", Starlette) if config.http.app else None
    return Custom(config, handlers, app, own_client)
