"""Installing packages for Lambda's platform from any other, with no Docker."""

import os
import shutil
import subprocess
import tempfile
import tomllib
from collections.abc import Sequence
from pathlib import Path

from agentvisor.model.errors import ConfigError
from infra.interpreter import UV, VERSION, lambda_python

ROOT = Path(__file__).parents[1]
PLATFORMS = {"arm64": "aarch64-manylinux_2_34", "x86_64": "x86_64-manylinux_2_34"}

# A project may well list AgentVisor. The bundle gets this checkout, and the shorter name on PyPI
# is somebody else's package.
_NEVER_FETCHED = ("agentvisor", "agentvisor-serverless")


def own_requirements(*, without: tuple[str, ...]) -> list[str]:
    """AgentVisor's dependencies, less those whose names start with any of `without`."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    # Only on request, since an agent's framework may pin another version.
    tracing = project["optional-dependencies"]["otel"] if os.environ.get("TRACES") else []
    return [line for line in project["dependencies"] + tracing if not line.startswith(without)]


def install(
    target: Path, architecture: str, requirements: Sequence[str], folders: Sequence[Path] = ()
) -> None:
    """Install `requirements`, and what the Python projects in `folders` depend on.

    A project's own pins win. Where it has none, the versions that AgentVisor is tested with do.
    """
    platform = ["--python", str(lambda_python()), "--python-version", VERSION]
    platform += ["--python-platform", PLATFORMS[architecture]]
    cwd = folders[0] if folders else ROOT  # for relative paths, and the project's own indexes
    with tempfile.TemporaryDirectory() as scratch:
        wanted, excluded, pinned = (Path(scratch, name) for name in ("in", "excluded", "out.txt"))
        wanted.write_text("\n".join(requirements))
        excluded.write_text("\n".join(_NEVER_FETCHED))
        shutil.copy(ROOT / "requirements.txt", pinned)  # uv prefers what its output already holds
        sources = [str(wanted)]
        for number, folder in enumerate(folders):
            sources += _sources_in(folder, Path(scratch, f"locked-{number}.txt"))
        options = ["--excludes", str(excluded), "--emit-index-url", "--emit-find-links"]
        _uv(cwd, "pip", "compile", *sources, *platform, *options, "--output-file", str(pinned))
        options = ["--no-deps", "--no-editable", "--link-mode", "copy", "--target", str(target)]
        _uv(cwd, "pip", "install", "--requirements", str(pinned), *platform, *options)
    shutil.rmtree(target / "bin", ignore_errors=True)  # scripts that name this machine's Python
    (target / ".lock").unlink(missing_ok=True)
    for library in target.glob("zstandard/_cffi.*"):  # half of that package, and for PyPy alone
        library.unlink()


def compile_bytecode(folder: Path, deployed_at: str) -> None:
    """Lambda cannot write bytecode, and `sam deploy` resets the dates that would validate it."""
    command = [str(lambda_python()), "-I", "-W", "ignore", "-m", "compileall", "-qq", "-f", "-j0"]
    command += ["--invalidation-mode", "unchecked-hash", "-s", str(folder), "-p", deployed_at]
    # Packages ship templates and fixtures that are not valid Python, so failures are expected.
    subprocess.run([*command, str(folder)], check=False)


def _sources_in(folder: Path, locked: Path) -> list[str]:
    if (folder / "uv.lock").is_file():
        options = ["--frozen", "--no-default-groups", "--no-emit-project", "--no-hashes"]
        options += [f"--no-emit-package={name}" for name in _NEVER_FETCHED]
        _uv(folder, "export", *options, "--python", str(lambda_python()), "-o", str(locked))
        return [str(locked)]
    sources = [folder / name for name in ("requirements.txt", "setup.py")]
    pyproject = folder / "pyproject.toml"
    if pyproject.is_file() and _declares_a_package(pyproject):
        sources[1] = pyproject
    return [str(source) for source in sources if source.is_file()]


def _declares_a_package(pyproject: Path) -> bool:
    try:
        return bool({"project", "build-system"} & tomllib.loads(pyproject.read_text()).keys())
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{pyproject} is not valid TOML: {error}") from None


def _uv(cwd: Path, *arguments: str) -> None:
    result = subprocess.run([UV, "--quiet", *arguments], cwd=cwd, capture_output=True, text=True)
    if result.returncode:
        raise ConfigError(f"cannot install packages for Lambda:\n{result.stderr.strip()}")
