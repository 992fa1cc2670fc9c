"""The places where a log's bytes can live: a folder, or a bucket."""

from pathlib import Path
from urllib.parse import unquote

from agentvisor.model.errors import ConfigError
from agentvisor.storage.blobs.contract import BlobInfo, BlobStore, beside, in_parallel

__all__ = ["BlobInfo", "BlobStore", "beside", "in_parallel", "open_store"]


def open_store(url: str | None) -> BlobStore:
    if not url:
        raise ConfigError(
            "storage.url is not set: put s3://bucket/prefix or file:///folder in "
            "AGENTVISOR_STORAGE_URL, or load the `env` file that `agentvisor dev` writes"
        )
    scheme, _, location = url.partition("://")
    if scheme == "s3" and location[:1] not in ("", "/"):
        from agentvisor.storage.blobs.s3 import S3Store  # boto3 is slow to import

        bucket, _, prefix = location.partition("/")
        return S3Store(bucket, f"{prefix.strip('/')}/".lstrip("/"))
    if scheme == "file" and location.startswith("/"):
        from agentvisor.storage.blobs.folder import FolderStore

        return FolderStore(Path(unquote(location)))
    raise ConfigError(f"storage.url must be s3://bucket/prefix or file:///folder, not {url!r}")
