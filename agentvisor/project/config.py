"""An ordinary `langgraph.json`. Reading it imports none of the code that it names."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from agentvisor.aws import secret_variables
from agentvisor.environment import read_env_file, read_text
from agentvisor.model.errors import ConfigError, InvalidError
from agentvisor.model.settings import ProjectSettings


class Reference(NamedTuple):
    """Where an object of the user's is: `./file.py:name`, or `package.module:name`."""

    location: str
    """A Python file, or a module's dotted name."""
    attribute: str

    @classmethod
    def parse(cls, text: Any) -> Self:
        location, _, attribute = text.rpartition(":") if isinstance(text, str) else ("", "", "")
        if not location.strip() or not attribute.strip():
            raise ConfigError(f'must look like "./file.py:name", not {text!r}')
        return cls(location.strip().replace("\\", "/"), attribute.strip())

    @property
    def is_file(self) -> bool:
        return self.location.endswith(".py") or "/" in self.location

    def __str__(self) -> str:
        return f"{self.location}:{self.attribute}"


class Declaration(NamedTuple):
    name: str
    location: str
    attribute: str
    description: str | None = None

    @property
    def reference(self) -> Reference:
        return Reference(self.location, self.attribute)

    @property
    def is_file(self) -> bool:
        return self.reference.is_file


@dataclass(frozen=True)
class Project:
    folder: Path
    agents: dict[str, Declaration]
    import_paths: tuple[Path, ...]
    environment: dict[str, str]
    config: dict[str, Any] = field(default_factory=dict)
    """The whole of `langgraph.json`."""

    @classmethod
    def load(cls, path: Path | str) -> Self:
        path = Path(path).absolute()
        try:
            config = json.loads(read_text(path))
        except json.JSONDecodeError as error:
            raise ConfigError(f"{path} is not valid JSON: {error}") from None
        graphs = config.get("graphs") if isinstance(config, dict) else None
        if not isinstance(graphs, dict) or not graphs:
            raise ConfigError(
                f'{path} declares no agent: add "graphs": {{"name": "./agent.py:graph"}}'
            )
        return cls(
            folder=path.parent,
            agents={name: _declaration(path, name, entry) for name, entry in graphs.items()},
            import_paths=_import_paths(path, config.get("dependencies", [])),
            environment=_environment(path, config.get("env")),
            config=config,
        )

    @classmethod
    def hosted(cls, settings: ProjectSettings) -> Self:
        """The project as a guest runs it: with the variables from its secret."""
        project = cls.load(settings.config)
        secrets = secret_variables(settings.env_secret) if settings.env_secret else {}
        return replace(project, environment=project.environment | secrets)

    def agent(self, name: str) -> Declaration:
        if name not in self.agents:
            raise InvalidError(
                f"there is no agent {name!r}; the project has {', '.join(self.agents)}"
            )
        return self.agents[name]

    def section(self, name: str) -> dict[str, Any]:
        """The object under a key of `langgraph.json`, or `{}` if the key is absent or null."""
        section = self.config.get(name)
        if not isinstance(section, dict | None):
            raise ConfigError(f'langgraph.json: "{name}" must be an object, not {section!r}')
        return section or {}


current: Project | None = None
"""The project that this process hosts. Only an agent process has one."""


def _declaration(path: Path, name: str, entry: Any) -> Declaration:
    target = entry.get("path") if isinstance(entry, dict) else entry
    try:
        reference = Reference.parse(target)
    except ConfigError as error:
        raise ConfigError(f"{path}: agent {name!r} {error}") from None
    description = entry.get("description") if isinstance(entry, dict) else None
    return Declaration(name, *reference, description)


def _import_paths(path: Path, dependencies: Any) -> tuple[Path, ...]:
    if not isinstance(dependencies, list) or not all(isinstance(d, str) for d in dependencies):
        raise ConfigError(f'{path}: "dependencies" must be a list of folders and package names')
    local = [(path.parent / name).resolve() for name in dependencies if name.startswith(".")]
    candidates = (
        found for folder in (*local, path.parent.resolve()) for found in (folder / "src", folder)
    )
    return tuple(dict.fromkeys(folder for folder in candidates if folder.is_dir()))


def _environment(path: Path, env: Any) -> dict[str, str]:
    if isinstance(env, str):
        # A deployed guest has no such file: its secrets come from elsewhere.
        file = path.parent / env
        return read_env_file(file) if file.exists() else {}
    if env is None or isinstance(env, dict):
        return {name: v if isinstance(v, str) else json.dumps(v) for name, v in (env or {}).items()}
    raise ConfigError(f'{path}: "env" must be the name of a file, or an object of variables')
