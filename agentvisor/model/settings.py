"""Settings: their names, defaults and parsing. `agentvisor.environment` does the reading."""

import difflib
import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from agentvisor.model.access.users import User
from agentvisor.model.approvals.policy import Policy
from agentvisor.model.errors import ConfigError, InvalidError
from agentvisor.model.setting_types import (
    Duration,
    Hosts,
    Names,
    OptionalDuration,
    Origins,
    PositiveDuration,
    Size,
    TypeNames,
    is_origin,
    is_safe_url,
    matches,
    webhook_host,
)

_PREFIX = "AGENTVISOR_"
_GUARDED = "guarded"
_TOPIC = re.compile(r"arn:[\w-]+:sns:[\w-]+:\d+:[\w-]+", re.ASCII)


def _tables(value: object) -> dict[str, Any]:
    """A variable holds them as JSON."""
    tables = json.loads(value) if isinstance(value, str) else value
    if not isinstance(tables, dict) or not all(isinstance(t, dict) for t in tables.values()):
        raise ValueError("expected a table for each agent, such as [approvals.agents.refund]")
    for name, table in tables.items():
        try:
            if not isinstance(table.get(_GUARDED, False), bool):
                raise InvalidError(f"{_GUARDED} must be true or false")
            if table.get(_GUARDED) is False and table.get("approvers"):
                raise InvalidError("an agent that has approvers is always guarded")
            Policy.of(_options(table))
        except InvalidError as error:
            raise ValueError(f"for agent {name!r}, {error}") from None
    return tables


def _options(table: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in table.items() if name != _GUARDED}


def _receiver(value: str | None) -> str | None:
    if value == "off":
        return None
    if value and not (_TOPIC.fullmatch(value) or webhook_host(value)):
        raise ValueError("expected an https URL in ASCII, or the ARN of a standard SNS topic")
    return value


def _base_url(value: str | None) -> str | None:
    if value and (not webhook_host(value) or "?" in value or "#" in value):
        raise ValueError("expected the https URL at which people reach the API")
    return value and value.rstrip("/")


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_a_flag_for_a_number(cls, value: object, info: ValidationInfo) -> object:
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation is int:
            raise ValueError("expected a number")
        return value


class StorageSettings(Section):
    url: str | None = None
    gc_grace: Duration = 3600
    attempt_role: str | None = None
    kms_key: str | None = None
    max_state_bytes: Size = Field(default=ByteSize(256 * 2**20), gt=0, le=2**31)


class RestartSettings(Section):
    max_attempts: int = Field(default=3, ge=0)
    initial_interval: Duration = 2
    max_interval: Duration = 30
    max_elapsed: Duration = 600


class TemporalSettings(Section):
    task_queue: str = Field(default="agentvisor", pattern=r"^[\w.-]{1,200}$")
    run_restart: RestartSettings = Field(default_factory=RestartSettings)
    run_timeout: PositiveDuration = 1800
    heartbeat_timeout: PositiveDuration = 30
    heartbeat_interval: PositiveDuration = 12
    pending_writes_enabled: bool = True
    max_checkpoint_history: int = 1000
    max_run_history: int = 100


class RetentionSettings(Section):
    idle_ttl: OptionalDuration = None
    paused_ttl: OptionalDuration = None
    audit_ttl: OptionalDuration = None
    archive_after: OptionalDuration = None


class BackgroundSettings(Section):
    max_runs: int = Field(default=8, ge=1, le=1000)
    max_waiting: int = Field(default=5000, ge=0, le=10_000)


class MaintenanceSettings(Section):
    invocations: int = Field(default=16, ge=1, le=1000)


