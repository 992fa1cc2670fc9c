"""Copying a LangGraph project into a bundle, without its secrets."""

import json
import os
import shutil
from pathlib import Path

from agentvisor.environment import SETTINGS_FILE, load_settings
from agentvisor.model.display.secrets import is_secret
from agentvisor.model.errors import ConfigError
from agentvisor.model.settings import variable_for
from agentvisor.project.api import ApiConfig
from agentvisor.project.config import Project
from agentvisor.project.review import check_approvals, review
from agentvisor.store.config import StoreConfig
from infra.packages import ROOT

CONFIG = "langgraph.json"
FOLDER = "project"
"""Where the project is in a bundle. The template points `project.config` there."""
API_REQUIREMENTS = "api-requirements.txt"

_SHARED_FOLDER = "project-dependencies"
_NEVER_COPIED = ("__pycache__", "node_modules", "samconfig.toml")


class Source:
    """Reading it checks all that can be checked without importing the agent."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._path = folder / CONFIG
        self._project = Project.load(self._path)
        StoreConfig.parse(self._project.section("store"))
        self.api = ApiConfig.of(self._project)
        settings = load_settings({variable_for("project.config"): str(self._path)})
        self.warnings = review(self._project, settings.project.ignore_keys)
        check_approvals(self._project, settings.approvals)
        if settings.approvals.notify:
            self.warnings.append(
                "approvals.notify: a deployed stack sends notices only if it is given the "
                "parameter ApprovalsWebhook or ApprovalsTopic"
            )
        self._config = self._project.config
        env = self._config.get("env")
        for name, value in env.items() if isinstance(env, dict) else ():
            if is_secret(name, value):
                raise ConfigError(
                    f'{self._path}: {name} in "env" looks like a secret, and would be packaged. '
                    "Move it to the secret that the AgentSecret parameter names."
                )
        self._local = self._project.local_dependencies
        self.packages = [n for n in self._config.get("dependencies", []) if n not in self._local]
        for name, path in self._local.items():
            if not path.is_dir():
                raise ConfigError(f"{self._path}: the dependency {name} is not a folder")

    @property
    def folders(self) -> list[Path]:
        """The project and its local dependencies. Each may list packages of its own."""
        return list(dict.fromkeys([self._folder, *self._local.values()]))

    def copy_settings(self, bundle: Path) -> None:
        """All that the functions other than the guest learn of the project."""
        if (self._folder / SETTINGS_FILE).is_file():
            (bundle / FOLDER).mkdir(exist_ok=True)
            shutil.copyfile(self._folder / SETTINGS_FILE, bundle / FOLDER / SETTINGS_FILE)

    def copy_http(self, bundle: Path) -> None:
        """For an `http` section that names no code."""
        if self._project.section("http"):
            (bundle / FOLDER).mkdir(parents=True, exist_ok=True)
            config = {name: self._config[name] for name in ("graphs", "http")}
            (bundle / FOLDER / CONFIG).write_text(json.dumps(config, indent=2))

    def copy(self, bundle: Path) -> None:
        self._copy_tree(self._folder, bundle / FOLDER, bundle)
        moved = {}
        for number, (name, path) in enumerate(self._local.items()):
            if not path.is_relative_to(self._folder):
                place = f"{_SHARED_FOLDER}/{number}/{path.name}"
                self._copy_tree(path, bundle / place, bundle)
                moved[name] = f"../{place}"
        dependencies = [moved.get(name, name) for name in self._config.get("dependencies", [])]
        config = self._config | {"dependencies": dependencies}
        (bundle / FOLDER / CONFIG).write_text(json.dumps(config, indent=2))
        agents = {f"agent {a.name!r}": a.reference for a in self._project.agents.values()}
        for name, reference in (agents | self.api.code).items():
            file = (bundle / FOLDER / reference.location).resolve()
            if reference.is_file and not (file.is_file() and file.is_relative_to(bundle)):
                raise ConfigError(
                    f"{self._path}: {name} is in {reference.location}, which is missing, "
                    f"hidden or outside {self._folder}"
                )

    def _copy_tree(self, source: Path, target: Path, bundle: Path) -> None:
        def ignored(folder: str, names: list[str]) -> list[str]:
            return [name for name in names if self._stays_behind(Path(folder, name), bundle)]

        shutil.copytree(source, target, ignore=ignored)

    def _stays_behind(self, path: Path, bundle: Path) -> bool:
        real = Path(os.path.realpath(path))  # a link is judged by both of its names
        return (
            any(name.startswith(".") or name.endswith(".env") for name in (path.name, real.name))
            or real in (self._project.env_file, ROOT)
            or path.name in _NEVER_COPIED
            or not real.exists()
            or (real / "pyvenv.cfg").exists()
            or real == bundle
            or path.parent.resolve().is_relative_to(real)  # a link that loops
        )
