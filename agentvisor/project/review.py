"""What in a project has no effect here, for start-up and the build to say."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from typing import Any, NamedTuple

from agentvisor.model.errors import ConfigError
from agentvisor.model.settings import ApprovalSettings, Settings
from agentvisor.project.config import Project
from agentvisor.project.migrations import declared_changes
from agentvisor.project.serde import SerdeConfig


class Ignored(NamedTuple):
    reason: str
    is_unsafe: bool = False


def _under(parent: str, names: str, effect: Ignored | None = None) -> dict[str, Ignored | None]:
    return {f"{parent}.{name}".lstrip("."): effect for name in names.split()}


_IMAGE = Ignored("no image is built from this file")

# Every key that LangGraph's own tools know. None marks one that works, with all that is under it.
KEYS: dict[str, Ignored | None] = {
    **_under("", "$schema dependencies env"),
    "migrations": None,  # AgentVisor's own
    **_under("graphs.*", "path description"),
    **_under("store", "index ttl path"),
    **_under("checkpointer.serde", " ".join(SerdeConfig.model_fields)),
    **_under("auth", "path disable_studio_auth openapi"),
    **_under("http", "app middleware_order enable_custom_route_auth mount_prefix"),
    **_under("http.cors", "allow_origins allow_origin_regex allow_methods allow_headers"),
    **_under("http.cors", "allow_credentials expose_headers max_age"),
    **_under("http.configurable_headers", "includes excludes include exclude"),
    **_under("http", "disable_assistants disable_threads disable_runs disable_store"),
    **_under("http", "disable_meta disable_webhooks"),
    **_under("http", "disable_mcp disable_a2a disable_ui disable_event_streaming"),  # never served
    "auth.cache": Ignored("the handler is asked on every request"),
    "auth.allow_langsmith_api_keys": Ignored("a LangSmith key lets nobody in"),
    "http.logging_headers": Ignored("no header is logged"),
    "encryption": Ignored("state would be stored without your encryption", is_unsafe=True),
    "checkpointer.path": Ignored("checkpoints would go to the bucket instead", is_unsafe=True),
    "checkpointer.ttl": Ignored("threads expire by the setting retention.idle_ttl"),
    "webhooks": Ignored("webhooks go to webhooks.allowed_hosts, signed, with no added headers"),
    "priority": Ignored("runs start in the order that they arrive"),
    **_under("", "ui ui_config", Ignored("UI components are not served")),
    **_under("", "source project_root package", Ignored('list folders in "dependencies"')),
    "python_version": Ignored("a deployed agent runs on Python 3.13, and a local one on yours"),
    **_under("", "node_version api_version base_image image_distro dockerfile_lines", _IMAGE),
    **_under("", "pip_config_file pip_installer keep_pkg_tools _INTERNAL_docker_tag", _IMAGE),
}


def review(project: Project, waived: Collection[str]) -> list[str]:
    """Warnings that name each ignored key, less those that `project.ignore_keys` lists.

    Raises `ConfigError` if to ignore one would be unsafe.
    """
    SerdeConfig.of(project)
    declared_changes(project)
    by_effect = defaultdict(list)
    for key, effect in _ignored(project.config, "", ""):
        if any(f"{key}.".startswith(f"{name}.") for name in waived):
            continue
        if effect.is_unsafe:
            raise ConfigError(
                f'langgraph.json: "{key}" is not supported, and {effect.reason}. To run without '
                f'it, add "{key}" to project.ignore_keys in agentvisor.toml'
            )
        by_effect[effect].append(f'"{key}"')
    return [
        f"langgraph.json: ignoring {', '.join(keys)}: {effect.reason}"
        for effect, keys in by_effect.items()
    ]


def check_approvals(project: Project, settings: ApprovalSettings) -> None:
    """A table under a misspelt name would leave its agent unguarded."""
    for name in settings.agents.keys() - project.agents.keys():
        hint = "".join(f" (did you mean {n}?)" for n in get_close_matches(name, project.agents, 1))
        raise ConfigError(f"approvals.agents.{name}: langgraph.json has no such agent{hint}")


def safe_to_host(settings: Settings) -> Project:
    """The file may have been edited since start-up reviewed it."""
    project = Project.hosted(settings.project)
    review(project, settings.project.ignore_keys)
    check_approvals(project, settings.approvals)
    return project


def missing_files(project: Project) -> list[str]:
    warnings = [
        f'langgraph.json: the dependency "{name}" is not a folder'
        for name, place in project.local_dependencies.items()
        if not place.is_dir()
    ]
    if project.env_file and not project.env_file.exists():
        warnings.append(f'langgraph.json: "env" names {project.env_file}, which does not exist')
    return warnings


def _ignored(section: dict[str, Any], written: str, listed: str) -> Iterator[tuple[str, Ignored]]:
    """The section's place as the user wrote it, and as `KEYS` lists it."""
    known = {key.removeprefix(listed).partition(".")[0] for key in KEYS if key.startswith(listed)}
    for name, value in section.items():
        key = listed + ("*" if "*" in known else name)
        if value is None or value is False or value in ({}, [], ""):
            continue  # it asks for nothing
        if key in KEYS:
            if effect := KEYS[key]:
                yield written + name, effect
        elif name not in known and "*" not in known:
            hint = "".join(f' (did you mean "{n}"?)' for n in get_close_matches(name, known, 1))
            yield written + name, Ignored(f"there is no such key{hint}")
        elif isinstance(value, dict):
            yield from _ignored(value, f"{written}{name}.", f"{key}.")
        elif "*" not in known:
            raise ConfigError(f'langgraph.json: "{written}{name}" must be an object, not {value!r}')
