"""An archive that is compressed against a pack, beside folds, collectors and crashes."""

import random
from itertools import count

import pytest

from agentvisor.maintenance.garbage import collect
from agentvisor.maintenance.integrity.verify import damage_in
from agentvisor.model.errors import DamageError
from agentvisor.runs.cancel import delete_run
from agentvisor.runs.read import last_spec, list_runs
from agentvisor.storage import keys
from agentvisor.storage.archive import Archive
from agentvisor.temporal.pointers import AttemptPointers
from agentvisor.workflow.amendments import Propose
from tests.maintenance.sample_threads import kill, once
from tests.maintenance.test_archiving import COMPACT, compact_disturbed, finished, holds, told

LONG = random.Random(0).randbytes(2000).hex()


@pytest.fixture
def samples(samples):
    """With an input that the thread's state repeats."""
    samples.turn(topic=LONG)
    finished(samples, LONG)
    finished(samples, "last")
    return samples


def archive_of(samples):
    return Archive.load(samples.threads.get("t").store.loose, must_exist=True)


def replace_the_pack(samples):
    thread, workflows = samples.threads.get("t"), samples.services.workflows
    pointers = AttemptPointers(workflows, "t")
    log = thread.open_log(pointers=pointers)
    log.fold(full=True)
    workflows.amend(thread.generation, Propose(proposal=pointers.proposal_at(log)))
    collect(samples.threads.get("t"))


def test_an_input_is_not_stored_twice_and_the_last_request_needs_no_pack(samples):
    before = told(samples)
    samples.compact()
    assert samples.stored()[keys.ARCHIVE] < len(LONG) / 4
    assert told(samples) == before
    thread = samples.threads.get("t")
    thread.store.delete([base := archive_of(samples).base.key])
    assert last_spec(thread).input == "last"
    for read in samples.compact, lambda: list_runs(thread, 10):
        with pytest.raises(DamageError, match=f"{base} is missing"):
            read()
    assert all(f"{base} is missing" in damage for damage in damage_in(thread) or [""])


def test_the_base_outlives_its_layout_until_the_archive_moves_on(samples):
    samples.compact()
    before, base, stale = told(samples), archive_of(samples).base.key, samples.threads.get("t")
    assert stale.store.archived_keys()
    replace_the_pack(samples)
    assert base in samples.stored()
    assert told(samples) == before
    samples.compact()
    assert (base in samples.stored(), samples.kinds_stored()) == (False, COMPACT)
    assert [run.request for run in list_runs(stale, 10)] == [each[0] for each in before]


def test_a_run_is_erased_from_a_page_that_leans(samples):
    secret = finished(samples, "secret")
    finished(samples, "later")
    samples.compact()
    delete_run(samples.read(secret))
    assert archive_of(samples).leans
    assert (holds(samples, "secret"), holds(samples, LONG)) == (False, True)


def test_a_base_that_was_freed_before_it_was_named_is_not_leant_on(samples):
    before = told(samples)
    samples.store.hook = once("before", "create", keys.ARCHIVE, lambda: replace_the_pack(samples))
    samples.compact()
    assert archive_of(samples).base.key not in samples.stored()
    assert told(samples) == before
    samples.compact()
    assert (archive_of(samples).leans, samples.kinds_stored()) == (True, COMPACT)


def test_a_collector_spares_the_base_of_an_archive_that_is_not_yet_announced(samples):
    before = told(samples)
    samples.store.hook = once("before", "swap", keys.ARCHIVE, lambda: replace_the_pack(samples))
    samples.compact()
    assert archive_of(samples).leans
    assert told(samples) == before


@pytest.mark.slow
def test_no_crash_or_rival_at_any_request_for_the_archive_or_a_pack_loses_a_run(samples):
    def is_ours(moment, _, key):
        return moment == "after" and key.startswith((keys.ARCHIVE, "packs"))

    def disturbed(at, disturbance):
        finished(samples, f"{disturbance.__name__} {at}")
        expected = told(samples)
        seen = compact_disturbed(samples, is_ours, at, disturbance)
        assert told(samples) == expected
        samples.compact()
        assert (archive_of(samples).leans, samples.kinds_stored()) == (True, COMPACT)
        return seen

    def rival():
        replace_the_pack(samples)
        samples.compact()

    samples.compact()
    for at in count():
        if not disturbed(at, kill):
            break
        disturbed(at, rival)
    assert at >= 6
