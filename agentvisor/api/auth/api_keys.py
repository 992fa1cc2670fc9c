"""A shared key in Secrets Manager, sent as `x-api-key`."""

import hashlib
import hmac
import logging
import threading
from typing import Any, cast

from aws_lambda_powertools.utilities.parameters import BaseProvider, GetParameterError
from starlette.requests import HTTPConnection

from agentvisor.api.auth.caller import Caller, UnauthenticatedError
from agentvisor.aws import secrets_client
from agentvisor.model.errors import UnavailableError

TRUST_SECONDS = 60
"""How long a key that has been withdrawn may still pass."""
RECHECK_SECONDS = 1
"""An unknown key may be a new one. This bounds the reads that strangers can cause."""
_JUST_READ = ("just read",)

logger = logging.getLogger(__name__)


class ApiKeys(BaseProvider):
    """The current key and the one before it both pass, so a rotation locks nobody out.

    Powertools' cache goes by the wall clock, which does not stop while a sandbox is frozen.
    """

    def __init__(self, secret_id: str) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._secret_id = secret_id
        self._client = secrets_client()
        self._reading = threading.Lock()

    def identify(self, request: HTTPConnection) -> Caller:
        key = request.headers.get("x-api-key")
        if not key:
            raise UnauthenticatedError("send the API key in the x-api-key header")
        given = _digest(key.encode("latin-1"))
        if self._knows(given, recheck=False) or self._knows(given, recheck=True):
            return Caller("api-key")
        raise UnauthenticatedError("the API key is wrong")

    def _knows(self, given: bytes, *, recheck: bool) -> bool:
        try:
            with self._reading:
                is_due = recheck and not self.has_not_expired_in_cache(_JUST_READ)
                known = self.get(self._secret_id, TRUST_SECONDS, force_fetch=is_due)
        except GetParameterError as error:
            logger.error("the secret %s cannot be read: %s", self._secret_id, str(error))
            raise UnavailableError("the API key cannot be checked just now") from None
        # Digests are of one length and every one is compared, so timing says nothing of a key.
        digests = cast(dict[str, bytes], known).values()
        return sum(hmac.compare_digest(given, digest) for digest in digests) > 0

    def _get(self, name: str, **_: Any) -> dict[str, bytes]:
        keys = {stage: self._version(stage) for stage in ("AWSCURRENT", "AWSPREVIOUS")}
        self.add_to_cache(_JUST_READ, True, RECHECK_SECONDS)
        return {stage: _digest(key.encode()) for stage, key in keys.items() if key}

    def _get_multiple(self, path: str, **_: Any) -> dict[str, str]:
        raise NotImplementedError

    def _version(self, stage: str) -> str:
        try:
            secret = self._client.get_secret_value(SecretId=self._secret_id, VersionStage=stage)
        except self._client.exceptions.ResourceNotFoundException:
            if stage == "AWSCURRENT":
                raise
            return ""
        return secret.get("SecretString", "").strip()


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()
