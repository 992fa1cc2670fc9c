"""Credentials that reach one thread and the store, for a guest whose own role reaches neither."""

import json
import threading
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from cachetools import TTLCache, cachedmethod

from agentvisor.aws import reconnecting
from agentvisor.model.clock import now
from agentvisor.model.errors import ConfigError
from agentvisor.storage import keys
from agentvisor.storage.blobs import BlobStore
from agentvisor.storage.blobs.s3 import S3Store
from agentvisor.store.keys import STORE
from agentvisor.temporal.invoker import InvokeError

_SECONDS = 3600
"""The most that one role can get of another."""
_REUSE_SECONDS = 600
"""This, 15 minutes in Lambda's queue and the longest invocation must all fit in that hour."""


class Lender:
    def __init__(self, role: str, store: BlobStore, kms_key: str | None = None) -> None:
        if not isinstance(store, S3Store):
            raise ConfigError("storage.attempt_role is for a bucket, and storage.url is a folder")
        self._role, self._store, self._kms_key = role, store, kms_key
        config = Config(connect_timeout=2, read_timeout=5, retries={"total_max_attempts": 2})
        self._sts = reconnecting(boto3.Session().client("sts", config=config))
        self._lent: TTLCache[Any, list[str]] = TTLCache(1000, _REUSE_SECONDS, now)
        self._lock = threading.Lock()

    @cachedmethod(lambda self: self._lent, lock=lambda self: self._lock)
    def keys_for(self, thread_id: str | None) -> list[str]:
        try:
            granted = self._sts.assume_role(
                RoleArn=self._role,
                RoleSessionName="agentvisor-attempt",
                Policy=json.dumps(self._policy(thread_id)),
                DurationSeconds=_SECONDS,
            )["Credentials"]
        except (BotoCoreError, ClientError) as error:
            raise InvokeError("AssumeRoleError", f"cannot assume {self._role}: {error}") from error
        return [granted[name] for name in ("AccessKeyId", "SecretAccessKey", "SessionToken")]

    def _policy(self, thread_id: str | None) -> dict[str, Any]:
        """It can only narrow the role's own."""
        root = self._store.prefix
        bucket = f"arn:{self._store.client.meta.partition}:s3:::{self._store.bucket}"
        prefixes = [STORE, keys.thread_prefix(thread_id)] if thread_id else [STORE]
        patterns, lease = [f"{root}{each}*" for each in prefixes], root + keys.WORKER_LEASE
        statements: list[dict[str, Any]] = [
            {
                "Action": ["s3:GetObject", "s3:PutObject"],
                "Resource": [f"{bucket}/{p}" for p in patterns],
            },
            {"Action": "s3:GetObject", "Resource": f"{bucket}/{lease}"},
            # Without this, S3 would answer a read of a missing key with 403.
            {
                "Action": "s3:ListBucket",
                "Resource": bucket,
                "Condition": {"StringLike": {"s3:prefix": patterns}},
            },
        ]
        if self._kms_key:
            statements.append(
                {"Action": ["kms:Decrypt", "kms:GenerateDataKey"], "Resource": self._kms_key}
            )
        return {
            "Version": "2012-10-17",
            "Statement": [{"Effect": "Allow", **s} for s in statements],
        }
