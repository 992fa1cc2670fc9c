"""Letting an answer reach only the question that was shown.

LangGraph hands a task its answers by position, whatever it asks. So each pause records what the
task has asked, and under another version each `interrupt()` is compared with that as it is reached.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.serde.types import INTERRUPT
from langgraph.errors import GraphInterrupt, ParentCommand
from langgraph.types import Interrupt, PregelExecutableTask
from pydantic import Field, TypeAdapter

from agentvisor.hosting.deploys import AnswerNotUsedError, StateMisfitError, question_digest
from agentvisor.hosting.host import Host
from agentvisor.hosting.terms import fix_terms, question_rules
from agentvisor.langgraph.deploys import fit
from agentvisor.langgraph.private_api import AskingTask, interrupt_id
from agentvisor.langgraph.saver.checkpointer import AgentVisorCheckpointer
from agentvisor.langgraph.saver.codec import OWN_CHANNEL, Codec
from agentvisor.model.approvals.terms import Rules, Terms, is_ours
from agentvisor.model.base import Frozen
from agentvisor.model.errors import InvalidError
from agentvisor.project import version
from agentvisor.storage import documents
from agentvisor.storage.format.records import Blob, Write
from agentvisor.storage.log.view import View

_EDITED = "edited"
_PAUSE = "pause:"
"""With a task's id, names the write that holds its `Pause`."""


class Pause(Frozen):
    """Committed together with the task's interrupt."""

    version: str | None
    node: str
    digests: tuple[str, ...]
    """Of each question that the task has asked. The last is the open one."""
    slot: str
    """LangGraph's id for the open question, which names only a task and a position."""
    revision: int = 0
    """How often the task's questions have changed. An id is never shown for two of them."""
    kept_ids: dict[str, str] = Field(default_factory=dict)
    """The id under which a question was shown before a state edit gave it another."""
    terms: Terms | None = None
    """Those of the open question."""

    @property
    def shown_id(self) -> str:
        own = interrupt_id(f"{self.slot}@{self.revision}", 0) if self.revision else self.slot
        return self.kept_ids.get(own, own)

    def after_edit(self, slot: str) -> "Pause":
        """An edit may change what the node asks, so it counts as another version."""
        return self.evolve(version=_EDITED, slot=slot, revision=0, kept_ids={slot: self.shown_id})

    def asks_otherwise(self, place: int, digest: str, rules: Rules) -> bool:
        """Under one version a question may vary, but never turn into a wait or out of one."""
        if place >= len(self.digests) or self.digests[place] == digest:
            return False
        was = self.terms if place == len(self.digests) - 1 else None
        return self.version != version.running() or bool(was and was.marker != rules.marker)

    def as_write(self, task_id: str) -> Write[Blob]:
        note = Blob("json", documents.to_json(self.model_dump(exclude_defaults=True)))
        return Write(_PAUSE + task_id, -1, OWN_CHANNEL, "", note)


