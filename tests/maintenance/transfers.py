"""What holds for an import from any saver. A module gives these its own `peer` fixture."""

from itertools import count
from typing import NamedTuple

import pytest
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from agentvisor.langgraph.transfer.importing import import_thread
from agentvisor.langgraph.transfer.opening import open_source
from tests.maintenance.sample_threads import Killed, agentvisor, build, config, everything


class Peer(NamedTuple):
    saver: BaseCheckpointSaver
    location: str

    def turn(self, thread_id="t", topic="cards", at=None):
        return self.invoke({"topic": topic}, at or config(thread_id))

    def invoke(self, given, at):
        return build(self.saver).invoke(given, at, durability="sync")

    def live(self, thread_id="t"):
        """Past a delta channel's snapshot, through a fork, to a question in a subgraph."""
        self.turn(thread_id, "first?")
        self.invoke(Command(resume="fine"), config(thread_id))
        for number in range(8):
            self.turn(thread_id, f"topic {number}")
        earlier = list(self.saver.list(config(thread_id), limit=4))[-1]
        self.turn(thread_id, "last?", at=earlier.config)
        return everything(self.saver, thread_id)


class Imports:
    def test_history_and_the_open_question_come_over(self, samples, peer):
        expected = {thread_id: peer.live(thread_id) for thread_id in ("t", "other")}
        result = agentvisor("import", peer.location, "--agent", "case")
        total = sum(map(len, expected.values()))
        assert result.output == (
            "Of 2 threads: 2 imported, 0 brought up to date, 0 already here "
            f"({total} checkpoints).\n"
        )
        assert {thread_id: samples.contents(thread_id) for thread_id in expected} == expected
        assert (samples.summary().status, samples.summary().agent) == ("interrupted", "case")
        assert samples.kinds_stored() == ["layouts", "packs", "profile"]
        assert everything(peer.saver, "t") == expected["t"]
        assert samples.approve() == peer.invoke(Command(resume="yes"), config("t"))

    def test_a_second_import_takes_in_only_what_is_new(self, samples, peer):
        for thread_id in "same", "there", "here", "both":
            peer.turn(thread_id, "cards?")
        agentvisor("import", peer.location)
        for thread_id in "there", "both":
            peer.invoke(Command(resume="there"), config(thread_id))
        for thread_id in "here", "both":
            samples.approve(thread_id, "here")
        ours = {thread_id: samples.contents(thread_id) for thread_id in ("same", "here", "both")}

        result = agentvisor("import", peer.location)

        assert "0 imported, 1 brought up to date, 2 already here" in result.output
        assert "both: a thread of this id is here with another history" in result.output
        assert result.exit_code == 1
        assert samples.contents("there") == everything(peer.saver, "there")
        assert {thread_id: samples.contents(thread_id) for thread_id in ours} == ours

    def test_a_second_import_takes_in_answers_that_made_no_checkpoint(self, samples, peer):
        def interview(saver):
            builder = StateGraph(dict).add_node("ask", lambda _: {n: interrupt(n) for n in "abc"})
            return builder.add_edge(START, "ask").compile(checkpointer=saver)

        for given in {}, Command(resume="1"), Command(resume="2"):
            interview(peer.saver).invoke(given, config("t"))
            assert "0 already here" in agentvisor("import", peer.location).output
            assert "1 already here" in agentvisor("import", peer.location).output
        answers = interview(samples.saver).invoke(Command(resume="3"), config("t"))
        assert answers == {"a": "1", "b": "2", "c": "3"}

    def test_an_import_that_was_killed_anywhere_can_be_run_again(self, samples, peer):
        for at in count():
            thread_id, calls = f"t{at}", count()
            peer.turn(thread_id, "cards?")

            def hook(moment, operation, key, at=at, calls=calls):
                if (moment, operation) == ("after", "put") and next(calls) == at:
                    raise Killed

            samples.store.hook = hook
            try:
                import_thread(samples.threads, open_source(peer.location), thread_id)
                break
            except Killed:
                assert samples.services.workflows.describe(thread_id) is None
            assert agentvisor("import", peer.location).exit_code == 0
            assert samples.contents(thread_id) == everything(peer.saver, thread_id)
            assert len(list(samples.blobs.list())) == 3 * (at + 1)
        assert at == 3

    def test_the_history_limit_is_applied_and_said(self, configure, peer):
        samples, before = configure(temporal_max_checkpoint_history=2), peer.live()
        output = agentvisor("import", peer.location).output
        after = samples.contents()
        assert f"leaves out the oldest {len(before) - len(after)}." in output
        assert after == {key: before[key] for key in after}
        assert len(samples.approve()["notes"]) == 9

    def test_a_secret_in_the_sources_metadata_stays_behind(self, samples, peer):
        peer.turn(at={"configurable": {"thread_id": "t", "api_key": "planted", "user": "7"}})
        assert peer.saver.get_tuple(config("t")).metadata["api_key"] == "planted"
        agentvisor("import", peer.location)
        metadata = samples.saver.get_tuple(config("t")).metadata
        assert (metadata["user"], "api_key" in metadata) == ("7", False)

    @pytest.mark.parametrize("thread_id", ["nobody", "x" * 300])
    def test_a_thread_that_cannot_come_stops_no_other(self, samples, peer, thread_id):
        for saved in "t", "x" * 300, "unasked":
            peer.turn(saved)
        result = agentvisor("import", peer.location, "--thread", thread_id, "--thread", "t")
        assert result.exit_code == 1
        assert ("no such thread" if thread_id == "nobody" else "1 to 256 bytes") in result.output
        assert (samples.summary().status, samples.threads.find("unasked")) == ("idle", None)
