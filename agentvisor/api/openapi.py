"""The OpenAPI document, made from the routes and the models that check their input."""

import inspect
import re
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic.json_schema import models_json_schema

from agentvisor.api.routing import Route

_SCHEMAS = "#/components/schemas/"
_PATH_PARAMETER = re.compile(r"<(\w+)>")
_ERROR = {"type": "object", "required": ["detail"], "properties": {"detail": {"type": "string"}}}
_FAILURE = {"content": {"application/json": {"schema": {"$ref": f"{_SCHEMAS}Error"}}}}
_CREDENTIALS = {
    "api_key": {"type": "apiKey", "in": "header", "name": "x-api-key"},
    "jwt": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"},
    "iam": {"type": "apiKey", "in": "header", "name": "Authorization", "description": "SigV4"},
}


def document(
    routes: Sequence[Route], version: str, auth_mode: str, custom: Mapping[str, Any]
) -> dict[str, Any]:
    """`custom` is the `auth.openapi` of `langgraph.json`."""
    models = dict.fromkeys(m for route in routes for m in (route.body, route.options) if m)
    _, found = models_json_schema(
        [(model, "validation") for model in models], ref_template=_SCHEMAS + "{model}"
    )
    schemas = found["$defs"] | {"Error": _ERROR}
    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        paths.setdefault(route.template, {})[route.method.lower()] = _operation(route, schemas)
    schemes = {mode: scheme for mode, scheme in _CREDENTIALS.items() if mode == auth_mode}
    own = {mode: list[str]() for mode in schemes}
    return {
        "openapi": "3.1.0",
        "info": {"title": "AgentVisor", "version": version},
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": schemes | custom.get("securitySchemes", {}),
        },
        "security": [both for each in custom.get("security") or [{}] if (both := own | each)],
    }


def _operation(route: Route, schemas: dict[str, Any]) -> dict[str, Any]:
    options = schemas[route.options.__name__]["properties"] if route.options else {}
    text = {"type": "string", "minLength": 1}
    media = "text/event-stream" if route.rule.endswith("/stream") else "application/json"
    operation = {
        "summary": route.view.__name__.replace("_", " ").capitalize(),
        "description": inspect.getdoc(route.view) or "",
        "tags": [route.group],
        "parameters": [
            *(
                {"name": name, "in": "path", "required": True, "schema": text}
                for name in _PATH_PARAMETER.findall(route.rule)
            ),
            *({"name": name, "in": "query", "schema": schema} for name, schema in options.items()),
        ],
        "responses": {
            "2XX": {"description": "Done, or accepted", "content": {media: {}}},
            "303": {"description": "The result is at `Location`"},
            "4XX": {"description": "Refused. Nothing was changed", **_FAILURE},
            "501": {"description": "A field is not offered", **_FAILURE},
            "503": {"description": "Try again after `Retry-After`", **_FAILURE},
        },
    }
    if route.body:
        body = {"schema": {"$ref": _SCHEMAS + route.body.__name__}}
        operation["requestBody"] = {"content": {"application/json": body}}
    return operation
