"""Keeping a question open across a state edit.

An edit is a new checkpoint, whose tasks have new ids and have asked nothing. So the question, and
the answers that its node has had, are handed to the task that takes the node's place.
"""

from collections.abc import AsyncIterator, Container
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from langgraph.checkpoint.serde.types import INTERRUPT, RESUME
from langgraph.types import Interrupt

from agentvisor.hosting.deploys import question_digest
from agentvisor.hosting.host import Host
from agentvisor.langgraph.deploys.asking import Pause, pauses_in
from agentvisor.langgraph.deploys.fit import interrupts_in
from agentvisor.langgraph.hosted.pauses.questions import Questions
from agentvisor.langgraph.hosted.source import Graph
from agentvisor.langgraph.private_api import PULLED, interrupt_id
from agentvisor.langgraph.saver.address import Address
from agentvisor.langgraph.saver.checkpointer import AgentVisorCheckpointer
from agentvisor.langgraph.saver.codec import Codec
from agentvisor.storage.format.records import ROOT
from agentvisor.storage.log.changes import Change, SaveWrites
from agentvisor.storage.log.view import View


class _Asked(NamedTuple):
    question: Interrupt[Any]
    earlier_answers: list[Any]
    pause: Pause


@asynccontextmanager
async def questions_over(
    graph: Graph, host: Host, at: Address, skipped: Container[str | None]
) -> AsyncIterator[None]:
    """Around an edit of the checkpoint `at`. `skipped` are the nodes that it stands in for."""
    assert isinstance(graph.checkpointer, AgentVisorCheckpointer)
    log, codec = host.session.log, Codec(graph.checkpointer.serde)
    migrations = graph.checkpointer.backend.migrations

    def today(node: str) -> str:
        return migrations.name_today(at.namespace, node) if migrations else node

    found = log.read(lambda view: _asked_at(view, codec, at))
    by_node = {today(node): asked for node, asked in found.items()}
    if at.namespace != ROOT:
        # Parents keep their copies of a subgraph's questions. The note tells that those are stale.
        _note(host, codec, None)
    yield
    state = await graph.aget_state(at._replace(checkpoint_id=None).config())
    key = at.namespace, Address.of(state.config).checkpoint_id or ""
    carried = []
    for task in state.tasks:
        is_pulled, node = task.path[1:] == (task.name,), today(task.name)
        if not is_pulled or node in skipped or not (asked := by_node.get(node)):
            continue
        namespace = f"{at.namespace}|{task.name}:{task.id}".removeprefix("|")
        slot = interrupt_id(namespace, len(asked.earlier_answers))
        given: list[tuple[str, Any]] = [(INTERRUPT, [asked.question])]
        given += [(RESUME, asked.earlier_answers)] if asked.earlier_answers else []
        writes = codec.encode_writes(given, task.id, PULLED + task.name)
        note = asked.pause.after_edit(slot).as_write(task.id)
        host.commit(SaveWrites(key, [*writes, note]))
        carried.append(asked.question.id)
    if carried and at.namespace != ROOT:
        _note(host, codec, carried)


def _note(host: Host, codec: Codec, interrupt_ids: list[str] | None) -> None:
    def draft(view: View) -> list[Change]:
        questions = Questions(view, codec)
        names = interrupt_ids or questions.open()
        return [questions.note(names)] if names else []

    host.commit(*host.session.log.read(draft))


def _asked_at(view: View, codec: Codec, at: Address) -> dict[str, _Asked]:
    """The open questions that nodes of this step ask by themselves. An old step has none."""
    head = view.snapshot.heads.get(at.namespace)
    if head is None or at.checkpoint_id not in (None, head.checkpoint.id):
        return {}
    questions, pauses = Questions(view, codec), pauses_in(view)
    writes = {(write.task, write.channel): write for write in head.writes}

    def load(task: str, channel: str) -> Any:
        write = writes.get((task, channel))
        return codec.load(view.read([write.value])[0]) if write else []

    found = {}
    for (task, channel), write in writes.items():
        if channel != INTERRUPT or not write.path.startswith(PULLED):
            continue
        node, question = write.path.removeprefix(PULLED), interrupts_in(load(task, channel))[0]
        namespace = f"{at.namespace}|{node}:{task}".removeprefix("|")
        # Format version 1 recorded no pause, and only a node's first question can do without.
        pause = pauses.get(task) or Pause(
            version=None,
            node=node,
            digests=(question_digest(question.value, question.response_schema),),
            slot=interrupt_id(namespace, 0),
        )
        if pause.shown_id == question.id and questions.is_open(question.id):
            found[node] = _Asked(question, load(task, RESUME), pause)
    return found
