"""Lambda's version of Python, which alone can write its bytecode. Run this to print its path."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

from agentvisor.local.programs import Program

VERSION = "3.13"
UV = Path(sys.executable).with_name("uv")


@cache
def lambda_python() -> Path:
    # uv runs each candidate, so it is not fooled by a version manager's shim on PATH.
    find = [str(UV), "python", "find", "--system", "--no-project", f"cpython@{VERSION}"]
    found = subprocess.run(find, capture_output=True, text=True)
    if found.returncode == 0:
        return Path(found.stdout.strip())
    return Program(f"python{VERSION}", "python", VERSION, download=_download).fetch()


def _download(version: str, folder: Path) -> Path:
    install = [str(UV), "python", "install", "--no-bin", version]
    environment = os.environ | {"UV_PYTHON_INSTALL_DIR": str(folder)}
    result = subprocess.run(install, env=environment, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"uv failed: {result.stderr.strip()}")
    return next(folder.glob(f"*/bin/python{version}"))


if __name__ == "__main__":
    print(lambda_python())
