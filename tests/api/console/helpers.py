"""What the console's tests set up through the API, and how they find it on the page."""

import re
from pathlib import Path
from urllib.parse import quote

from tests.api.client import Thread, body_of
from tests.support import wait_for

PROJECT = Path(__file__).with_name("project")
SETTINGS = {
    "AGENTVISOR_TEMPORAL_MAX_CHECKPOINT_HISTORY": "0",
    "AGENTVISOR_TEMPORAL_RUN_RESTART_INITIAL_INTERVAL": "0.1",
}


def ran(http, agent, input, **thread_fields):
    thread = Thread.create(http, **thread_fields)
    thread.run(agent, input)
    return thread


def asked(http, value, schema=None, **thread_fields):
    return ran(http, "ask", {"questions": [{"value": value, "schema": schema}]}, **thread_fields)


def with_checkpoints(http, count):
    thread, run = Thread.create(http), {"assistant_id": "journal", "input": {"checkpoints": count}}
    assert body_of(thread.post("/runs/wait", run, timeout=600))["count"] == count
    return thread


def finished(thread):
    """Its values, once it is idle."""
    return wait_for(lambda: (now := thread.read())["status"] == "idle" and now)["values"]


def visit(page, thread, query=""):
    page.goto(f"console#/threads/{quote(thread.id, safe='')}{query}")


def open_card(page, thread):
    page.goto(f"console#/approvals/{quote(thread.id, safe='')}")
    return card_of(page, thread)


def act_as(page, name):
    page.get_by_role("button", name=re.compile("^(Act as…|As )")).click()
    page.get_by_role("dialog").get_by_label("Name").fill(name)
    with page.expect_event("load"):
        button(page, "Use this name").click()


def card_of(page, thread):
    return page.locator("article").filter(has=page.get_by_role("link", name=thread.id, exact=True))


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def link(within, name):
    return within.get_by_role("link", name=name, exact=True)
