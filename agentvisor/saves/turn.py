"""A turn: all that follows from one input, over any number of attempts, pauses and answers.

Its record is saved in the thread's checkpoints, beside the agent's values. So a branch, a copy or
a rollback takes the input, the open questions and the answers along with the state.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from copy import deepcopy
from typing import Any, NamedTuple, TypeVar

from pydantic import Field

from agentvisor import tracing
from agentvisor.hosting.deploys import AnswerNotUsedError, question_digest
from agentvisor.hosting.host import Attempt, Host
from agentvisor.hosting.terms import fix_terms, question_rules
from agentvisor.model.approvals.terms import Rules
from agentvisor.model.base import Frozen
from agentvisor.model.display.jsonable import jsonable
from agentvisor.model.errors import ConflictError
from agentvisor.model.runs import Question
from agentvisor.project import version
from agentvisor.saves.entries import THREAD_STATE, Edits, Saved, encode, encode_all, is_hosts
from agentvisor.saves.inheritance import inherited
from agentvisor.saves.ledger import writing
from agentvisor.saves.running import Running
from agentvisor.storage.format.records import ROOT, Blob, Value
from agentvisor.storage.log.changes import SaveCheckpoint
from agentvisor.storage.log.view import View

T = TypeVar("T")

RECORD = "__turn__"
INPUT = "__input__"
STEPS = "__steps__"

step = inherited("agentvisor_step", "")
"""The name of the running step, which is the same when the step is repeated."""

before_save: list[Callable[[str, str], None]] = []
"""Told of each finished step: its name, and an id that is the same only when it is repeated."""


class Record(Frozen):
    id: str
    """The run that began the turn, or that last branched it."""
    questions: dict[str, Question] = Field(default_factory=dict)
    answers: dict[str, Any] = Field(default_factory=dict)
    """Like `questions`, by the name that the adapter knows a question by."""
    has_news: bool = False
    """An answer has come since the agent last stopped."""
    version: str | None = None
    """Of the code that last paused."""
    schemas: dict[str, str] = Field(default_factory=dict)
    """A digest for each question that `ask` has put. Its name stands for the rest of it."""

    @classmethod
    def of(cls, saved: Saved) -> "Record | None":
        """The record of the turn that is under way at this checkpoint, if one is."""
        is_under_way = saved.entry and saved.entry.checkpoint.unfinished
        return cls.model_validate(saved.get(RECORD)) if is_under_way else None


class Packing(NamedTuple):
    """How a step's result becomes JSON and comes back, and what else is saved with it."""

    pack: Callable[[Any], Any] = lambda result: result
    unpack: Callable[[Any], Any] = lambda packed: packed
    beside: Callable[[], Mapping[str, Any]] = dict