class ApprovalSettings(Section):
    require_interrupt_id: bool = False
    agents: Annotated[dict[str, dict[str, Any]], BeforeValidator(_tables)] = Field(
        default_factory=dict
    )
    notify: Annotated[str | None, AfterValidator(_receiver)] = None
    base_url: Annotated[str | None, AfterValidator(_base_url)] = None
    link_secret: str | None = Field(default=None, repr=False)
    link_ttl: PositiveDuration = 3 * 86400

    @property
    def guarded(self) -> tuple[str, ...]:
        tables = self.agents.items()
        return tuple(
            name for name, table in tables if table.get("approvers") or table.get(_GUARDED)
        )

    @property
    def edition(self) -> str:
        """Changes when the tables do."""
        return hashlib.sha256(repr(sorted(self.agents.items())).encode()).hexdigest()[:6]

    @property
    def notifies_a_topic(self) -> bool:
        return bool(self.notify and _TOPIC.fullmatch(self.notify))

    def options_for(self, agent: str | None) -> dict[str, Any]:
        return _options(self.agents.get(agent or "", {}))


class AuthSettings(Section):
    """The default lets nobody in, since it names no key."""

    mode: Literal["api_key", "iam", "jwt", "custom", "none"] = "api_key"
    api_key_secret: str | None = None
    jwt_issuer: str | None = None
    jwt_audience: str | None = None
    approve_scope: str | None = None
    admin_scope: str | None = None
    audit_scope: str | None = None

    def is_admin(self, user: User | None) -> bool:
        """Where callers have no identity, whoever gets in operates the stack."""
        return user is None or self.admin_scope in user.memberships

    def is_auditor(self, user: User | None) -> bool:
        return user is None or not {self.admin_scope, self.audit_scope}.isdisjoint(user.memberships)

    @property
    def problem(self) -> str | None:
        """Why these cannot be used. Only the api function needs them, so loading does not fail."""
        if self.mode == "api_key" and not self.api_key_secret:
            return "auth.api_key_secret is not set"
        if self.mode != "jwt":
            return None
        if not is_safe_url(self.jwt_issuer or ""):
            return "auth.jwt_issuer must be an https URL"
        return None if self.jwt_audience else "auth.jwt_audience is not set"


class SerdeSettings(Section):
    strict: bool = True
    allowed_types: TypeNames = ()


class TelemetrySettings(Section):
    enabled: bool = True
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"


class CorsSettings(Section):
    allow_origins: Origins = ()

    def allows(self, origin: str) -> bool:
        return is_origin(origin) and matches(origin, self.allow_origins)


class GatewaySettings(Section):
    base_path: str = Field(default="", pattern=r"^(/[A-Za-z0-9._~-]+)*$")


class WebhookSettings(Section):
    allowed_hosts: Hosts = ()
    secret: str | None = Field(default=None, repr=False)
    max_elapsed: PositiveDuration = 86400

    @property
    def is_enabled(self) -> bool:
        return bool(self.allowed_hosts and self.secret)

    def problem_with(self, url: str) -> str | None:
        if not self.is_enabled:
            return "webhooks are off: set webhooks.allowed_hosts and webhooks.secret"
        if (written := webhook_host(url)) is None:
            return "it must be an https URL in ASCII, with no user name"
        host = written.removesuffix(":443")
        spellings = [host] if ":" in host or url.startswith("http:") else [host, f"{host}:443"]
        if not any(matches(spelling, self.allowed_hosts) for spelling in spellings):
            return f"{written} is not in webhooks.allowed_hosts"
        return None


class StreamingSettings(Section):
    enabled: bool = True
    rejoin_grace: PositiveDuration = 30


class FunctionSettings(Section):
    """The Lambda functions of this stack. `worker` is unset where a worker runs long-lived."""

    api: str | None = None
    guest: str | None = None
    worker: str | None = None
    endpoint: str | None = None


class ProjectSettings(Section):
    config: str = "langgraph.json"
    env_secret: str | None = None
    preload: Names = ()
    ignore_keys: Names = ()


