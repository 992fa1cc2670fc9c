"""A shared key in Secrets Manager, sent as `x-api-key`."""

import hashlib
import hmac
import logging
import math
import threading
import time

from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEvent
from botocore.exceptions import BotoCoreError, ClientError

from agentvisor.api.auth.caller import Caller, UnauthenticatedError
from agentvisor.aws import secrets_client
from agentvisor.model.errors import UnavailableError

TRUST_SECONDS = 60.0
"""How long a key that has been withdrawn may still pass."""
RECHECK_SECONDS = 1.0
"""An unknown key may be a new one. This bounds the reads that strangers can cause."""

logger = logging.getLogger(__name__)


class ApiKeys:
    """The current key and the one before it both pass, so a rotation locks nobody out."""

    def __init__(self, secret_id: str) -> None:
        self._secret_id = secret_id
        self._client = secrets_client()
        self._digests: list[bytes] = []
        self._read_at = -math.inf
        self._reading = threading.Lock()

    def identify(self, event: APIGatewayProxyEvent) -> Caller:
        key = event.headers.get("x-api-key")
        if not key:
            raise UnauthenticatedError("send the API key in the x-api-key header")
        if self._knows(key, TRUST_SECONDS) or self._knows(key, RECHECK_SECONDS):
            return Caller("api-key")
        raise UnauthenticatedError("the API key is wrong")

    def _knows(self, key: str, max_age: float) -> bool:
        with self._reading:
            if (asked_at := time.monotonic()) - self._read_at >= max_age:
                self._digests, self._read_at = self._read(), asked_at
        # Digests are of one length and every one is compared, so timing says nothing of a key.
        given = _digest(key)
        return sum(hmac.compare_digest(given, known) for known in self._digests) > 0

    def _read(self) -> list[bytes]:
        try:
            keys = [self._version("AWSCURRENT"), self._version("AWSPREVIOUS")]
        except (BotoCoreError, ClientError) as error:
            logger.error("the secret %s cannot be read: %s", self._secret_id, str(error))
            raise UnavailableError("the API key cannot be checked just now") from None
        return [_digest(key) for key in keys if key]

    def _version(self, stage: str) -> str:
        try:
            secret = self._client.get_secret_value(SecretId=self._secret_id, VersionStage=stage)
        except self._client.exceptions.ResourceNotFoundException:
            if stage == "AWSCURRENT":
                raise
            return ""
        return secret.get("SecretString", "").strip()


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="surrogatepass")).digest()