class Turn:
    """`shared` is a prefix: values with such names are kept in the Thread State as well."""

    def __init__(
        self, host: Host, attempt: Attempt, on_save: Callable[[], None], shared: str | None = None
    ) -> None:
        self.attempt = attempt
        self.thread_id = host.session.thread_id
        self.input = deepcopy(attempt.spec.input)  # the agent may change it before it is saved
        self.record = Record(id=attempt.run_id)
        self.is_new = True
        """Nothing of this turn has been saved."""
        self.is_over = False
        self.asked: dict[str, Question] = {}
        self.offered: dict[str, Any] = {}
        """The run's answers that the agent has yet to take, by their questions' names."""
        self.refusal: AnswerNotUsedError | None = None
        self.is_handed_off = False
        self.stops_at_saves = self.stops_after_steps = False
        """Where a hand-off may happen. The adapter sets these: it knows what it can resume from."""
        self.running = Running()
        self.host = host
        self._on_save = on_save
        self._shared = shared
        self._branch_from = None if attempt.applied else attempt.spec.checkpoint_id
        self._steps: dict[str, Any] = {}
        self._names: Counter[str] = Counter()
        self._has_worked = False
        self._answered: Record | None = None
        """The record with this run's answers in it, until the agent's next save commits it."""
        self._taken: dict[str, str] = {}

    @property
    def head_id(self) -> str | None:
        return self.host.session.log.snapshot.head_id

    def take_up(self) -> None:
        """Find where the turn stands, and take what this run brings to one that is under way."""
        spec, applied = self.attempt.spec, self.attempt.applied
        if spec.input is not None and not (applied or spec.answers):
            return
        record, saved_id, kept = self.read(
            lambda saved: (Record.of(saved), saved.id, saved.read([INPUT, STEPS]))
        )
        if record is None and not (saved_id and (applied or spec.carries_on or self._branch_from)):
            return
        self.is_new, self.is_over, self.record = False, record is None, record or self.record
        self.input, self._steps = kept.get(INPUT), kept.get(STEPS, {})
        if self._branch_from:  # what is done again on a branch is not a repeat, and gets new keys
            self.record = self.record.evolve(id=self.attempt.run_id)
            self._commit({}, "fork")
        elif unused := self.host.unused_answers():
            asked = self.record.questions.items()
            self.offered = {name: spec.answers[q.id] for name, q in asked if q.id in unused}
            if len(self.offered) < len(unused) and not applied:
                raise ConflictError("a question that this run answers is no longer open")
            # An attempt of release 0.1.0, which recorded no version, marked no answer as used.
            if len(self.offered) < len(unused) and self.record.version:
                self.refusal = AnswerNotUsedError.asks_otherwise(self._agent)  # as the last found

    def begin(self) -> None:
        """Save a new turn's input now, and not with its first save."""
        if self.is_new:
            self._commit({}, "input")

    def read(self, reader: Callable[[Saved], T]) -> T:
        return self.host.session.log.read(lambda view: reader(self._base(view)))

    def get(self, name: str) -> Any:
        is_last_turns = self.is_new and is_hosts(name)
        return None if is_last_turns else self.read(lambda saved: saved.get(name))

    def save(self, values: Mapping[str, Any], *, latest_key: str = "") -> str:
        for listener in before_save:
            listener(latest_key or step.get() or "save", str(current_step()))
        with writing:
            checkpoint_id = self._commit(encode_all(values), "loop", latest_key=latest_key)
            self._has_worked = True
        self.attempt.pace.work_saved()
        return checkpoint_id

    def boundary(self) -> None:
        """Hand off here if time is short. The agent must be able to resume from this point."""
        # If other steps are running, leave the hand-off to one that can wait for the rest.
        if not (self.running.is_beside_async_steps or self.running.would_cut_others_short):
            self._hand_off_if_late()

    def once(self, label: str, work: Callable[[], Any], packing: Packing) -> Any:
        """What `work` returns, or returned when an earlier attempt of this turn got here."""
        name = self._name(label)
        if name in self._steps:
            return packing.unpack(deepcopy(self._steps[name]))
        with _named(name), self.running.step(is_async=False):
            with tracing.step(name):
                result = work()
            self._keep(name, result, packing)
        if self.stops_after_steps:
            self.boundary()
        return result

    def once_async(
        self, label: str, work: Callable[[], Awaitable[Any]], packing: Packing
    ) -> Awaitable[Any]:
        """The step is numbered now, since steps may be awaited in any order."""
        name = self._name(label)

        async def work_and_keep() -> Any:
            with tracing.step(name):
                result = await work()
            return self._keep(name, result, packing)

        async def take() -> Any:
            with _named(name), self.running.step(is_async=True):
                result = await self.running.shelter(work_and_keep())
            if self.stops_after_steps:
                self._hand_off_if_late()
            return result

        async def take_or_replay() -> Any:
            if name in self._steps:
                return packing.unpack(deepcopy(self._steps[name]))
            return await self.running.see_out(take())

        return take_or_replay()

    def ask(
        self,
        label: str,
        value: Any,
        schema: dict[str, Any] | None = None,
        rules: Rules | None = None,
    ) -> Any:
        """The answer to this very question. If there is none yet, the agent stops here."""
        name = self._name(question_name(label, value))
        rules = rules or question_rules(self.host, {})
        with writing:
            self._check_schema(name, question_digest(None, schema, rules.signature))
            if name in self.offered:
                self.take_answers([name])
        if name in self.record.answers:
            return rules.result_of(deepcopy(self.record.answers[name]))
        self.note_question(name, value, schema, rules)
        return self.running.stop()

    def has_asked(self, label: str, value: Any) -> bool:
        """Whether an earlier attempt put the question that `ask` would put now."""
        name = self._next_name(question_name(label, value))
        return name in self.record.questions or name in self.record.answers

    def has_saved(self, label: str) -> bool:
        """Whether `once` would now replay this step."""
        return self._next_name(label) in self._steps

    def note_question(
        self,
        name: str,
        value: Any,
        schema: dict[str, Any] | None = None,
        rules: Rules | None = None,
    ) -> None:
        """For a framework that has paused by itself. A question that is still open keeps its id."""
        self.asked[name] = self.record.questions.get(name) or Question(
            id=digest(self.attempt.run_id, name),
            value=jsonable(value),
            response_schema=schema,
            task_id=self.record.id,
            terms=fix_terms(self.host, rules or question_rules(self.host, {}), value, schema),
        )

    def end(self, values: Mapping[str, Any]) -> None:
        """Save the turn as paused, if it has asked anything, and otherwise as finished."""
        with writing:
            if self.offered and self._refuse_answers():
                values = {}
            record = self.record
            self.record = Record(
                id=record.id,
                questions=dict(self.asked),
                answers={n: a for n, a in record.answers.items() if n not in self.asked},
                # Questions that the agent no longer asks must not hold back a run that resumes.
                has_news=self.refusal is not None,
                version=version.running() if self.asked else None,
                schemas=record.schemas,
            )
            self.is_over = not self.asked
            self._commit(encode_all(values), "loop")

    def take_answers(self, names: Collection[str]) -> None:
        """Of those that are offered. They count as used once the agent's next save is committed."""
        if not names:
            return
        questions = self.record.questions
        self._taken |= {name: questions[name].id for name in names}
        self.record = self._answered = self.record.evolve(
            questions={name: q for name, q in questions.items() if name not in names},
            answers=self.record.answers | {name: self.offered.pop(name) for name in names},
            has_news=True,
        )

    def void(self, name: str) -> None:
        """The agent now asks something else under this name, so what was shown no longer counts."""
        if name in self.record.answers or name in self.offered:
            self.refusal = AnswerNotUsedError.asks_otherwise(self._agent)
        self.offered.pop(name, None)
        self._taken.pop(name, None)
        self.record = self.record.evolve(
            questions={n: q for n, q in self.record.questions.items() if n != name},
            answers={n: a for n, a in self.record.answers.items() if n != name},
        )
        self._answered = self._answered and self.record

    @property
    def has_new_code(self) -> bool:
        """The turn was last paused by another version, and not merely by an unknown one."""
        return self.record.version is not None and self.record.version != version.running()

    @property
    def _agent(self) -> str:
        return f"agent {self.attempt.spec.agent!r}"

    def _check_schema(self, name: str, schema: str) -> None:
        if self.record.schemas.get(name, schema) != schema and self.has_new_code:
            self.void(name)
        self.record = self.record.evolve(schemas=self.record.schemas | {name: schema})

    def _refuse_answers(self) -> bool:
        """Settle the answers whose questions the agent has not reached. True if it had finished."""
        agent, questions = self._agent, self.record.questions
        if not self.asked:
            self.refusal = AnswerNotUsedError.does_not_ask(agent)
            # Under new ids, so that a run which carries on does not send the answers again.
            self.asked = {n: questions[n].evolve(id=digest(questions[n].id)) for n in self.offered}
            return True
        asks_anew = bool(self.asked.keys() - questions.keys())
        if asks_anew and (self.has_new_code or not self._taken):
            self.refusal = AnswerNotUsedError.asks_otherwise(agent)
        else:  # a task beside theirs has paused first, so they are kept until they are reached
            self.take_answers(list(self.offered))
        return False

    def _hand_off_if_late(self) -> None:
        has_worked, self._has_worked = self._has_worked, False
        if self.is_handed_off or (has_worked and self.attempt.pace.boundary()):
            self.is_handed_off = self.running.is_closed = True
            self.running.stop()

    def _keep(self, name: str, result: T, packing: Packing) -> T:
        self.running.stop_if_swallowed()
        # Copy the result through JSON now, so that a later mutation does not reach the save.
        packed = json.loads(encode(name, packing.pack(result)).data)
        with writing:
            steps = self._steps | {name: packed}
            self.save({STEPS: steps, **packing.beside()})
            self._steps = steps
        return result

    def _name(self, label: str) -> str:
        """The label, under the running step, and numbered from its second use."""
        with writing:
            name = self._next_name(label)
            self._names[_under_the_step(label)] += 1
            return name

    def _next_name(self, label: str) -> str:
        name = _under_the_step(label)
        return f"{name}#{uses + 1}" if (uses := self._names[name]) else name

    def _base(self, view: View) -> Saved:
        return Saved.at(view, ROOT, self._branch_from)

    def _commit(self, edits: Edits, source: str, *, latest_key: str = "") -> str:
        session = self.host.session
        with writing:
            if answered := self._answered:
                saves = self.read(lambda base: self._draft(base, answered, {}, "answer", ""))
                self.host.commit(*saves, self.attempt.having_used(self._taken.values()))
                self._answered = None
            saves = self.read(
                lambda base: self._draft(base, self.record, edits, source, latest_key)
            )
            session.submit(saves, self.host.own_cursor, applies_input=True).result()
            self.is_new, self._branch_from = False, None
            self._on_save()
        return saves[0].checkpoint.id

    def _draft(
        self, base: Saved, record: Record, edits: Edits, source: str, latest_key: str
    ) -> list[SaveCheckpoint]:
        spec, run_id = self.attempt.spec, self.attempt.run_id
        limit = self.host.session.settings.storage.max_state_bytes
        own: dict[str, Blob | Value | None] = {}
        if self.is_new:
            own |= dict.fromkeys(filter(is_hosts, base.held)) | encode_all({INPUT: spec.input})
        own |= encode_all({RECORD: record.model_dump(exclude_defaults=True)})
        metadata = {"source": source, "run_id": run_id, "graph_id": spec.agent}
        save = base.next(
            own | dict(edits),
            limit,
            metadata=spec.metadata | metadata | ({"step_name": step.get()} if step.get() else {}),
            # An answer belongs to no run, so that a rollback keeps it and it applies only once.
            run=None if source == "answer" else run_id,
            unfinished=source == "answer" or not self.is_over,
            latest_key=latest_key,
        )
        if self._shared is None:
            return [save]
        state = Saved.at(base.view, THREAD_STATE)
        names = [*state.held, *save.values] if self._branch_from else edits
        shared = {name: save.values.get(name) for name in names if name.startswith(self._shared)}
        return [save, state.next(shared, limit, run=run_id)] if shared else [save]


def current_step() -> list[str] | None:
    return [current.thread_id, current.record.id, step.get()] if current else None


def within(label: str) -> AbstractContextManager[None]:
    """Name the steps inside after this part of the work, which is not saved itself."""
    return _named(_under_the_step(label))


def outside_any_step() -> AbstractContextManager[None]:
    return _named("")


def _under_the_step(label: str) -> str:
    return f"{step.get()}/{label}" if step.get() else label


@contextmanager
def _named(name: str) -> Iterator[None]:
    token = step.set(name)
    try:
        yield
    finally:
        step.reset(token)


def question_name(label: str, value: Any) -> str:
    return digest(label, encode("the question", value).data)


def digest(*parts: object) -> str:
    """32 hex digits, which is how clients know an interrupt id."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


current: Turn | None = None
"""Set once, in the process of a hosted agent that is not a graph."""
