"""What a page of the inbox costs."""

import os

from agentvisor.approvals.inbox import Inbox
from agentvisor.local.wiring import process_environment
from agentvisor.model.access.users import User
from agentvisor.runs.caller import RunCaller
from agentvisor.temporal.services import Services
from tests.approvals.desk import Case, ask
from tests.support import wait_for


def test_a_page_does_not_read_the_threads_that_wait_behind_it(stack, ann):
    ids = [Case.open(ann, "graph", ask(approvers=["long-desk"])).id for _ in range(8)]
    with process_environment(os.environ | stack.env):
        services = Services()
    read = set()

    def wants(thread):
        read.add(thread.id)
        return True

    officer = RunCaller(user=User(identity="gus", groups=("long-desk",)))
    inbox = Inbox(services, officer, sees=lambda _: False, owner="gus", wants=wants)
    wait_for(lambda: len(inbox.page(8)[0]) == 8)

    def first_page():
        read.clear()
        page, _ = inbox.page(2)
        return [row.thread.id for row in page] == ids[:2]

    wait_for(first_page)
    assert read.isdisjoint(ids[4:])  # a batch of leads may overshoot the page
