"""A caller's token is their name and then their permissions. Each sees only their own threads."""

from langgraph_sdk import Auth

auth = Auth()


@auth.authenticate
async def authenticate(authorization):
    name, *permissions = authorization.split()
    return {"identity": name, "permissions": permissions}


@auth.on
async def confine(ctx, value):
    value.setdefault("metadata", {})["owner"] = ctx.user.identity
    return {"owner": ctx.user.identity}
