"""The three kinds of bundle: the shared layer, a function that rests on it, and the guest."""

import shutil
import stat
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from agentvisor.model.errors import ConfigError
from infra import packages
from infra.packages import ROOT
from infra.project import Source

LAMBDA_LIMIT = 250 * 2**20

_COMMAND_LINE_ONLY = ("click", "rich")
# botocore describes hundreds of services. The guest keeps them all, for the agent.
_SERVICES_CALLED = ("lambda", "s3", "secretsmanager", "sts")


class Build(NamedTuple):
    folder: Path
    agent_dir: Path
    architecture: str


def layer(build: Build) -> None:
    site = build.folder / "python"
    requirements = packages.own_requirements(without=(*_COMMAND_LINE_ONLY, "langgraph"))
    packages.install(site, build.architecture, requirements)
    for service in (site / "botocore" / "data").iterdir():
        if service.is_dir() and service.name not in _SERVICES_CALLED:
            shutil.rmtree(service)
    _copy_own("agentvisor", site)
    _finish(build.folder, "/opt")


def entry(build: Build) -> None:
    Source(build.agent_dir).copy_settings(build.folder)
    _copy_entry_points(build)
    _finish(build.folder, "/var/task")


def guest(build: Build) -> None:
    unlimited_guest(build)
    check_size(build.folder)


def unlimited_guest(build: Build) -> None:
    source = Source(build.agent_dir)
    source.copy(build.folder)
    requirements = packages.own_requirements(without=_COMMAND_LINE_ONLY) + source.packages
    packages.install(build.folder, build.architecture, requirements, source.folders)
    # A local package's own build may have swept one up.
    for stray in [*build.folder.rglob(".env"), *build.folder.rglob(".env.*")]:
        if stray.is_file():
            stray.unlink()
    _copy_own("agentvisor", build.folder)
    _copy_entry_points(build)
    _finish(build.folder, "/var/task")


def sizes(folder: Path) -> Counter[str]:
    """Bytes, by top-level package."""
    found: Counter[str] = Counter()
    for path in folder.rglob("*"):
        if path.is_file():
            found[path.relative_to(folder).parts[0].removesuffix(".libs")] += path.stat().st_size
    return found


def check_size(folder: Path) -> None:
    found = sizes(folder)
    if found.total() > LAMBDA_LIMIT:
        biggest = "".join(
            f"\n{size / 2**20:8.1f} MiB  {name}" for name, size in found.most_common(8)
        )
        raise ConfigError(
            f"the guest is {found.total() / 2**20:.0f} MiB, and Lambda takes "
            f"{LAMBDA_LIMIT / 2**20:.0f}. Its biggest parts:{biggest}\n"
            "Drop a dependency, or deploy it as a container image: see docs/guides/deploy.md."
        )


def _copy_entry_points(build: Build) -> None:
    _copy_own("functions", build.folder)
    (build.folder / "functions" / "architecture").write_text(build.architecture)


def _copy_own(package: str, target: Path) -> None:
    ignore = shutil.ignore_patterns("__pycache__", ".*")
    shutil.copytree(ROOT / package, target / package, ignore=ignore, dirs_exist_ok=True)


def _finish(folder: Path, deployed_at: str) -> None:
    packages.compile_bytecode(folder, deployed_at)
    # Lambda runs as another user, whatever this one's umask.
    for path in folder.rglob("*"):
        path.chmod(0o755 if path.stat().st_mode & stat.S_IXUSR else 0o644)
