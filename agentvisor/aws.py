"""What every AWS client here shares: surviving a freeze, and reading secrets."""

import json
import threading
import time
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from cachetools import TTLCache, cached

from agentvisor.model.errors import ConfigError, UnavailableError

if TYPE_CHECKING:
    from aws_lambda_powertools.utilities.parameters import SecretsProvider
    from botocore.client import BaseClient
    from mypy_boto3_secretsmanager import SecretsManagerClient

Client = TypeVar("Client", bound="BaseClient")

STALE_SECONDS = 45.0
"""Temporal's keep-alive interval and timeout together: longer, and a freeze could have hidden a
dead connection. NAT gateways and load balancers wait longer than this before they drop one."""
SECRET_TRUST_SECONDS = 300

_LASTING = (
    "AccessDeniedException",
    "DecryptionFailure",
    "InvalidRequestException",
    "ResourceNotFoundException",
)
"""Secrets Manager has refused, and asking again will not help."""

lent_keys: list[str] | None = None
"""In a guest whose own role cannot reach the bucket: the keys that came with this invocation."""

_last_read: dict[str, dict[str, str]] = {}


class Idleness:
    """Tells when a connection has been unused for too long to trust.

    While Lambda keeps a sandbox frozen, its connections are dropped without a word, and a request
    on one hangs until it times out. This goes by the wall clock, which a freeze does not stop.
    """

    def __init__(self) -> None:
        self._used_at = time.time()

    def interrupt(self) -> bool:
        """Note a use. True if it is the first in a long while."""
        previous, self._used_at = self._used_at, time.time()
        return self._used_at - previous > STALE_SECONDS


def reconnecting(client: Client) -> Client:
    """Make a boto3 client open new connections after a long pause."""
    idleness = Idleness()

    def drop_stale_connections(**_: object) -> None:
        if idleness.interrupt():
            client.close()  # only empties the pool

    client.meta.events.register("before-send", drop_stale_connections)
    return client


@cache
def secrets_client() -> "SecretsManagerClient":
    import boto3
    from botocore.config import Config

    config = Config(connect_timeout=2, read_timeout=3, retries={"total_max_attempts": 2})
    return reconnecting(boto3.Session().client("secretsmanager", config=config))


def read_secret(secret_id: str, max_age: int) -> str:
    """A secret's text, as it was at most `max_age` seconds ago."""
    try:
        return str(_cached_secrets(secrets_client()).get(secret_id, max_age))
    except Exception as error:  # Powertools wraps whatever boto3 has raised
        code = (getattr(error.__context__, "response", None) or {}).get("Error", {}).get("Code")
        kind = ConfigError if code in _LASTING else UnavailableError
        raise kind(f"cannot read the secret {secret_id}: {error}") from error


@cached(TTLCache(8, SECRET_TRUST_SECONDS, timer=time.time), lock=threading.Lock())
def secret_versions(secret_id: str) -> list[str]:
    """A secret's text, and then what it was before its last rotation, if it has had one."""
    from botocore.exceptions import BotoCoreError, ClientError

    client, versions = secrets_client(), [read_secret(secret_id, max_age=0)]
    try:
        earlier = client.get_secret_value(SecretId=secret_id, VersionStage="AWSPREVIOUS")
    except client.exceptions.ResourceNotFoundException:
        return versions
    except (BotoCoreError, ClientError) as error:
        raise UnavailableError(f"cannot read the secret {secret_id}: {error}") from error
    return [*versions, earlier["SecretString"]]


def secret_variables(secret_id: str) -> dict[str, str]:
    """The variables in a secret that holds a JSON object. An outage keeps the last ones read."""
    try:
        _last_read[secret_id] = _parse(secret_id, read_secret(secret_id, SECRET_TRUST_SECONDS))
    except UnavailableError:
        if secret_id not in _last_read:
            raise
    return _last_read[secret_id]


@cache
def _cached_secrets(client: "SecretsManagerClient") -> "SecretsProvider":
    from aws_lambda_powertools.utilities.parameters import SecretsProvider  # slow to import

    return SecretsProvider(boto3_client=client)


def _parse(secret_id: str, text: str) -> dict[str, str]:
    try:
        document = json.loads(text)
    except ValueError:
        document = None
    if not isinstance(document, dict):
        raise ConfigError(f'the secret {secret_id} must be a JSON object, like {{"NAME": "value"}}')
    variables = {name: v if isinstance(v, str) else json.dumps(v) for name, v in document.items()}
    if any(not name or "=" in name or "\0" in name + value for name, value in variables.items()):
        raise ConfigError(f"the secret {secret_id} has an entry that cannot be a variable")
    return variables
