"""An ordinary `langgraph.json`. Reading it imports none of the code that it names."""

import json
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from agentvisor.aws import secret_variables
from agentvisor.environment import read_env_file, read_text
from agentvisor.model.errors import ConfigError, InvalidError
from agentvisor.model.settings import ProjectSettings

PROBE = "agentvisor-probe"

_REQUIREMENT_SYNTAX = re.compile(r"://|[@\[<>=;]")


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
    local_dependencies: dict[str, Path] = field(default_factory=dict)
    """The entries of `dependencies` that name a folder, whether or not it exists."""
    env_file: Path | None = None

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
        local, env = _local_dependencies(path, config.get("dependencies", [])), config.get("env")
        env_file = _place(path.parent, env) if isinstance(env, str) and env else None
        return cls(
            folder=path.parent,
            agents={name: _declaration(path, name, entry) for name, entry in graphs.items()},
            import_paths=_import_paths(path.parent, local),
            environment=_read_if_there(env_file) if isinstance(env, str) else _inline(path, env),
            config=config,
            local_dependencies=local,
            env_file=env_file,
        )

    @classmethod
    def hosted(cls, settings: ProjectSettings) -> Self:
        """The project as a guest runs it: with the variables from its secret."""
        project = cls.load(settings.config)
        secrets = secret_variables(settings.env_secret) if settings.env_secret else {}
        return replace(project, environment=project.environment | secrets)

    def __post_init__(self) -> None:
        for name, value in self.environment.items():
            if not name or "=" in name or "\0" in name + value:
                raise ConfigError(
                    f"the project's variable {name!r} cannot be set: a name may not be empty or "
                    'hold "=", and neither it nor its value may hold a NUL'
                )

    def agent(self, name: str) -> Declaration:
        if name == PROBE and name not in self.agents:
            return Declaration(PROBE, "agentvisor.guest.probe", "probe")
        if name not in self.agents:
            raise InvalidError(
                f"there is no agent {name!r:.100}; the project has {', '.join(self.agents)}"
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


def _place(folder: Path, written: str) -> Path:
    return (folder / written.strip().replace("\\", "/")).resolve()


def _local_dependencies(path: Path, dependencies: Any) -> dict[str, Path]:
    if not isinstance(dependencies, list) or not all(isinstance(d, str) for d in dependencies):
        raise ConfigError(f'{path}: "dependencies" must be a list of folders and package names')
    places = {name: _place(path.parent, name) for name in dependencies}
    return {name: place for name, place in places.items() if _names_a_folder(name.strip(), place)}


def _names_a_folder(name: str, place: Path) -> bool:
    if name.startswith("."):
        return True
    if not name or _REQUIREMENT_SYNTAX.search(name) or place.is_file():
        return False
    if "/" in name or "\\" in name:
        return True
    # A bare name is a package, unless there is Python to import in a folder of that name.
    has_python = (place / "pyproject.toml").exists() or any(place.glob("*.py"))
    return has_python and not (place / "__init__.py").exists()


def _import_paths(folder: Path, local: dict[str, Path]) -> tuple[Path, ...]:
    # The order decides the names of modules, which stored values hold: it must not change.
    dotted = [place for name, place in local.items() if name.startswith(".")]
    roots = (*dotted, folder.resolve(), *local.values())
    candidates = (found for root in roots for found in (root / "src", root))
    return tuple(dict.fromkeys(found for found in candidates if found.is_dir()))


def _read_if_there(env_file: Path | None) -> dict[str, str]:
    """A deployed guest has no such file: its secrets come from elsewhere."""
    return read_env_file(env_file) if env_file and env_file.exists() else {}


def _inline(path: Path, env: Any) -> dict[str, str]:
    if not isinstance(env, dict | None):
        raise ConfigError(f'{path}: "env" must be the name of a file, or an object of variables')
    given = {name: value for name, value in (env or {}).items() if value is not None}
    return {name: v if isinstance(v, str) else json.dumps(v) for name, v in given.items()}
