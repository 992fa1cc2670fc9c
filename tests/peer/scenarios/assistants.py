from tests.peer.scenarios.threads import UNKNOWN


def default_assistants(c):
    [assistant] = c.assistants.search(graph_id="nested")
    c.assistants.get(assistant["assistant_id"])
    c.assistants.get_versions(assistant["assistant_id"])
    c.assistants.count(metadata={"created_by": "system"})
    c.assistants.get(UNKNOWN)


def drawings_and_schemas(c):
    ids = {each["graph_id"]: each["assistant_id"] for each in _defaults(c)}
    for agent in ("steps", "typed", "functional"):
        c.assistants.get_graph(ids[agent])
        c.assistants.get_schemas(ids[agent])
    c.assistants.get_graph(ids["nested"], xray=True)
    c.assistants.get_subgraphs(ids["nested"], recurse=True)
    c.assistants.get_subgraphs(ids["nested"], namespace="inner")


def assistant_life(c):
    made = c.assistants.create("typed", context={"tone": "dry"}, metadata={"a": 1}, name="Dry")
    assistant_id = made["assistant_id"]
    c.assistants.create("typed", assistant_id=assistant_id)
    c.assistants.create("typed", assistant_id=assistant_id, if_exists="do_nothing")
    c.assistants.create("nobody")
    c.assistants.update(assistant_id, metadata={"b": 2}, description="Says little")
    c.assistants.get_versions(assistant_id)
    c.assistants.get_versions(assistant_id, metadata={"b": 2}, limit=1)
    c.assistants.set_latest(assistant_id, 1)
    c.assistants.set_latest(assistant_id, 9)
    c.assistants.update(assistant_id, config={"configurable": {"words": 3}}, name="Short")
    c.runs.wait(None, assistant_id, input={"question": "why?"})
    c.assistants.delete(assistant_id)
    c.assistants.get(assistant_id)
    c.assistants.delete(assistant_id)


def earlier_context(c):
    assistant_id = c.quiet.assistants.create("typed", context={"tone": "dry"})["assistant_id"]
    c.quiet.assistants.update(assistant_id, context={"tone": "warm"})
    c.assistants.set_latest(assistant_id, 1)


def assistant_search(c):
    for name in ("Beta desk", "Alpha desk", "Gamma"):
        c.quiet.assistants.create("steps", name=name, metadata=c.mine)
    brief = {"metadata": c.mine, "select": ["name"]}
    c.assistants.search(**brief)
    c.assistants.search(name="DESK", sort_by="name", sort_order="asc", **brief)
    c.assistants.search(limit=1, offset=1, response_format="object", **brief)
    c.assistants.count(metadata=c.mine, graph_id="steps", name="desk")


def assistant_with_its_threads(c):
    assistant_id = c.quiet.assistants.create("steps")["assistant_id"]
    thread_id = c.thread(assistant_id)
    c.until(lambda: c.quiet.threads.count(metadata={"assistant_id": assistant_id}))
    c.assistants.delete(assistant_id, delete_threads=True)
    c.threads.get(thread_id)


def _defaults(c):
    return c.quiet.assistants.search(metadata={"created_by": "system"}, limit=100)
