"""Loopback ports: finding free ones, and saying which one is taken."""

import errno
import socket
from collections.abc import Mapping
from contextlib import ExitStack

from agentvisor.model.errors import ConfigError

LOOPBACK = "127.0.0.1"


def free_ports(count: int) -> list[int]:
    """Distinct ports that nothing listens on at this moment."""
    with ExitStack() as held:
        probes = [held.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def require_free(ports: Mapping[str, int]) -> None:
    """Raise `ConfigError` unless every port can be listened on. The keys are the ports' flags."""
    with ExitStack() as held:
        for flag, port in ports.items():
            try:
                held.enter_context(socket.create_server((LOOPBACK, port)))
            except OSError as error:
                reason = "is in use" if error.errno == errno.EADDRINUSE else "is not allowed"
                raise ConfigError(f"port {port} {reason}; choose another with {flag}") from None
