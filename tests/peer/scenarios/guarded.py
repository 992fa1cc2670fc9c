from tests.peer.scenarios.crons import YEARLY


def strangers(c):
    c.threads.create()
    c.assistants.search()
    c.note("a route of the project", lambda: c.quiet.http.get("/hello"))


def threads_of_two_users(c):
    ann, bob = c.as_user("ann"), c.as_user("bob")
    thread_id = ann.threads.create(metadata=c.mine)["thread_id"]
    ann.until(lambda: ann.quiet.threads.count(metadata=c.mine))
    for user in (ann, bob):
        user.threads.get(thread_id)
        user.threads.search(metadata=c.mine, select=["metadata"])
        user.threads.count(metadata=c.mine)
        user.runs.list(thread_id)
        user.threads.update(thread_id, metadata={"a": 1})
    bob.threads.create(thread_id=thread_id)
    bob.runs.create(thread_id, "whoami", input={})
    ann.threads.delete(thread_id)


def who_a_node_acts_for(c):
    ann = c.as_user("ann")
    forged = {"configurable": {"langgraph_auth_user_id": "root"}}
    headers = {"x-team": "fraud", "x-team-secret": "hush"}
    ann.runs.wait(ann.thread(), "whoami", input={}, config=forged, headers=headers)


def other_things_of_two_users(c):
    ann, bob = c.as_user("ann"), c.as_user("bob")
    assistant_id = ann.assistants.create("whoami")["assistant_id"]
    cron_id = ann.crons.create(assistant_id, schedule=YEARLY)["cron_id"]
    ann.store.put_item(["notes"], "k", {"n": 1})
    bob.runs.wait(None, assistant_id, input={})
    for user in (bob, ann):
        user.assistants.search(select=["metadata"])
        user.assistants.get(assistant_id)
        user.crons.count()
        user.crons.delete(cron_id)
        user.store.list_namespaces()
        user.store.get_item(["notes"], "k")
