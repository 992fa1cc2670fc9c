"""A Postgres server on loopback, with its default settings."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg

from agentvisor.local.ports import LOOPBACK, free_ports
from agentvisor.local.processes import Child
from agentvisor.local.programs import Program, cache_dir
from tests.support import is_alive, wait_for

POSTGRES = Program("postgres", "postgresql", "18.6")

_NOBODY = 65534
_AS_NOBODY = (
    f"import os, sys; os.setgroups([]); os.setgid({_NOBODY}); os.setuid({_NOBODY}); "
    "os.execv(sys.argv[1], sys.argv[1:])"
)


@contextmanager
def postgres_server() -> Iterator[str]:
    """Yields the server's URL."""
    [port] = free_ports(1)
    url = f"postgresql://postgres@{LOOPBACK}:{port}"
    with tempfile.TemporaryDirectory(prefix="agentvisor-postgres-") as name:
        folder, programs, launcher = Path(name), POSTGRES.find().resolve().parent, []
        if os.geteuid() == 0:
            # Postgres refuses to run as root, and no other user can read root's cache.
            launcher = [sys.executable, "-c", _AS_NOBODY]
            os.chown(folder, _NOBODY, _NOBODY)
            if programs.is_relative_to(cache_dir()):
                programs = shutil.copytree(programs.parent, folder / "copy", symlinks=True) / "bin"
        create = [*launcher, str(programs / "initdb"), "data", "--username=postgres"]
        create += ["--auth=trust", "--no-locale", "--encoding=UTF8", "--no-sync"]
        subprocess.run(create, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        serve = [*launcher, str(programs / "postgres"), "-D", "data", "-k", ""]
        serve += ["-h", LOOPBACK, "-p", str(port)]
        log_file = folder / "server.log"
        with log_file.open("wb") as output:
            server = Child(serve, os.environ, cwd=folder, output=output)

        def is_ready() -> bool:
            assert is_alive(server.pid), log_file.read_text()
            try:
                psycopg.connect(url).close()
            except psycopg.OperationalError:
                return False
            return True

        try:
            wait_for(is_ready, what="Postgres")
            yield url
        finally:
            server.stop(grace=30)
