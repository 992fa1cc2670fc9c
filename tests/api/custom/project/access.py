"""A caller's token is their name. A test steers the handler with the header `verdict`."""

import json

from langgraph_sdk import Auth

auth = Auth()


@auth.authenticate
async def authenticate(authorization, headers):
    assert authorization, "say who you are"
    return ["member"], {"identity": authorization, "verdict": headers.get(b"verdict", b"").decode()}


@auth.on
async def confine(ctx, value):
    asked, verdict = f"{ctx.resource}.{ctx.action}", ctx.user.verdict
    if verdict == f"refuse {asked}":
        raise Auth.exceptions.HTTPException(418, asked)
    if verdict.startswith("open ") and ctx.resource in verdict:  # as if it had no handler
        return None
    if ctx.user.identity == "reader":
        return ctx.action == "read"
    if verdict == "raise":
        raise KeyError("a secret")
    if verdict.startswith("{"):
        return json.loads(verdict)
    if ctx.resource == "store":
        value["namespace"] = (ctx.user.identity, *(value["namespace"] or ()))
        return None
    value.setdefault("metadata", {})["owner"] = ctx.user.identity
    if ctx.action == "create_run":
        value["kwargs"].setdefault("config", {}).setdefault("configurable", {})["x-added"] = "yes"
        return None  # as public projects do, which leaves the thread to the `read` handler
    return {"owner": ctx.user.identity}
