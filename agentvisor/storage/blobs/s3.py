"""A blob store in an S3 bucket."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING, Any

import boto3
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.credentials import Credentials
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError
from botocore.utils import determine_content_length

from agentvisor import aws
from agentvisor.model.errors import BucketRefusalError, UnavailableError
from agentvisor.storage.blobs.contract import BlobInfo

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_PARALLELISM = 96
_MAX_KEYS_PER_DELETE = 1000
_WORTH_ASKING = 2**20
_RACE_PAUSES = (0.02, 0.1, 0.3, 1.0)
_OUTRACED = ("PreconditionFailed", "ConditionalRequestConflict")
_REFUSALS = ("NoSuchBucket", "AccessDenied", "InvalidAccessKeyId", "SignatureDoesNotMatch")


def s3_client() -> "S3Client":
    config = Config(
        connect_timeout=2,
        read_timeout=6,
        retries={"mode": "standard", "total_max_attempts": 3},
        max_pool_connections=_PARALLELISM,
        parameter_validation=False,
        signature_version="s3v4",  # presigned URLs would not use it by default
    )
    client = boto3.Session().client("s3", config=config)
    client.meta.events.register("before-sign.s3.PutObject", _send_without_asking)
    client.meta.events.register_first("before-endpoint-resolution.s3", _stay_in_region)
    client.meta.events.register("before-sign.s3", _sign_with_lent_keys)
    return aws.reconnecting(client)


def _sign_with_lent_keys(request: AWSRequest, **_: object) -> None:
    if aws.lent_keys:
        signing = request.context.setdefault("signing", {})
        signing["request_credentials"] = Credentials(*aws.lent_keys)


def _stay_in_region(context: dict[str, Any], **_: object) -> None:
    """Presign for the regional host: the global one knows no new bucket or newer region."""
    context["use_global_endpoint"] = False


def _send_without_asking(request: AWSRequest, **_: object) -> None:
    """Drop `Expect: 100-continue` for small bodies: it would add a round trip to every commit."""
    size = request.headers.get("X-Amz-Decoded-Content-Length")  # over TLS the body is a stream
    if int(size or determine_content_length(request.data) or 0) < _WORTH_ASKING:
        del request.headers["Expect"]


class S3Store:
    parallelism = _PARALLELISM

    def __init__(self, bucket: str, prefix: str = "", client: "S3Client | None" = None) -> None:
        self.client = client or s3_client()
        self.bucket = bucket
        self.prefix = prefix
        self.url = f"s3://{bucket}/{prefix}"

    def get(self, key: str, span: range | None = None) -> bytes | None:
        name = self.prefix + key
        with self._reporting("read", key):
            try:
                if span is None:
                    response = self.client.get_object(Bucket=self.bucket, Key=name)
                else:
                    wanted = f"bytes={span.start}-{span.stop - 1}"
                    response = self.client.get_object(Bucket=self.bucket, Key=name, Range=wanted)
            except ClientError as error:
                if _code(error) == "NoSuchKey":
                    return None
                if _code(error) == "InvalidRange":
                    return b""
                raise
            return response["Body"].read()

    def put(self, key: str, data: bytes) -> None:
        with self._reporting("write", key):
            self.client.put_object(Bucket=self.bucket, Key=self.prefix + key, Body=data)

    def create(self, key: str, data: bytes) -> bool:
        for pause in _RACE_PAUSES:
            with self._reporting("write", key):
                try:
                    self.client.put_object(
                        Bucket=self.bucket, Key=self.prefix + key, Body=data, IfNoneMatch="*"
                    )
                    return True
                except ClientError as error:
                    if _code(error) not in _OUTRACED:
                        raise
            # Read the object to learn who won. A retry whose first response was lost collides with
            # its own write, and a race may have no winner yet.
            if (stored := self.get(key)) is not None:
                return stored == data
            time.sleep(pause)
        raise UnavailableError(f"cannot write {self.url}{key}: racing writes never settled")

    def swap(self, key: str, old: bytes, new: bytes) -> bool:
        name = self.prefix + key
        with self._reporting("write", key):
            try:
                # Under a KMS key an ETag is no hash of the content, so it has to be read.
                found = self.client.get_object(Bucket=self.bucket, Key=name)
                if (stored := found["Body"].read()) != old:
                    return stored == new
                self.client.put_object(
                    Bucket=self.bucket, Key=name, Body=new, IfMatch=found["ETag"]
                )
                return True
            except ClientError as error:
                if _code(error) not in (*_OUTRACED, "NoSuchKey"):
                    raise
        return self.get(key) == new  # a retry whose first response was lost collides with itself

    def honours_if_match(self, key: str) -> bool:
        """Tried on a scratch object. `swap` cannot show it, since it compares for itself first."""
        with self._reporting("write", key):
            try:
                self.client.put_object(
                    Bucket=self.bucket, Key=self.prefix + key, Body=b"", IfMatch=f'"{"0" * 32}"'
                )
            except ClientError as error:
                if _code(error) in _OUTRACED:
                    return True
                raise
        return False

    def list(self, prefix: str = "", after: str = "", page: int = 1000) -> Iterator[BlobInfo]:
        pages = self.client.get_paginator("list_objects_v2")
        start: dict[str, Any] = {"StartAfter": self.prefix + after} if after else {}
        with self._reporting("list", prefix):
            for listing in pages.paginate(
                Bucket=self.bucket,
                Prefix=self.prefix + prefix,
                PaginationConfig={"PageSize": page},
                **start,
            ):
                for item in listing.get("Contents", ()):
                    key = item["Key"].removeprefix(self.prefix)
                    yield BlobInfo(key, item["Size"], item["LastModified"].timestamp())

    def delete(self, keys: Iterable[str]) -> None:
        remaining = iter(keys)
        while batch := [self.prefix + key for key in islice(remaining, _MAX_KEYS_PER_DELETE)]:
            with self._reporting("delete from", ""):
                response = self.client.delete_objects(
                    Bucket=self.bucket,
                    Delete={"Objects": [{"Key": key} for key in batch], "Quiet": True},
                )
            # DeleteObjects answers 200 even when some keys fail.
            if failures := response.get("Errors"):
                first = failures[0]
                raise UnavailableError(
                    f"cannot delete {len(failures)} of {len(batch)} objects, such as "
                    f"s3://{self.bucket}/{first.get('Key')}: {first.get('Code')}"
                )

    def link(self, key: str, seconds: int) -> str:
        """A presigned URL that serves the object as JSON until it expires."""
        wanted = {"Bucket": self.bucket, "Key": self.prefix + key}
        with self._reporting("link to", key):
            return self.client.generate_presigned_url(
                "get_object", wanted | {"ResponseContentType": "application/json"}, seconds
            )

    def under(self, prefix: str) -> "S3Store":
        return S3Store(self.bucket, self.prefix + prefix, self.client)

    @contextmanager
    def _reporting(self, action: str, key: str) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError) as error:
            is_refusal = isinstance(error, NoCredentialsError) or _code(error) in _REFUSALS
            kind = BucketRefusalError if is_refusal else UnavailableError
            raise kind(f"cannot {action} {self.url}{key}: {error}") from error


def _code(error: Exception) -> str | None:
    return error.response.get("Error", {}).get("Code") if isinstance(error, ClientError) else None
