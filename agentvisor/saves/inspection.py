"""A thread's saves in the wire protocol's shapes, as if its agent were a graph of one node."""

import json
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any

from agentvisor.hosting.host import Host
from agentvisor.hosting.marks import check_head
from agentvisor.model.errors import InvalidError, NotFoundError
from agentvisor.model.guest_calls import matches, selected
from agentvisor.model.runs import Question, StatusView
from agentvisor.saves.entries import Saved, check_name, created_at, encode
from agentvisor.saves.turn import Record
from agentvisor.storage.format.records import ROOT, Entry
from agentvisor.storage.log.changes import SaveCheckpoint
from agentvisor.storage.log.view import View

RESULT = "__result__"
"""If a turn saves this, it stands for the agent's values in the run's result."""

_END = "__end__"


class Queries:
    def __init__(self, host: Host, agent: str, show: Callable[[Saved], dict[str, Any]]) -> None:
        self._host = host
        self._log = host.session.log
        self._agent = agent
        self._show = show

    def status_view(self) -> StatusView:
        def read(view: View) -> StatusView:
            saved = Saved.at(view)
            if saved.id is None:
                return StatusView()
            record = Record.of(saved)
            # A save that no run made is a later edit, which the result knows nothing of.
            has_result = RESULT in saved.held and saved.entry and saved.entry.checkpoint.run
            return StatusView(
                checkpoint_id=saved.id,
                values=saved.get(RESULT) if has_result else self._show(saved),
                next=[self._agent] if record else [],
                questions=list(record.questions.values()) if record else [],
            )

        return self._log.read(read)

    def state(
        self,
        namespace: str = "",
        checkpoint_id: str | None = None,
        subgraphs: bool = False,
        select: Sequence[str] = (),
    ) -> dict[str, Any]:
        self._check_root(namespace)
        state = self._log.read(lambda view: self._state(Saved.at(view, ROOT, checkpoint_id)))
        return selected(state, select)

    def history(
        self,
        limit: int,
        namespace: str = "",
        before: str | None = None,
        metadata: dict[str, Any] | None = None,
        checkpoint_id: str | None = None,
        select: Sequence[str] = (),
    ) -> list[dict[str, Any]]:
        self._check_root(namespace)
        bound = self._log.read(lambda view: view.stored((ROOT, before))) if before else None
        if before and bound is None:
            raise NotFoundError(f"checkpoint {before!r} was not found")

        def read(view: View, entry: Entry) -> dict[str, Any] | None:
            header = entry.checkpoint
            if checkpoint_id not in (None, header.id) or not matches(header.metadata, metadata):
                return None
            return selected(self._state(Saved.at(view, ROOT, header.id)), select)

        found = self._log.scan(ROOT, read, bound.order if bound else None)
        return list(islice((state for state in found if state is not None), limit))

    def edit(
        self,
        supersteps: list[list[dict[str, Any]]],
        namespace: str = "",
        checkpoint_id: str | None = None,
        expected_head: str | None = None,
        is_preview: bool = False,
        *,
        takes_values: bool,
    ) -> dict[str, Any] | None:
        """Each key of an update is saved. With `as_node="__end__"` the turn is abandoned."""
        self._check_root(namespace)
        check_head(self._log, expected_head)
        updates = [update for step in supersteps for update in step]
        if any(update.get("goto") for update in updates):
            raise InvalidError(f"goto is for graphs, and agent {self._agent!r} is not one")
        parts = (update.get(name) for update in updates for name in ("values", "replace"))
        given = [part for part in parts if part is not None]
        if given and not takes_values:
            raise InvalidError(f"the state of agent {self._agent!r} is its framework's to change")
        if not all(isinstance(values, dict) for values in given):
            raise InvalidError("values must be an object, whose keys are those of the saves")
        nodes = {update["as_node"] for update in updates}
        if unknown := nodes - {None, self._agent, _END}:
            raise InvalidError(f"agent {self._agent!r} has no node {min(unknown)!r}")
        edits = {check_name(k): encode(k, v) for values in given for k, v in values.items()}

        def draft(view: View) -> SaveCheckpoint:
            return Saved.at(view, ROOT, checkpoint_id).next(
                edits,
                self._host.session.settings.storage.max_state_bytes,
                unfinished=False if _END in nodes else None,
                latest_key=next(reversed(edits), ""),
            )

        save = self._log.read(draft)
        if is_preview:
            with self._host.session.drafting():
                self._host.commit(save)
            return self.state()
        self._host.commit(save)
        self._host.close()
        return self._place(save.checkpoint.id)

    def _state(self, saved: Saved) -> dict[str, Any]:
        header, record = saved.entry and saved.entry.checkpoint, Record.of(saved)
        parent = header.parent if header else None
        return {
            "values": self._show(saved) if header else {},
            "next": [self._agent] if record else [],
            "tasks": [self._task(record)] if record else [],
            "interrupts": interrupts(record.questions.values()) if record else [],
            "metadata": json.loads(header.metadata) if header else None,
            "created_at": created_at(header.id).isoformat() if header else None,
            "checkpoint": self._place(saved.id),
            "parent_checkpoint": self._place(parent) if parent else None,
            "checkpoint_id": saved.id,
            "parent_checkpoint_id": parent,
        }

    def _task(self, record: Record) -> dict[str, Any]:
        return {
            "id": record.id,
            "name": self._agent,
            "path": [self._agent],
            "interrupts": interrupts(record.questions.values()),
            **dict.fromkeys(("error", "checkpoint", "state", "result")),
        }

    def _place(self, checkpoint_id: str | None) -> dict[str, Any]:
        thread_id = self._host.session.thread_id
        return {"thread_id": thread_id, "checkpoint_ns": ROOT, "checkpoint_id": checkpoint_id}

    def _check_root(self, namespace: str) -> None:
        if namespace != ROOT:
            raise InvalidError(f"agent {self._agent!r} has no subgraph {namespace!r}")


def interrupts(questions: Iterable[Question]) -> list[dict[str, Any]]:
    return [{"id": question.id, "value": question.value} for question in questions]
