import uuid

from tests.peer.scenarios.threads import UNKNOWN

EMPTY = {"log": []}


def run_life(c):
    thread_id = c.thread()
    run_id = c.runs.create(thread_id, "steps", input=EMPTY, metadata={"mine": 1})["run_id"]
    c.runs.join(thread_id, run_id)
    c.runs.get(thread_id, run_id)
    c.runs.wait(thread_id, "steps", input=EMPTY, durability="exit")
    c.runs.list(thread_id, select=["run_id", "status"])
    c.runs.list(thread_id, limit=1, offset=1, status="success")
    c.runs.cancel(thread_id, run_id)
    c.runs.delete(thread_id, run_id)
    c.runs.get(thread_id, run_id)


def join_of_an_old_run(c):
    thread_id = c.thread("steps")
    [first] = c.quiet.runs.list(thread_id)
    c.quiet.runs.wait(thread_id, "steps", input=EMPTY)
    c.runs.join(thread_id, first["run_id"])


def refused_runs(c):
    c.runs.create(UNKNOWN, "steps")
    c.runs.create(c.thread(), "nobody")
    c.runs.create(c.thread(), UNKNOWN)
    c.runs.create(c.thread(), "steps", multitask_strategy="shove")
    c.runs.list(UNKNOWN)
    c.runs.delete(c.thread(), UNKNOWN)


def both_config_and_context(c):
    c.runs.wait(None, "steps", input=EMPTY, config={"configurable": {"a": 1}}, context={"b": 2})


def run_that_makes_its_thread(c):
    thread_id = str(uuid.uuid4())
    c.runs.wait(thread_id, "steps", input=EMPTY, if_not_exists="create", metadata={"mine": 1})
    c.threads.get(thread_id)


def stateless_runs(c):
    c.runs.wait(None, "steps", input=EMPTY)
    kept = c.runs.create(None, "steps", input=EMPTY, on_completion="keep")
    c.runs.join(kept["thread_id"], kept["run_id"])
    c.runs.create_batch([{"assistant_id": "steps", "input": EMPTY}] * 2)


def failed_run(c):
    thread_id = c.thread()
    c.runs.wait(thread_id, "fails", input=EMPTY, raise_error=False)
    c.runs.list(thread_id, select=["status"])
    c.runs.wait(None, "steps", input=EMPTY, config={"recursion_limit": 1}, raise_error=False)


def pause_and_answer(c):
    for agent, input in [("ask", EMPTY), ("nested", EMPTY), ("functional", {"n": 2})]:
        thread_id = c.thread()
        c.runs.wait(thread_id, agent, input=input)
        c.runs.wait(thread_id, agent, command={"resume": False})
        c.runs.list(thread_id, select=["status"])
    c.runs.wait(c.thread("ask"), "ask", input={"log": ["afresh"]})


def answers_by_id(c):
    thread_id = c.thread("ask_both")
    for question in c.threads.get_state(thread_id)["interrupts"]:
        c.runs.wait(thread_id, "ask_both", command={"resume": {question["id"]: "yes"}})


def answer_to_no_question(c):
    c.runs.wait(c.thread("steps"), "steps", command={"resume": "yes"})
    c.runs.wait(c.thread("ask_both"), "ask_both", command={"resume": "yes"}, raise_error=False)


def commands(c):
    c.runs.wait(c.thread("ask"), "ask", command={"resume": "yes", "update": {"log": ["too"]}})
    c.runs.wait(c.thread("steps"), "steps", command={"goto": "two"})
    c.runs.wait(c.thread("steps"), "steps", command={"goto": {"node": "two", "input": {}}})


def breakpoints(c):
    thread_id = c.thread()
    c.runs.wait(thread_id, "steps", input=EMPTY, interrupt_before=["two"])
    c.threads.get(thread_id)
    c.runs.wait(thread_id, "steps")
    c.runs.wait(thread_id, "steps", input=EMPTY, interrupt_after="*")


def busy_thread(c):
    thread_id, _ = c.busy_thread()
    c.threads.search(ids=[thread_id], select=["status"])
    c.runs.create(thread_id, "steps", input=EMPTY, multitask_strategy="reject")
    c.threads.update_state(thread_id, EMPTY)
    queued = c.quiet.runs.create(thread_id, "steps", input=EMPTY)
    c.runs.list(thread_id, select=["status"])
    c.open_gate(thread_id)
    c.runs.join(thread_id, queued["run_id"])


def displaced_runs(c):
    for strategy in ("interrupt", "rollback"):
        thread_id, _ = c.busy_thread(durability="sync")
        c.runs.wait(thread_id, "steps", input=EMPTY, multitask_strategy=strategy)
        c.runs.list(thread_id, select=["status"])


def cancelled_runs(c):
    for action in ("interrupt", "rollback"):
        thread_id, run_id = c.busy_thread(durability="sync")
        c.runs.cancel(thread_id, run_id, wait=True, action=action)
        c.until_idle(thread_id)
        c.runs.list(thread_id, select=["status"])
        c.threads.search(ids=[thread_id], select=["status"])


def join_of_a_cancelled_run(c):
    thread_id, run_id = c.busy_thread(durability="sync")
    c.runs.cancel_many(thread_id=thread_id, run_ids=[run_id])
    c.until_idle(thread_id)
    c.runs.join(thread_id, run_id)


def delayed_run(c):
    thread_id = c.thread()
    later = c.quiet.runs.create(thread_id, "steps", input={"log": ["later"]}, after_seconds=3600)
    c.runs.list(thread_id, select=["status"])
    c.runs.cancel(thread_id, later["run_id"])
    c.until_idle(thread_id)
    c.runs.list(thread_id, select=["status"])


def run_behind_a_delayed_one(c):
    thread_id = c.thread()
    later = c.quiet.runs.create(thread_id, "steps", input={"log": ["later"]}, after_seconds=8)
    c.runs.wait(thread_id, "steps", input={"log": ["now"]})
    c.quiet.runs.join(thread_id, later["run_id"])
