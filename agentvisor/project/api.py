"""The `auth` and `http` sections of `langgraph.json`. Reading them imports no user code."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any, Literal, Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from agentvisor.model.errors import ConfigError
from agentvisor.project.config import Project, Reference

_CREDENTIALS = ("authorization", "x-api-key", "x-tenant-id", "x-service-key", "x-amz*")


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class AuthConfig(_Section):
    path: str
    disable_studio_auth: bool = False
    openapi: dict[str, Any] = Field(default_factory=dict)


class CorsConfig(_Section):
    """The arguments of Starlette's `CORSMiddleware`, with its defaults."""

    allow_origins: list[str] = Field(default_factory=list)
    allow_origin_regex: str | None = None
    allow_methods: list[str] = ["GET"]
    allow_headers: list[str] = Field(default_factory=list)
    allow_credentials: bool = False
    expose_headers: list[str] = Field(default_factory=list)
    max_age: int = 600


class HeaderPatterns(_Section):
    includes: list[str] = Field([], validation_alias=AliasChoices("includes", "include"))
    excludes: list[str] = Field([], validation_alias=AliasChoices("excludes", "exclude"))

    def select(self, headers: Mapping[str, str]) -> dict[str, str]:
        def matches(name: str, *patterns: str) -> bool:
            return any(fnmatchcase(name, pattern.lower()) for pattern in patterns)

        return {
            name: value
            for name, value in headers.items()
            if matches(name, *self.includes) and not matches(name, *self.excludes, *_CREDENTIALS)
        }


class HttpConfig(_Section):
    app: str | None = None
    middleware_order: Literal["middleware_first", "auth_first"] = "middleware_first"
    enable_custom_route_auth: bool | None = None
    mount_prefix: str = Field(default="", pattern=r"^(/[A-Za-z0-9._~-]+)*$")
    cors: CorsConfig | None = None
    configurable_headers: HeaderPatterns | None = None
    disable_assistants: bool = False
    disable_threads: bool = False
    disable_runs: bool = False
    disable_store: bool = False
    disable_meta: bool = False
    disable_webhooks: bool = False

    def disables(self, group: str) -> bool:
        return getattr(self, f"disable_{group}", False)


class ApiConfig(_Section):
    auth: AuthConfig | None = None
    http: HttpConfig = Field(default_factory=HttpConfig)

    @classmethod
    def of(cls, project: Project) -> Self:
        given = {name: part for name in cls.model_fields if (part := project.section(name))}
        try:
            return cls.model_validate(_without_nulls(given))
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"]))
            raise ConfigError(f'langgraph.json: "{where}": {problem["msg"]}') from None

    @property
    def code(self) -> dict[str, Reference]:
        """What the API must import, by the key that names it."""
        named = {"auth.path": self.auth and self.auth.path, "http.app": self.http.app}
        found = {}
        for key, text in named.items():
            try:
                if text is not None:
                    found[key] = Reference.parse(text)
            except ConfigError as error:
                raise ConfigError(f'langgraph.json: "{key}" {error}') from None
        return found


def _without_nulls(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {name: _without_nulls(item) for name, item in value.items() if item is not None}
