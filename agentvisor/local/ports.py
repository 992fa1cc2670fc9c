"""Loopback ports: finding free ones, and saying which one is taken."""

import errno
import socket
from contextlib import ExitStack

from agentvisor.model.errors import ConfigError

LOOPBACK = "127.0.0.1"


def free_ports(count: int) -> list[int]:
    """Distinct ports that nothing listens on at this moment."""
    with ExitStack() as held:
        probes = [held.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def require_free(port: int, flag: str) -> None:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        reason = "is in use" if error.errno == errno.EADDRINUSE else "may not be used by this user"
        raise ConfigError(f"port {port} {reason}; choose another with {flag}") from None
