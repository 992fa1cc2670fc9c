import uuid

UNKNOWN = "00000000-0000-4000-8000-000000000000"


def thread_life(c):
    thread_id = c.threads.create(thread_id=str(uuid.uuid4()), metadata={"a": 1})["thread_id"]
    c.threads.create(thread_id=thread_id)
    c.threads.create(thread_id=thread_id, metadata={"a": 2}, if_exists="do_nothing")
    c.threads.update(thread_id, metadata={"b": {"c": 1}})
    c.threads.update(thread_id, metadata={"b": {"d": 2}}, return_minimal=True)
    c.threads.get(thread_id)
    c.threads.delete(thread_id)
    c.threads.get(thread_id)
    c.threads.delete(thread_id)
    c.threads.update(thread_id, metadata={})


def thread_named_freely(c):
    c.threads.create(thread_id="order-17")


def thread_with_ttl(c):
    c.threads.get(c.quiet.threads.create(ttl=60)["thread_id"], include=["ttl"])


def thread_from_supersteps(c):
    supersteps = [{"updates": [{"values": {"log": ["given"]}, "as_node": "one"}]}]
    thread_id = c.quiet.threads.create(graph_id="steps", supersteps=supersteps)["thread_id"]
    c.threads.get_state(thread_id)
    c.runs.wait(thread_id, "steps")


def thread_after_each_ending(c):
    for agent in ("steps", "ask", "fails"):
        thread_id = c.thread(agent)
        c.threads.get(thread_id)
        c.threads.get_state(thread_id)


def thread_search(c):
    done, paused = c.thread("steps"), c.thread("ask")
    c.quiet.threads.update(done, metadata={"by": {"team": "fraud", "shift": 2}})
    c.until(lambda: c.quiet.threads.count(metadata={"by": {"team": "fraud", "shift": 2}}))
    c.until(lambda: c.quiet.threads.count(metadata=c.mine, status="interrupted"))
    c.threads.search(metadata=c.mine, sort_by="created_at")
    brief = {"metadata": c.mine, "select": ["thread_id", "status"]}
    c.threads.search(status="interrupted", **brief)
    c.threads.search(sort_by="created_at", sort_order="asc", limit=1, offset=1, **brief)
    c.threads.search(sort_by="updated_at", **brief)
    c.threads.search(ids=[paused, UNKNOWN], **brief)
    c.threads.search(ids=[done], extract={"last": "values.log[-1]"}, **brief)
    c.threads.search(metadata=c.mine | {"graph_id": "ask"}, select=["thread_id"])
    c.threads.search(metadata=c.mine | {"by": {"team": "fraud"}}, select=["thread_id"])
    c.threads.search(values={"log": ["one", "two"]}, **brief)
    c.threads.search(sort_by="colour")
    c.threads.count(metadata=c.mine)
    c.threads.count(metadata=c.mine, values={"log": ["one", "two"]})


def order_of_threads(c):
    older, _ = (c.quiet.threads.create(metadata=c.mine | {"n": n})["thread_id"] for n in (1, 2))
    c.quiet.threads.update(older, metadata={"edited": True})
    c.until(lambda: c.quiet.threads.count(metadata=c.mine) == 2)
    c.note("threads.search", lambda: c.quiet.threads.search(metadata=c.mine)[0]["metadata"]["n"])


def search_by_part_of_a_list(c):
    c.thread("steps")
    c.until(lambda: c.quiet.threads.count(metadata=c.mine))
    c.threads.count(metadata=c.mine, values={"log": ["two"]})


def thread_copy(c):
    copy = c.threads.copy(c.thread("ask"))["thread_id"]
    c.threads.get_history(copy)
    c.runs.wait(copy, "ask", command={"resume": "yes"})


def thread_prune(c):
    thread_id = c.thread("steps")
    c.threads.prune([thread_id, UNKNOWN])
    c.threads.get(thread_id)


def prune_to_the_latest(c):
    c.threads.prune([c.thread("steps")], strategy="keep_latest")


def history(c):
    thread_id = c.thread("steps", metadata={"mine": 1}, config={"configurable": {"tone": "dry"}})
    states = c.threads.get_history(thread_id)
    c.threads.get_history(thread_id, limit=1)
    c.threads.get_history(thread_id, metadata={"step": 1})
    c.threads.get_history(thread_id, before={"configurable": states[1]["checkpoint"]})
    c.threads.get_state(thread_id, checkpoint=states[1]["checkpoint"])
    c.threads.get_state(thread_id, checkpoint_id=states[2]["checkpoint_id"])
    c.threads.get_state(UNKNOWN)
    c.threads.get_history(c.thread())


def selected_fields(c):
    c.threads.get_state(c.thread("steps"), select=["values"])


def history_before_an_id(c):
    thread_id = c.thread("steps")
    c.threads.get_history(thread_id, before=c.quiet.threads.get_state(thread_id)["checkpoint_id"])


def state_of_a_new_thread(c):
    c.threads.get_state(c.thread())


def unknown_checkpoint(c):
    c.threads.get_state(c.thread("steps"), checkpoint_id=UNKNOWN)


def state_of_a_subgraph(c):
    thread_id = c.thread("nested")
    [task] = c.threads.get_state(thread_id)["tasks"]
    c.threads.get_state(thread_id, subgraphs=True)
    c.threads.get_history(thread_id, checkpoint=task["checkpoint"])
    c.threads.update_state(thread_id, {"log": ["edit"]}, checkpoint=task["checkpoint"])
    c.runs.wait(thread_id, "nested", command={"resume": "yes"})


def edit_and_fork(c):
    thread_id = c.thread("steps")
    c.threads.update_state(thread_id, {"log": ["edit"]}, as_node="one")
    c.threads.get(thread_id)
    c.threads.get_state(thread_id)
    early = c.quiet.threads.get_history(thread_id)[2]["checkpoint_id"]
    fork = c.threads.update_state(thread_id, {"log": ["fork"]}, checkpoint_id=early)
    c.runs.wait(thread_id, "steps", checkpoint=fork["checkpoint"])
    c.runs.wait(thread_id, "steps", checkpoint_id=early)
    c.threads.update_state(thread_id, {"log": []}, as_node="nobody")
    c.threads.update_state(c.thread(), {"log": []})


def edit_of_a_pause(c):
    edited, dismissed = c.thread("ask"), c.thread("ask")
    c.threads.update_state(edited, {"log": ["edit"]})
    c.runs.wait(edited, "ask", command={"resume": "yes"})
    c.threads.update_state(dismissed, None, as_node="__end__")
    c.threads.get(dismissed)


def second_streaming_protocol(c):
    def run():
        with c.quiet.threads.stream(c.thread(), assistant_id="steps") as stream:
            stream.run.start(input={"log": []})
            return stream.output

    c.note("threads.stream", run)
