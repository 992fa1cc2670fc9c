"""The long-term store."""

from collections.abc import Sequence
from typing import Any

from agentvisor.api.items import open_items
from agentvisor.api.request import Request
from agentvisor.api.routing import Response, Routes, no_content, respond
from agentvisor.api.schemas.store import (
    ItemOptions,
    ItemPut,
    ItemRef,
    ItemSearch,
    NamespaceRef,
    NamespaceSearch,
)
from agentvisor.model.errors import ForbiddenError
from agentvisor.store.namespaces import (
    WILDCARD,
    AddressError,
    Namespace,
    checked,
    owner_prefix,
    writable,
)

routes = Routes()


class _Access:
    """A call as the project's auth handler left it, moved under the prefix of a confined caller."""

    def __init__(
        self, request: Request, action: str, labels: Sequence[str] | None, **asked: Any
    ) -> None:
        self.asked = {"namespace": None if labels is None else checked(labels), **asked}
        self.filter = request.authorize("store", action, self.asked)
        caller = request.caller
        self.root = owner_prefix(str(caller.name)) if caller.owner else ()
        self.labels = checked(self.asked["namespace"] or ())
        self.namespace: Namespace = self.root + self.labels

    def shown(self, item: dict[str, Any]) -> dict[str, Any]:
        return item | {"namespace": item["namespace"][len(self.root) :]}


@routes.add("PUT", "/store/items")
def put_item(request: Request, body: ItemPut) -> Response:
    access = _Access(
        request, "put", body.namespace, key=body.key, value=body.value, index=body.index
    )
    writable(access.labels)
    key, value, index = (access.asked[name] for name in ("key", "value", "index"))
    open_items(request.agents).put(access.namespace, key, value, index, body.ttl)
    return no_content()


@routes.add("GET", "/store/items")
def get_item(request: Request, options: ItemOptions) -> Response:
    """An item that is absent is `null`."""
    if options.key is None:
        raise AddressError("key is required")
    labels = options.namespace.split(".") if options.namespace else []
    access = _Access(request, "get", labels, key=options.key)
    item = open_items(request.agents).get(
        access.namespace, access.asked["key"], options.refresh_ttl
    )
    return respond(item and access.shown(item))


@routes.add("DELETE", "/store/items")
def delete_item(request: Request, body: ItemRef) -> Response:
    access = _Access(request, "delete", body.namespace, key=body.key)
    open_items(request.agents).delete(access.namespace, access.asked["key"])
    return no_content()


@routes.add("POST", "/store/items/search")
def search_items(request: Request, body: ItemSearch) -> Response:
    options = {name: getattr(body, name) for name in ("filter", "query", "limit", "offset")}
    access = _Access(request, "search", body.namespace_prefix, **options)
    found = open_items(request.agents).search(
        access.namespace,
        access.filter,
        refresh_ttl=body.refresh_ttl,
        **{name: access.asked[name] for name in options},
    )
    return respond({"items": list(map(access.shown, found))})


@routes.add("POST", "/store/namespaces")
def list_namespaces(request: Request, body: NamespaceSearch) -> Response:
    options = {name: getattr(body, name) for name in ("max_depth", "limit", "offset")}
    suffix = checked(body.suffix) if body.suffix else None
    access = _Access(request, "list_namespaces", body.prefix or None, suffix=suffix, **options)
    asked, hidden = access.asked, len(access.root)
    # A handler confines a caller under a name of theirs, and that name could be "*".
    if access.labels.count(WILDCARD) > (body.prefix or []).count(WILDCARD):
        raise ForbiddenError(f"an auth handler added the label {WILDCARD!r}, which matches any")
    suffix = checked(asked["suffix"] or ())
    # Wildcards keep a long suffix from matching the labels of the caller's root.
    padding = (WILDCARD,) * (len(suffix) - len(access.labels))
    found = open_items(request.agents).namespaces(
        prefix=access.namespace + padding,
        suffix=suffix,
        max_depth=asked["max_depth"] and asked["max_depth"] + hidden,
        limit=asked["limit"],
        offset=asked["offset"],
    )
    return respond({"namespaces": [namespace[hidden:] for namespace in found]})


@routes.add("DELETE", "/store/namespaces")
def erase_namespace(request: Request, body: NamespaceRef) -> Response:
    """Remove every byte of a namespace, and of those under it."""
    if not body.namespace:
        raise AddressError("name the namespace to erase: it needs at least one label")
    target = _Access(request, "delete", body.namespace, key=WILDCARD).namespace

    def check(namespace: Namespace) -> None:
        labels = [*body.namespace, *namespace[len(target) :]]
        if _Access(request, "delete", labels, key=WILDCARD).namespace != namespace:
            raise ForbiddenError("a namespace under this one is not the caller's to erase")

    return respond({"erased": open_items(request.agents).erase(target, check)})
