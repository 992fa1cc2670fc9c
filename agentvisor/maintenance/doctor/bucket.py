"""What the log relies on in its store, tried with an object that is then removed."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from botocore.exceptions import BotoCoreError, ClientError

from agentvisor.model.errors import ConfigError
from agentvisor.storage.blobs import BlobStore
from agentvisor.storage.blobs.s3 import S3Store

if TYPE_CHECKING:
    from mypy_boto3_s3.type_defs import LifecycleRuleOutputTypeDef

ACCESS = (
    "Check storage.url, and that your credentials have s3:ListBucket, s3:GetObject, s3:PutObject "
    "and s3:DeleteObject there."
)
CREATE_ONLY = (
    "Use a store that honours If-None-Match, such as S3 or a current MinIO, with no proxy that "
    "drops the header. Until then two writers can overwrite each other's steps."
)
LIFECYCLE = (
    "Remove such rules, and set retention.idle_ttl to remove old threads whole. Reading the rules "
    "takes s3:GetLifecycleConfiguration."
)

_OFFLINE = ("GLACIER", "DEEP_ARCHIVE")


def keeps_objects(store: BlobStore) -> str:
    with _scratch(store) as key:
        store.put(key, b"first")
        if store.get(key) != b"first" or [info.key for info in store.list(key)] != [key]:
            raise ConfigError(f"{store.url} does not show an object as soon as it is written")
    return f"{store.url} writes, reads, lists and deletes"


def honours_create_only(store: BlobStore) -> str:
    with _scratch(store) as key:
        store.create(key, b"first")
        if store.create(key, b"second") or store.get(key) != b"first":
            raise ConfigError(f"{store.url} let a create-only put replace an object")
    return "a second writer is refused"


def expires_nothing(store: BlobStore) -> str:
    rules = _lifecycle_rules(store) if isinstance(store, S3Store) else []
    if harmful := [rule.get("ID", "without a name") for rule in rules if _takes_objects(rule)]:
        raise ConfigError(f"rule {', '.join(harmful)} can take away part of a thread")
    return "none can take away part of a thread"


@contextmanager
def _scratch(store: BlobStore) -> Iterator[str]:
    key = f"doctor-{secrets.token_hex(8)}"
    try:
        yield key
    finally:
        store.delete([key])


def _lifecycle_rules(store: S3Store) -> list["LifecycleRuleOutputTypeDef"]:
    """Those in force on some of the store's objects."""
    try:
        rules = store.client.get_bucket_lifecycle_configuration(Bucket=store.bucket)["Rules"]
    except (BotoCoreError, ClientError) as error:
        if "NoSuchLifecycleConfiguration" in str(error):
            return []
        raise ConfigError(f"cannot read the rules of {store.bucket}: {error}") from error

    def applies(rule: "LifecycleRuleOutputTypeDef") -> bool:
        selection = rule.get("Filter", {})
        both = selection.get("And", {})
        prefix = rule.get("Prefix") or selection.get("Prefix") or both.get("Prefix", "")
        overlaps = prefix.startswith(store.prefix) or store.prefix.startswith(prefix)
        wants_tags = "Tag" in selection or bool(both.get("Tags"))  # our objects have none
        return rule["Status"] == "Enabled" and overlaps and not wants_tags

    return list(filter(applies, rules))


def _takes_objects(rule: "LifecycleRuleOutputTypeDef") -> bool:
    expires = bool({"Days", "Date"} & rule.get("Expiration", {}).keys())
    return expires or any(
        move.get("StorageClass") in _OFFLINE for move in rule.get("Transitions", ())
    )