class Settings(Section):
    storage: StorageSettings = Field(default_factory=StorageSettings)
    temporal: TemporalSettings = Field(default_factory=TemporalSettings)
    retention: RetentionSettings = Field(default_factory=RetentionSettings)
    background: BackgroundSettings = Field(default_factory=BackgroundSettings)
    maintenance: MaintenanceSettings = Field(default_factory=MaintenanceSettings)
    approvals: ApprovalSettings = Field(default_factory=ApprovalSettings)
    auth: AuthSettings = Field(default_factory=AuthSettings)
    serde: SerdeSettings = Field(default_factory=SerdeSettings)
    telemetry: TelemetrySettings = Field(default_factory=TelemetrySettings)
    cors: CorsSettings = Field(default_factory=CorsSettings)
    gateway: GatewaySettings = Field(default_factory=GatewaySettings)
    webhooks: WebhookSettings = Field(default_factory=WebhookSettings)
    streaming: StreamingSettings = Field(default_factory=StreamingSettings)
    functions: FunctionSettings = Field(default_factory=FunctionSettings)
    project: ProjectSettings = Field(default_factory=ProjectSettings)

    @property
    def notice_problem(self) -> str | None:
        """Why `approvals.notify` cannot work. Only the worker needs it to."""
        needed = {
            "approvals.base_url": self.approvals.base_url,
            "approvals.link_secret": self.approvals.link_secret,
            "webhooks.secret": self.webhooks.secret or self.approvals.notifies_a_topic,
        }
        missing = [name for name, value in needed.items() if not value]
        return f"approvals.notify needs {missing[0]}" if self.approvals.notify and missing else None

    @classmethod
    def parse(
        cls,
        document: Mapping[str, Any],
        environ: Mapping[str, str],
        source: str = "agentvisor.toml",
    ) -> Self:
        """Settings from a TOML document, overridden by the environment."""
        given = {name: (value, source) for name, value in _from_document(document, source)}
        given |= {name: (value, variable_for(name)) for name, value in _from_environ(environ)}
        tree: dict[str, Any] = {}
        for name, (value, _) in given.items():
            *sections, leaf = name.split(".")
            branch = tree
            for section in sections:
                branch = branch.setdefault(section, {})
            branch[leaf] = value
        try:
            return cls.model_validate(tree)
        except ValidationError as error:
            problem = error.errors()[0]
            name = ".".join(map(str, problem["loc"]))
            value, origin = given[name]
            reason = problem["msg"].removeprefix("Value error, ")
            refused = "is wrong" if isinstance(value, Mapping) else f"cannot be {value!r}"
            raise ConfigError(f"{origin}: {name} {refused}: {reason}") from None


def setting_names(section: type[Section] = Settings, prefix: str = "") -> Iterator[str]:
    for name, field in section.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            yield from setting_names(field.annotation, f"{prefix}{name}.")
        else:
            yield prefix + name


def variable_for(name: str) -> str:
    return _PREFIX + name.upper().replace(".", "_")


def _from_document(
    table: Mapping[str, Any], source: str, prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    known = list(setting_names())
    for key, value in table.items():
        name = prefix + key
        if name in known:
            yield name, value
        elif isinstance(value, Mapping):
            yield from _from_document(value, source, f"{name}.")
        else:
            near = difflib.get_close_matches(name, known, n=1, cutoff=0.5)
            raise ConfigError(f"{source}: unknown setting {name}{_suggest(near)}")


def _from_environ(environ: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    known = {variable_for(name).removeprefix(_PREFIX): name for name in setting_names()}
    sections = tuple(f"{section.upper()}_" for section in Settings.model_fields)
    for variable, value in environ.items():
        if not variable.startswith(_PREFIX) or not value:
            continue
        stem = variable.removeprefix(_PREFIX)
        if stem in known:
            yield known[stem], value
            continue
        # The prefix is shared with variables that are not settings, such as AGENTVISOR_THREAD_ID,
        # so only one that looks like a setting counts as misspelt.
        near = [_PREFIX + name for name in difflib.get_close_matches(stem, known, n=1, cutoff=0.75)]
        if near or stem.startswith(sections):
            raise ConfigError(f"unknown setting {variable}{_suggest(near)}")


def _suggest(near: list[str]) -> str:
    return f" (did you mean {near[0]}?)" if near else ""
