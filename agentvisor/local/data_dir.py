"""The folder in which a stack keeps everything that survives its restart."""

import fcntl
import secrets
import shlex
import shutil
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Self

from agentvisor.model.errors import ConfigError


class DataDir:
    """Held by one stack at a time. A new one is removed again if that stack never starts."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.blobs_url = (self.path / "blobs").as_uri()
        self.env_file = self.path / "env"
        self._key_file = self.path / "key"

    @cached_property
    def key(self) -> str:
        """Signs this stack's links and notices, unless a setting names another."""
        stored = self._key_file.is_file() and self._key_file.read_text()
        return stored or secrets.token_hex(24)

    def __enter__(self) -> Self:
        try:
            self._is_provisional = not self.path.exists()
            if self._is_provisional:
                self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
                (self.path / ".gitignore").write_text("*\n")
            self._lock = (self.path / "lock").open("w")
        except OSError as error:
            raise ConfigError(f"cannot keep data in {self.path}: {error.strerror}") from None
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise ConfigError(
                f"another `agentvisor dev` is using {self.path}; "
                "stop it, or choose another folder with --data-dir"
            ) from None
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_provisional:
            shutil.rmtree(self.path, ignore_errors=True)
        self._lock.close()

    def publish(self, variables: Mapping[str, str]) -> None:
        """Write the `env` file, for a shell or for dotenv. From here on the folder is kept."""
        self._is_provisional = False
        self._key_file.touch(mode=0o600)
        self._key_file.write_text(self.key)
        draft = self.env_file.with_suffix(".new")
        lines = [f"{name}={shlex.quote(value)}\n" for name, value in variables.items()]
        draft.write_text("".join(lines), encoding="utf-8")
        draft.replace(self.env_file)
