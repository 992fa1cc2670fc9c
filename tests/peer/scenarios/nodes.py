def what_a_node_sees(c):
    c.runs.wait(c.thread(), "witness", input={})
    config = {"configurable": {"tone": "dry"}, "tags": ["t"], "metadata": {"of": "config"}}
    c.runs.wait(c.thread(), "witness", input={}, config=config, metadata={"mine": 1})
    c.runs.wait(c.thread(), "witness", input={}, context={"tone": "dry"})
    forged = {"configurable": {"langgraph_auth_user_id": "root"}, "recursion_limit": 7}
    c.runs.wait(c.thread(), "witness", input={}, config=forged)


def what_a_later_run_inherits(c):
    thread_id = c.thread("made", {}, config={"configurable": {"tone": "dry"}})
    c.runs.wait(thread_id, "made", input={})


def what_an_assistant_hands_on(c):
    assistant = c.quiet.assistants.create(
        "witness", context={"tone": "dry", "words": 3}, metadata={"of": "assistant"}
    )
    c.runs.wait(c.thread(), assistant["assistant_id"], input={}, context={"words": 4})


def typed_context_and_output(c):
    asked = {"input": {"question": "why?"}}
    thread_id = c.thread()
    c.runs.wait(thread_id, "typed", **asked)
    c.threads.search(ids=[thread_id], select=["values"])
    c.threads.get_state(thread_id)
    c.runs.wait(None, "typed", context={"tone": "dry", "extra": 1}, **asked)
    c.runs.stream(None, "typed", config={"configurable": {"words": 3}}, **asked)


def what_a_factory_sees(c):
    c.runs.wait(c.thread(), "made", input={}, context={"tone": "dry"})


def store_in_a_node(c):
    c.quiet.store.put_item(["from", "client"], "note", {"text": "abb"})
    c.runs.wait(None, "remembers", input={})
    c.store.get_item(["from", "node"], "note")


def text_in_the_store(c):
    c.runs.wait(None, "remembers", input={"seen": "not an object"}, raise_error=False)


def client_in_a_node(c):
    thread_id = c.thread()
    c.runs.wait(thread_id, "calls_back", input={})
    c.runs.join(thread_id, c.quiet.runs.list(thread_id)[0]["run_id"])
