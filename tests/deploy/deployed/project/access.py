"""The `auth` and `http` that one test adds to this project."""

import os

import inflection
from langgraph_sdk import Auth
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

auth = Auth()
PASSWORD = os.environ["PASSWORD"]


@auth.authenticate
async def authenticate(authorization):
    name, _, password = (authorization or "").removeprefix("Bearer ").partition(":")
    assert password == PASSWORD, "wrong password"
    return name


@auth.on
async def confine(ctx, value):
    value.setdefault("metadata", {})["owner"] = ctx.user.identity
    return {"owner": ctx.user.identity}


def plural(request):
    return JSONResponse(inflection.pluralize(request.user.identity))


app = Starlette(routes=[Route("/plural", plural)])
