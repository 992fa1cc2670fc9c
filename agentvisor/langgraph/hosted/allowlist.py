"""Which classes a hosted agent may rebuild from a checkpoint, and which it was refused.

Loading a class imports its module and calls it, so a forged checkpoint could otherwise run any
code. LangGraph loads a refused value as plain data.
"""

import dataclasses
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, Self

from langgraph.checkpoint.serde.event_hooks import SerdeEvent, register_serde_event_listener
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph.state import CompiledStateGraph
from langgraph.pregel import Pregel
from pydantic import BaseModel

from agentvisor.langgraph import patches, private_api
from agentvisor.model.settings import SerdeSettings
from agentvisor.project.config import Project
from agentvisor.project.serde import SerdeConfig

Allowlist = set[tuple[str, ...]]

# The names pass through Temporal with the attempt's ending, so they are bounded.
_MAX_SHOWN, _MAX_CHARACTERS = 10, 200

_configured: Allowlist = set()
_blocked: set[str] = set()


class Serializer(JsonPlusSerializer):
    """Decides on each class as it is met, since a graph's schemas name only some that it saves."""

    def __init__(self, config: SerdeConfig, folders: Iterable[Path], *, strict: bool) -> None:
        super().__init__(
            pickle_fallback=config.pickle_fallback,
            allowed_json_modules=config.allowed_json_modules or None,
            **private_api.deciding_by(self),
        )
        self._allows_all = not strict or config.allowed_msgpack_modules is True
        self._listed: Allowlist = set()
        self._folders = () if config.names_its_classes else tuple(folders)

    def with_msgpack_allowlist(self, extra_allowlist: Iterable[tuple[str, ...] | type]) -> Self:
        """In place, since the process hosts one agent."""
        self._listed |= {
            (each.__module__, each.__name__) if isinstance(each, type) else each
            for each in extra_allowlist
        }
        return self

    def __contains__(self, key: Any) -> bool:
        is_listed = self._allows_all or key in self._listed
        if is_listed:
            with suppress(Exception):
                import_module(key[0])
        found = _find(*key)
        if found is None or not (is_listed or self._is_the_projects(found)):
            return False
        patches.make_importable(found, *key)
        return True

    def _is_the_projects(self, found: object) -> bool:
        if not _is_data(found):
            return False
        file = getattr(sys.modules.get(found.__module__), "__file__", None)
        return file is not None and _is_within(file, self._folders)


def install(settings: SerdeSettings, project: Project) -> None:
    """Once for the process. It also covers a checkpointer that a plain function makes."""
    config = SerdeConfig.of(project)
    _configured.update(tuple(name.split(":", 1)) for name in settings.allowed_types)
    _configured.update(config.listed_classes)
    serializer = Serializer(config, project.import_paths, strict=settings.strict)
    patches.set_default_serde(serializer.with_msgpack_allowlist(_configured))
    register_serde_event_listener(_note)


def allowlist_of(graph: Pregel[Any, Any, Any, Any]) -> Allowlist:
    """The configured types, and those that the graph's schemas and its subgraphs' name."""
    allowed = set(_configured)
    for each in (graph, *(subgraph for _, subgraph in graph.get_subgraphs(recurse=True))):
        if known := private_api.compiled_allowlist(each):
            allowed |= known
        elif isinstance(each, CompiledStateGraph):
            allowed |= private_api.types_named_by(each.builder.schemas, each.channels)
    return allowed


def blocked_types() -> tuple[str, ...]:
    """As `serde.allowed_types` would spell them."""
    return tuple(sorted(_blocked)[:_MAX_SHOWN])


def blocked_hint() -> str:
    """To follow an agent's error, of which a value that lost its class is a likely cause."""
    if not _blocked:
        return ""
    return (
        f" (saved values of {', '.join(blocked_types())} were loaded as plain data: a class must "
        "exist once the agent is imported, and be the project's own or in serde.allowed_types)"
    )


def _note(event: SerdeEvent) -> None:
    if event["kind"].endswith("blocked"):
        _blocked.add(f"{event['module']}:{event['name']}"[:_MAX_CHARACTERS])


def _find(module: str, name: str) -> object | None:
    """Among what is imported already."""
    if module not in sys.modules:
        return None
    found = getattr(sys.modules[module], name, None)
    return _find_unexported(module, name) if found is None else found


@cache
def _find_unexported(module: str, name: str) -> type | None:
    """A class that its module does not name: `Box[Item]`, or one defined in a class or factory."""
    matches = (c for c in _descendants(object) if (c.__name__, c.__module__) == (name, module))
    return next(matches, None)


def _descendants(parent: type) -> Iterator[type]:
    """The newest first, since a factory defines its classes again on each call."""
    children: list[type] = type.__subclasses__(parent)
    for child in reversed(children):
        if child.__base__ is parent:
            yield child
            yield from _descendants(child)


def _is_data(found: object) -> bool:
    return isinstance(found, type) and (
        issubclass(found, BaseModel | Enum | tuple) or dataclasses.is_dataclass(found)
    )


@cache
def _is_within(file: str, folders: tuple[Path, ...]) -> bool:
    path = Path(file).resolve()
    return any(
        path.is_relative_to(folder) and "site-packages" not in path.relative_to(folder).parts
        for folder in folders
    )
