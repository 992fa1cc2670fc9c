"""Settings: their names, defaults and parsing. `agentvisor.environment` does the reading."""

import difflib
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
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

from agentvisor.model.errors import ConfigError

_PREFIX = "AGENTVISOR_"
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_SAFE_URL = re.compile(r"https://\S+|http://(localhost|127\.0\.0\.1)(:\d+)?(/\S*)?")
_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://[\w.:\[\]-]+", re.ASCII)
_WEBHOOK_URL = re.compile(r"https?://(?P<host>[A-Za-z0-9.-]+(:[0-9]{1,5})?)([/?][!-~]*)?")
_ORIGIN_PATTERN = re.compile(r"([a-z0-9+.*-]+://|(?=.*\*))[\w.:*?\[\]-]+", re.ASCII)
_HOST_PATTERN = re.compile(r"(https?://)?(?P<host>[\w.:*?\[\]-]+)/?", re.ASCII)
_DEFAULT_PORT = re.compile(r"^(https://.*):443$|^(http://.*):80$")
_SIZE = re.compile(r"\d+(\.\d+)?\s*([kmg]i?b|b)?", re.IGNORECASE)
_DURATION = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)?\s*")


def parse_duration(value: object) -> float:
    """Seconds, from `30s`, `10m`, `7d` or a bare number."""
    match = _DURATION.fullmatch(str(value))
    if match is None:
        raise ValueError("expected a duration such as 30s, 10m, 2h or 7d")
    return float(match[1]) * _UNITS[match[2] or "s"]


def is_safe_url(url: str) -> bool:
    """Whether nobody on the way could alter what is fetched from it."""
    return _SAFE_URL.fullmatch(url) is not None


def _type_names(value: object) -> list[str]:
    names = _listed(value)
    if not all(re.fullmatch(r"[\w.]+:[^:*]+", name) for name in names):
        raise ValueError("expected exact names such as shop.orders:Order")
    return names


def _unless_off(value: object) -> object:
    return None if value is False or str(value).strip().lower() in ("off", "") else value


def _listed(value: object) -> list[str]:
    given = value.split(",") if isinstance(value, str) else value
    if not isinstance(given, list | tuple) or not all(isinstance(item, str) for item in given):
        raise ValueError("expected a list of text")
    return [text for item in given if (text := item.strip())]


def _origins(value: object) -> list[str]:
    """As a browser sends them: with no slash at the end, and no default port."""
    origins = [
        _DEFAULT_PORT.sub(r"\1\2", text.lower().removesuffix("/")) for text in _listed(value)
    ]
    if not all(map(_ORIGIN_PATTERN.fullmatch, origins)):
        raise ValueError("expected origins in ASCII and with no path, such as https://example.com")
    return origins


def _hosts(value: object) -> list[str]:
    matches = [_HOST_PATTERN.fullmatch(text.lower()) for text in _listed(value)]
    if not all(matches):  # to drop a path would allow more than was written
        raise ValueError("expected hosts in ASCII and with no path, such as hooks.example.com")
    return [match["host"] for match in matches if match]


def _size(value: object) -> object:
    if not _SIZE.fullmatch(str(value).strip()):  # pydantic alone would read "1,000" as 1
        raise ValueError("expected a size such as 256 MiB, or a number of bytes")
    return value


def _not_zero(seconds: float | None) -> float | None:
    if seconds == 0:
        raise ValueError('0 could mean "never" or "at once". Write "off", or a duration such as 1s')
    return seconds


def _matches(text: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(text.lower(), pattern.lower()) for pattern in patterns)


Size = Annotated[ByteSize, BeforeValidator(_size)]
Duration = Annotated[float, BeforeValidator(parse_duration)]
PositiveDuration = Annotated[float, Field(gt=0), BeforeValidator(parse_duration)]
OptionalDuration = Annotated[
    Duration | None, BeforeValidator(_unless_off), AfterValidator(_not_zero)
]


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
    pending_writes_enabled: bool = True
    max_checkpoint_history: int = 1000
    max_run_history: int = 100


class RetentionSettings(Section):
    idle_ttl: OptionalDuration = None
    paused_ttl: OptionalDuration = None


class ApprovalSettings(Section):
    require_interrupt_id: bool = False


class AuthSettings(Section):
    """The default lets nobody in, since it names no key."""

    mode: Literal["api_key", "iam", "jwt", "custom", "none"] = "api_key"
    api_key_secret: str | None = None
    jwt_issuer: str | None = None
    jwt_audience: str | None = None
    approve_scope: str | None = None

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
    allowed_types: Annotated[tuple[str, ...], BeforeValidator(_type_names)] = ()


class TelemetrySettings(Section):
    enabled: bool = True
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"


class CorsSettings(Section):
    allow_origins: Annotated[tuple[str, ...], BeforeValidator(_origins)] = ()

    def allows(self, origin: str) -> bool:
        return bool(_ORIGIN.fullmatch(origin)) and _matches(origin, self.allow_origins)


class GatewaySettings(Section):
    base_path: str = Field(default="", pattern=r"^(/[A-Za-z0-9._~-]+)*$")


class WebhookSettings(Section):
    allowed_hosts: Annotated[tuple[str, ...], BeforeValidator(_hosts)] = ()
    secret: str | None = Field(default=None, repr=False)
    max_elapsed: PositiveDuration = 86400

    @property
    def is_enabled(self) -> bool:
        return bool(self.allowed_hosts and self.secret)

    def problem_with(self, url: str) -> str | None:
        if not self.is_enabled:
            return "webhooks are off: set webhooks.allowed_hosts and webhooks.secret"
        match = _WEBHOOK_URL.fullmatch(url)
        if match is None or not is_safe_url(url):
            return "it must be an https URL in ASCII, with no user name"
        host = match["host"].removesuffix(":443")
        spellings = [host] if ":" in host or url.startswith("http:") else [host, f"{host}:443"]
        if not any(_matches(spelling, self.allowed_hosts) for spelling in spellings):
            return f"{match['host']} is not in webhooks.allowed_hosts"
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
    preload: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    ignore_keys: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()


class Settings(Section):
    storage: StorageSettings = Field(default_factory=StorageSettings)
    temporal: TemporalSettings = Field(default_factory=TemporalSettings)
    retention: RetentionSettings = Field(default_factory=RetentionSettings)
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
            raise ConfigError(f"{origin}: {name} cannot be {value!r}: {reason}") from None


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
