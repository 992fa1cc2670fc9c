import os
from contextlib import asynccontextmanager

from langgraph_sdk import get_client, get_sync_client
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.responses import JSONResponse
from starlette.routing import Route


@asynccontextmanager
async def lifespan(_):
    yield {"greeting": os.environ["GREETING"]}


async def stamp(request, call_next):
    response = await call_next(request)
    response.headers["x-stamp"] = request.state.greeting
    return response


async def greet(request):
    thread = await get_client().threads.create(metadata=await request.json())
    return JSONResponse([request.state.greeting, request.user.identity, thread["metadata"]])


def read(request):
    return JSONResponse(get_sync_client().threads.get(request.path_params["id"])["metadata"])


app = Starlette(
    routes=[Route("/greet", greet, methods=["POST"]), Route("/read/{id}", read)],
    middleware=[Middleware(BaseHTTPMiddleware, dispatch=stamp)],
    lifespan=lifespan,
)
