"""Making the SDK's `get_client()` and `get_sync_client()`, given no URL, reach this stack.

As they come, one looks for LangGraph's own server in the process and the other dials a fixed
port. Neither takes a transport, so both are replaced before any of the user's code loads.
"""

from collections.abc import Callable, Mapping
from functools import partial, wraps
from typing import Any

import httpx
import langgraph_sdk
import langgraph_sdk.client

# A wait is redirected about every 26 s, and an attempt lasts at most 15 minutes.
_MAX_REDIRECTS = 60


def default_to(transport: Any) -> None:
    """`transport` is httpx's, both sync and async."""
    sdk = langgraph_sdk.client
    for name, sdk_client, http_client in (
        ("get_client", sdk.LangGraphClient, httpx.AsyncClient),
        ("get_sync_client", sdk.SyncLangGraphClient, httpx.Client),
    ):
        replacement = _defaulting_to_this_stack(
            getattr(sdk, name), sdk_client, partial(http_client, transport=transport)
        )
        setattr(sdk, name, replacement)
        setattr(langgraph_sdk, name, replacement)


def _defaulting_to_this_stack(
    original: Callable[..., Any], sdk_client: Callable[..., Any], http_client: Callable[..., Any]
) -> Callable[..., Any]:
    @wraps(original)
    def get_client(
        *, url: str | None = None, headers: Mapping[str, str] | None = None, **options: Any
    ) -> Any:
        if url is not None:
            return original(url=url, headers=headers, **options)
        http = http_client(
            base_url="http://api",
            headers={
                "User-Agent": f"langgraph-sdk-py/{langgraph_sdk.__version__}",
                **(headers or {}),
            },
            follow_redirects=True,
            max_redirects=_MAX_REDIRECTS,
        )
        return sdk_client(http)

    return get_client
