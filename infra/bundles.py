"""The kinds of bundle: the shared layer, a function that rests on it, the API, and the guest."""

import shutil
import stat
import tempfile
from collections import Counter
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

from agentvisor.model.errors import ConfigError
from infra import packages
from infra.packages import ROOT
from infra.project import API_REQUIREMENTS, Source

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
    packages.install(site, build.architecture, _layer_requirements())
    for service in (site / "botocore" / "data").iterdir():
        if service.is_dir() and service.name not in _SERVICES_CALLED:
            shutil.rmtree(service)
    _copy_own("agentvisor", site)
    _finish(build.folder, "/opt")


def entry(build: Build) -> None:
    Source(build.agent_dir).copy_settings(build.folder)
    _copy_entry_points(build)
    _finish(build.folder, "/var/task")


def api(build: Build) -> None:
    """Only a project whose `auth` or `http` names code has any of its own in this bundle."""
    source = Source(build.agent_dir)
    if not source.api.code:
        source.copy_http(build.folder)
        entry(build)
        return
    source.copy(build.folder)
    requirements = [*_layer_requirements(), "langgraph-sdk"]
    if (own := build.agent_dir / API_REQUIREMENTS).is_file():
        packages.install(build.folder, build.architecture, [*requirements, f"-r {own.as_uri()}"])
    else:
        requirements = packages.own_requirements(without=_COMMAND_LINE_ONLY) + source.packages
        packages.install(build.folder, build.architecture, requirements, source.folders)
    _remove_env_files(build.folder)
    with tempfile.TemporaryDirectory() as scratch:
        shared = Path(scratch, "python")
        layer(build._replace(folder=shared.parent))
        leave_to_layer(build.folder, shared)
        entry(build)
        advice = f"List in {API_REQUIREMENTS} only the packages that `auth` and `http` import"
        _check_size("the api function, with its layer,", advice, build.folder, shared)


def leave_to_layer(folder: Path, shared: Path) -> None:
    """Remove each package that the layer has in the same version. Both count towards the limit."""
    in_layer = {(each.name, each.version) for each in distributions(path=[str(shared)])}
    for each in list(distributions(path=[str(folder)])):
        # The layer's botocore lacks most services, which the project's code may call.
        if (each.name, each.version) in in_layer and each.name != "botocore":
            for file in each.files or ():
                if ".." not in file.parts:
                    (folder / file).unlink(missing_ok=True)
    for path in sorted(folder.rglob("*"), reverse=True):
        if path.is_dir() and not any(path.iterdir()):
            path.rmdir()


def guest(build: Build) -> None:
    unlimited_guest(build)
    check_size(build.folder)


def unlimited_guest(build: Build) -> None:
    source = Source(build.agent_dir)
    for warning in source.warnings:
        print(f"Warning: {warning}")  # `sam build` may show standard error only on failure
    source.copy(build.folder)
    requirements = packages.own_requirements(without=_COMMAND_LINE_ONLY) + source.packages
    packages.install(build.folder, build.architecture, requirements, source.folders)
    _remove_env_files(build.folder)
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
    _check_size("the guest", "Drop a dependency, or deploy it as a container image", folder)


def _check_size(what: str, advice: str, *folders: Path) -> None:
    found = sum(map(sizes, folders), Counter[str]())
    if found.total() > LAMBDA_LIMIT:
        biggest = "".join(
            f"\n{size / 2**20:8.1f} MiB  {name}" for name, size in found.most_common(8)
        )
        raise ConfigError(
            f"{what} is {found.total() / 2**20:.0f} MiB, and Lambda takes "
            f"{LAMBDA_LIMIT / 2**20:.0f}. Its biggest parts:{biggest}\n"
            f"{advice}: see docs/guides/deploy.md."
        )


def _layer_requirements() -> list[str]:
    return packages.own_requirements(without=(*_COMMAND_LINE_ONLY, "langgraph"))


def _remove_env_files(folder: Path) -> None:
    """A local package's own build may have swept one up."""
    for stray in [*folder.rglob(".env"), *folder.rglob(".env.*")]:
        if stray.is_file():
            stray.unlink()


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
