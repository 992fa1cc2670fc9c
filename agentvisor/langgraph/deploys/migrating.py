"""Carrying saved steps over the changes that a project declares, with nothing rewritten.

A task's id derives from its checkpoint's id and its node's name. Interrupt ids, idempotency keys,
finished tasks' writes and subgraphs' namespaces all rest on it, so neither may change. A renamed
node therefore stays in the graph under its old name, where only a saved step can trigger it. And
the state is migrated as it is read, to be saved in its new form by the next step.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, cast

from langgraph.channels import DeltaChannel
from langgraph.checkpoint.base import ChannelVersions, Checkpoint, CheckpointTuple
from langgraph.checkpoint.serde.types import TASKS
from langgraph.constants import START
from langgraph.pregel import Pregel
from langgraph.types import Send

from agentvisor.hosting.deploys import StateMisfitError
from agentvisor.langgraph.deploys.fit import JOIN, TRIGGER, Graph, arrivals, is_state, subgraph_path
from agentvisor.langgraph.saver.address import Address
from agentvisor.model.errors import ConfigError
from agentvisor.project.config import Project
from agentvisor.project.importing import load_object
from agentvisor.project.migrations import Changes

_APPLIED = "agentvisor_migrations"
"""In a checkpoint: the functions that its state has no need of."""


class Migrations:
    """Those of one agent, for its saver to call. Making it adds the old names to the graph."""

    def __init__(self, project: Project, graph: Graph, changes: Changes) -> None:
        self._by_path: dict[str, _Migration] = {}
        self._migrated: set[Address] = set()
        self._add(partial(load_object, project), graph, changes, "")

    def name_today(self, namespace: str, node: str) -> str:
        migration = self._by_path.get(subgraph_path(namespace))
        return migration.name_today(node) if migration else node

    def on_load(self, saved: CheckpointTuple) -> CheckpointTuple:
        at = Address.of(saved.config)
        if (migration := self._by_path.get(subgraph_path(at.namespace))) is None:
            return saved
        saved = migration.renamed(saved)
        if migration.upgrade(saved.checkpoint):
            self._migrated.add(at)
        return saved

    def on_save(
        self, parent: Address, checkpoint: Checkpoint, new_versions: ChannelVersions
    ) -> tuple[Checkpoint, ChannelVersions]:
        migration = self._by_path.get(subgraph_path(parent.namespace))
        if migration is None or not migration.functions:
            return checkpoint, new_versions
        if parent in self._migrated:  # or a key that no node wrote would keep its stored bytes
            new_versions = checkpoint["channel_versions"]
        return cast(Checkpoint, {**checkpoint, _APPLIED: list(migration.functions)}), new_versions

    def _add(self, load: Callable[[str], Any], graph: Graph, changes: Changes, path: str) -> None:
        self._by_path[path] = _Migration(graph, changes, {f: load(f) for f in changes.state})
        for name, inner in graph.get_subgraphs():
            today = changes.nodes.get(name, name)
            if isinstance(inner, Pregel):
                below = changes.subgraphs.get(today, Changes())
                self._add(load, inner, below, f"{path}|{name}".removeprefix("|"))
        if unknown := changes.subgraphs.keys() - dict(graph.get_subgraphs()).keys():
            raise _wrong(f"the graph has no subgraph {min(unknown)!r}")


class _Migration:
    """Of one graph or subgraph."""

    def __init__(
        self, graph: Graph, changes: Changes, functions: Mapping[str, Callable[..., Any]]
    ) -> None:
        self.functions = functions
        self._nodes = changes.nodes
        self._keys = changes.keys
        for old, new in self._keys.items():
            _check_key(graph, old, new)
        for old, new in self._nodes.items():
            _keep_old_name(graph, old, new)

    def name_today(self, node: str) -> str:
        return self._nodes.get(node, node)

    def renamed(self, saved: CheckpointTuple) -> CheckpointTuple:
        checkpoint = saved.checkpoint
        values, versions = checkpoint["channel_values"], checkpoint["channel_versions"]
        for old in list(versions):
            new = self._name_of(old, values.get(old))
            if new == old:
                continue
            for table in (values, versions, *checkpoint["versions_seen"].values()):
                _move(table, old, new)
            updated = checkpoint.get("updated_channels") or []
            updated[:] = [new or name if name == old else name for name in updated]
        values |= {name: self._value_of(name, value) for name, value in values.items()}
        writes = [
            (task, name, self._value_of(name, value))
            for task, old, value in saved.pending_writes or ()
            if (name := self._name_of(old, None))
        ]
        return saved._replace(pending_writes=writes)

    def upgrade(self, checkpoint: Checkpoint) -> bool:
        """Apply, in place, each function that is newer than the checkpoint. False if none is."""
        applied = cast(dict[str, Any], checkpoint).pop(_APPLIED, ())
        due = {name: function for name, function in self.functions.items() if name not in applied}
        values, versions = checkpoint["channel_values"], checkpoint["channel_versions"]
        for name, function in due.items():
            old = {key: value for key, value in values.items() if is_state(key)}
            if not old:  # a first checkpoint, which holds only its input
                continue
            new = _call(name, function, old)
            for key in old.keys() - new.keys():
                del values[key], versions[key]
            values |= new
            versions |= dict.fromkeys(
                new.keys() - versions.keys(), min(versions.values(), default=1)
            )
        return bool(due)

    def _name_of(self, channel: str, value: Any) -> str | None:
        if not channel.startswith(JOIN):
            return self._keys.get(channel, channel)
        joined, _, target = channel.removeprefix(JOIN).partition(":")
        sources = joined.split("+")
        if not arrivals(value) >= set(sources):  # or else its node is due, under the old name
            target = self._nodes.get(target, target)
        return f"{JOIN}{'+'.join(self._nodes.get(name, name) for name in sources)}:{target}"

    def _value_of(self, channel: str, value: Any) -> Any:
        """A node's name is in a join's value, and keys are in an input and in what is sent."""
        is_join = channel.startswith(JOIN)
        match value:
            case str() if is_join:
                return self._nodes.get(value, value)
            case set() | list() | tuple() if is_join or channel == TASKS:
                return type(value)(self._value_of(channel, each) for each in value)
            case Send() if channel == TASKS:
                value.arg = self._value_of(START, value.arg)
            case dict() if channel == START:
                for old, new in self._keys.items():
                    _move(value, old, new)
        return value


def _keep_old_name(graph: Graph, old: str, new: str) -> None:
    if TRIGGER + new not in graph.channels:
        raise _wrong(f"the graph has no node {new!r}")
    node = graph.nodes[new]
    if old in graph.nodes:
        if graph.nodes[old].bound is node.bound:  # this graph has been here before
            return
        raise _wrong(f"the graph still has a node {old!r}")
    triggers = {name.removesuffix(new) + old: name for name in node.triggers}
    graph.nodes[old] = node.copy({"triggers": list(triggers)})
    graph.channels |= {name: graph.channels[like] for name, like in triggers.items()}
    graph.trigger_to_nodes = {**graph.trigger_to_nodes, **{name: [old] for name in triggers}}
    for stops in ("interrupt_before_nodes", "interrupt_after_nodes"):
        if (names := getattr(graph, stops)) != "*" and new in names:
            setattr(graph, stops, [*names, old])


def _check_key(graph: Graph, old: str, new: str | None) -> None:
    if old in graph.channels:
        raise _wrong(f"the state still has a key {old!r}")
    if new is not None and new not in graph.channels:
        raise _wrong(f"the state has no key {new!r}")
    if new is not None and isinstance(graph.channels[new], DeltaChannel):
        raise _wrong(f"{new!r} is a DeltaChannel, which is rebuilt from writes to its old name")


def _call(name: str, function: Callable[..., Any], old: dict[str, Any]) -> dict[str, Any]:
    try:
        new = function(dict(old))
    except Exception as error:
        raise StateMisfitError([f"{name} raised {type(error).__name__}: {error}"]) from error
    if not isinstance(new, Mapping):
        raise StateMisfitError([f"{name} returned a {type(new).__name__}, not the new state"])
    return dict(new)


def _move(table: dict[str, Any], old: str, new: str | None) -> None:
    """What the new name already holds is the later value."""
    if old in table:
        value = table.pop(old)
        if new is not None:
            table.setdefault(new, value)


def _wrong(problem: str) -> ConfigError:
    return ConfigError(f'langgraph.json: "migrations" does not fit the code: {problem}')
