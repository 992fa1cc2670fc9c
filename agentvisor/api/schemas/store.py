"""The bodies and query strings of the `/store` routes."""

from typing import Any, Literal

from pydantic import Field

from agentvisor.api.schemas.common import MAX_PAGE, Body, Items, Model, Paging


class NamespaceRef(Body):
    namespace: Items[str]


class ItemRef(NamespaceRef):
    key: str


class ItemPut(ItemRef):
    value: dict[str, Any]
    index: Literal[False] | Items[str] | None = Field(
        default=None, description="The paths to embed. Defaults to store.index.fields"
    )
    ttl: float | None = Field(default=None, description="Minutes. Defaults to default_ttl")


class ItemOptions(Model):
    namespace: str = Field(default="", description="Its labels, joined by periods")
    key: str | None = None
    refresh_ttl: bool | None = None


class ItemSearch(Body, Paging):
    namespace_prefix: Items[str] = Field(default_factory=list)
    filter: dict[str, Any] | None = None
    query: str | None = None
    refresh_ttl: bool | None = None


class NamespaceSearch(Body):
    prefix: Items[str] | None = None
    suffix: Items[str] | None = None
    max_depth: int | None = Field(default=None, ge=1)
    limit: int = Field(default=100, ge=1, le=MAX_PAGE)
    offset: int = Field(default=0, ge=0)
