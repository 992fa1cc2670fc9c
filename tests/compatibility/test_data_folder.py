"""Each release's data folder, opened by today's code. `pack_data_folder.py` says what is in it."""

import json
import tarfile

import pytest

from tests.api.client import Thread, body_of, kinds
from tests.compatibility.pack_data_folder import KINDS, PROJECT, steps_of
from tests.compatibility.releases import RELEASES
from tests.support.stack import DevStack

each_kind = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture(scope="module", params=RELEASES, ids=lambda release: release.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def folder(release, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(release / "data.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def stack(folder):
    with DevStack(PROJECT, folder / "data", {"JOURNAL": str(folder / "journal")}) as stack:
        yield stack


@pytest.fixture(scope="module", autouse=True)
def first_reads(stack, folder):
    """Then and now, by path. They are taken before any test changes a thread."""
    reads = json.loads((folder / "reads.json").read_text())
    return {path: (then, body_of(stack.http.get(path))) for path, then in reads.items()}


def without_additions(now, then):
    """A response may gain fields, at any depth."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: without_additions(now[key], then[key]) for key in now if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(without_additions, now, then))
    return now


def steps(folder, thread):
    return [step for step, _ in steps_of(folder / "journal", thread.id)]


def test_threads_at_rest_read_as_they_did(first_reads):
    for path, (then, now) in first_reads.items():
        assert without_additions(now, then) == then, path


@each_kind
@pytest.mark.parametrize(
    ("case", "earlier"), [("asking", []), ("compacted", ["look_up first", "pay first"])]
)
def test_a_question_takes_its_answer(stack, folder, kind, case, earlier):
    thread = Thread(stack.http, f"{kind}-{case}")

    result = thread.approve("yes", interrupt_id=thread.questions()["refund?"])

    assert (result["verdict"], result["done"]) == (
        "yes",
        [*earlier, "look_up refund?", "pay refund?"],
    )
    assert steps(folder, thread) == [entry.split()[0] for entry in result["done"]]


def test_a_breakpoint_is_passed(stack, folder):
    thread = Thread(stack.http, "graph-breakpoint")

    assert thread.run("graph")["status"] == "success"
    assert steps(folder, thread) == ["look_up", "pay"]


@each_kind
def test_an_idle_thread_takes_another_run(stack, kind):
    thread = Thread(stack.http, f"{kind}-idle")

    result = body_of(thread.post("/runs/wait", {"assistant_id": kind, "input": {"topic": "next"}}))

    assert result["done"] == ["look_up first", "pay first", "look_up next", "pay next"]


@each_kind
def test_a_delayed_run_that_has_come_due_runs(stack, kind):
    thread = Thread(stack.http, f"{kind}-delayed")
    [run] = thread.read("/runs")

    assert kinds(thread.join(run)) == ["finished"]
    assert thread.read()["values"]["done"] == ["look_up late", "pay late"]


@each_kind
def test_a_run_under_way_repeats_one_step_with_its_key_and_the_queue_follows(stack, folder, kind):
    thread = Thread(stack.http, f"{kind}-running")
    queued, cut_short = map(thread.join, thread.read("/runs"))

    assert (len(cut_short["attempts"]), cut_short["status"]) == (2, "success")
    assert kinds(queued) == ["finished"]
    assert steps(folder, thread) == ["look_up", "pay", "pay", "look_up", "pay"]
    _, before, after, *_ = steps_of(folder / "journal", thread.id)
    assert before == after


def test_a_search_finds_threads_by_their_metadata(stack):
    found = body_of(stack.http.post("/threads/search", json={"metadata": {"case": "compacted"}}))

    assert {thread["thread_id"] for thread in found} == {f"{kind}-compacted" for kind in KINDS}


def test_nothing_is_damaged(stack):
    verified = stack.command("verify")

    assert verified.returncode == 0, verified.stdout + verified.stderr
    assert "11 threads" in verified.stdout
