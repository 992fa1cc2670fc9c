"""How uvicorn is set up, wherever it runs."""

import uvicorn
from starlette.types import ASGIApp

_YEAR = 365 * 86400


def server_config(app: ASGIApp, port: int) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        host="127.0.0.1",
        port=port,
        interface="asgi3",
        lifespan="on",
        ws="none",
        proxy_headers=False,
        server_header=False,
        access_log=False,
        log_config=None,
        # Lambda's runtime and its adapter hold a connection across any pause, and do not retry.
        timeout_keep_alive=_YEAR,
        # A stream lasts as long as its run, and its client rejoins.
        timeout_graceful_shutdown=0,
    )
