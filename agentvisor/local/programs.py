"""Finding the servers that pip cannot install: on PATH, in our cache, or by fetching them."""

import asyncio
import fcntl
import logging
import os
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from agentvisor.model.errors import ConfigError

log = logging.getLogger(__name__)

_CONDA_CLIENTS = ("micromamba", "mamba", "conda")


@dataclass(frozen=True)
class Program:
    name: str
    conda_package: str
    version: str
    download: Callable[[str, Path], Path] | None = None
    """The last resort: puts that version in that folder and returns the executable."""

    def find(self) -> Path:
        on_path = shutil.which(self.name)
        return Path(on_path) if on_path else self.fetch()

    def fetch(self) -> Path:
        """Our own copy, whatever is on PATH."""
        cache = cache_dir()
        # The link is made last, so an interrupted install is never taken for a finished one.
        link = cache / f"{self.name}-{self.version}"
        if link.exists():
            return link.resolve()
        cache.mkdir(parents=True, exist_ok=True)
        with (cache / f"{self.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not link.exists():
                executable = self._install(cache / "installs" / link.name)
                link.unlink(missing_ok=True)
                link.symlink_to(executable)
        return link.resolve()

    def _install(self, folder: Path) -> Path:
        log.info("Fetching %s %s into %s. This happens once.", self.name, self.version, cache_dir())
        sources = [self._from_conda_forge, *filter(None, [self.download])]
        failures = []
        for source in sources:
            shutil.rmtree(folder, ignore_errors=True)
            try:
                return source(self.version, folder)
            except (OSError, RuntimeError) as error:
                failures.append(str(error))
        raise ConfigError(
            f"`{self.name}` is not on PATH and could not be fetched ({'; '.join(failures)}). "
            "Install it and try again."
        )

    def _from_conda_forge(self, version: str, prefix: Path) -> Path:
        client = next(filter(None, map(shutil.which, _CONDA_CLIENTS)), None)
        if client is None:
            raise RuntimeError(f"none of {', '.join(_CONDA_CLIENTS)} is installed")
        create = [client, "create", "--yes", "--quiet", "--prefix", str(prefix)]
        package = ["--override-channels", "--channel", "conda-forge"]
        package.append(f"{self.conda_package}={version}")
        result = subprocess.run(
            create + package, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if result.returncode:
            last_line = result.stderr.strip().rpartition("\n")[2]
            raise RuntimeError(f"{Path(client).name} failed: {last_line}")
        return prefix / "bin" / self.name


def cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "agentvisor"


def _download_temporal(version: str, folder: Path) -> Path:
    from temporalio.testing import WorkflowEnvironment

    # The SDK has no call that only downloads, so start a server and stop it.
    async def start_and_stop() -> None:
        server = await WorkflowEnvironment.start_local(
            download_dest_dir=str(folder), dev_server_download_version=f"v{version}"
        )
        await server.shutdown()

    folder.mkdir(parents=True)
    asyncio.run(start_and_stop())
    return next(folder.glob("temporal*"))


TEMPORAL = Program("temporal", "temporalio-cli", "1.7.0", download=_download_temporal)