class Guard:
    """Watches one attempt's graph, through `patches.observed_by`."""

    def __init__(self, saver: AgentVisorCheckpointer, host: Host) -> None:
        self._saver = saver
        self._host = host
        self._session = session = host.session
        self._lock = threading.RLock()
        self._pauses = session.log.read(pauses_in)
        self._reached: dict[object, list[str]] = defaultdict(list)
        """The digests of the questions that each execution of a task has reached."""
        self._unused: dict[str, str] = {}
        """The shown id of each answer that no `interrupt()` has returned, by its slot."""
        self._held: dict[str, list[Interrupt[Any]]] = {}
        self._refusal: InvalidError | None = None
        saver.backend.notes_on_pause = self._notes

    def expect(self, answers: Mapping[str, Any]) -> dict[str, Any]:
        """The answers that are about to be sent, under the ids that LangGraph knows."""
        slots = {pause.shown_id: pause.slot for pause in self._pauses.values()}
        self._unused = {slots.get(shown, shown): shown for shown in answers}
        if answers:
            self._held = self._session.log.read(self._held_questions)
        return {slot: answers[shown] for slot, shown in self._unused.items()}

    def verdict(self, unused: Collection[str]) -> InvalidError | None:
        """Why the run has failed, though the graph has returned. `unused` spans its attempts."""
        if unused and not self._refusal:
            return AnswerNotUsedError.asks_otherwise("the graph")
        return self._refusal

    def ask(
        self,
        task: AskingTask,
        value: Any,
        schema: Any,
        rules: Rules | None,
        interrupt: Callable[..., Any],
    ) -> Any:
        rules = rules or question_rules(self._host, {})
        shown = schema if isinstance(schema, dict | None) else TypeAdapter(schema).json_schema()
        digest = question_digest(value, shown, rules.signature)
        with self._lock:  # a task's tools may ask from several threads
            reached = self._reached[task.execution]
            place = len(reached)
            reached.append(digest)
            self._void_if_changed(task, place, digest, rules)
            is_checked = place >= len(task.answers) or not is_ours(task.answers[place])
            try:
                answer = interrupt(value, response_schema=schema if is_checked else None)
            except GraphInterrupt as paused:
                self._record(task, paused.args[0][0], reached, rules)
                raise
            self._unused.pop(interrupt_id(task.namespace, place), None)
            return rules.result_of(answer)

    @contextmanager
    def running(self, task: PregelExecutableTask) -> Iterator[None]:
        try:
            yield
        except ParentCommand:
            self._refuse_if_unasked(task)
            raise
        self._refuse_if_unasked(task)

    def resuming(
        self, nodes: Container[str], channels: Container[str], saved: CheckpointTuple
    ) -> None:
        """Only now is it known which graph a node or a tool calls."""
        if lost := fit.losses(nodes, channels, self._saver, saved):
            self._refusal = StateMisfitError(lost)
            asked = (v for _, channel, v in saved.pending_writes or () if channel == INTERRUPT)
            raise GraphInterrupt([each for write in asked for each in fit.interrupts_in(write)])

    def _void_if_changed(self, task: AskingTask, place: int, digest: str, rules: Rules) -> None:
        pause = self._pauses.get(task.id)
        if pause is None or not pause.asks_otherwise(place, digest, rules):
            return
        pause = pause.evolve(revision=pause.revision + 1, digests=pause.digests[:place], terms=None)
        if place < len(task.answers):
            task.keep_answers(place)
            self._refusal = AnswerNotUsedError.asks_otherwise(f"node {task.node!r}")
        self._pauses[task.id] = pause

    def _record(
        self, task: AskingTask, question: Interrupt[Any], reached: list[str], rules: Rules
    ) -> None:
        # Of calls that ask at once, all pause and the first takes the next answer.
        digests, earlier = tuple(reached[: len(task.answers) + 1]), self._pauses.get(task.id)
        terms = earlier.terms if earlier and len(earlier.digests) == len(digests) else None
        now = {
            "version": version.running(),
            "node": task.node,
            "digests": digests,
            "slot": question.id,
            "terms": terms
            or fix_terms(self._host, rules, question.value, question.response_schema),
        }
        pause = self._pauses[task.id] = earlier.evolve(**now) if earlier else Pause(**now)
        question.id = pause.shown_id

    def _refuse_if_unasked(self, task: PregelExecutableTask) -> None:
        """Pausing again saves nothing of the task, and lets its siblings finish."""
        held = self._held.get(task.id, [])
        with self._lock:
            if any(question.id in self._unused.values() for question in held):
                self._refusal = self._refusal or AnswerNotUsedError.does_not_ask(
                    f"node {task.name!r}"
                )
                task.writes.clear()
                raise GraphInterrupt([self._reissue(task, question) for question in held])

    def _reissue(self, task: PregelExecutableTask, question: Interrupt[Any]) -> Interrupt[Any]:
        """Under a new id, so that a run which carries on does not send the answer again."""
        asker = self._pauses.get(task.id)
        if asker is None or asker.shown_id != question.id:  # it was relayed, or never recorded
            return replace(question, id=interrupt_id(f"{question.id}@", 0))
        pause = self._pauses[task.id] = asker.evolve(revision=asker.revision + 1)
        return replace(question, id=pause.shown_id)

    def _notes(self, task_id: str) -> list[Write[Blob]]:
        return [pause.as_write(task_id)] if (pause := self._pauses.get(task_id)) else []

    def _held_questions(self, view: View) -> dict[str, list[Interrupt[Any]]]:
        heads, load = view.snapshot.heads.values(), Codec(self._saver.serde).load
        writes = [write for head in heads for write in head.writes if write.channel == INTERRUPT]
        blobs = view.read([write.value for write in writes])
        return {w.task: fit.interrupts_in(load(b)) for w, b in zip(writes, blobs, strict=True)}


def pauses_in(view: View) -> dict[str, Pause]:
    heads = view.snapshot.heads.values()
    notes = [write for head in heads for write in head.writes if write.task.startswith(_PAUSE)]
    return {
        note.task.removeprefix(_PAUSE): documents.parse(bytes(blob.data), Pause)
        for note, blob in zip(notes, view.read([note.value for note in notes]), strict=True)
    }
