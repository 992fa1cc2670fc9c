"""`python -m tests.api.console.screenshots FOLDER`."""

import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.api.console.browser import chromium
from tests.api.console.helpers import PROJECT, SETTINGS, asked, ran
from tests.conftest import pytest_configure as isolate_environment
from tests.support.stack import DevStack

LOOKS = {
    "light": {"viewport": {"width": 1200, "height": 760}},
    "dark": {"viewport": {"width": 1200, "height": 760}, "color_scheme": "dark"},
    "phone": {"viewport": {"width": 375, "height": 760}, "is_mobile": True},
}
PLACES = {
    "inbox": "",
    "threads": "threads",
    "runs": "threads/order-4471",
    "change": "threads/order-4471?tab=change",
    "storage": "threads/order-4471?tab=storage",
    "conversation": "threads/ticket-2209?tab=conversation",
    "failed": "threads/close-of-day",
    "waiting": "threads/invoice-77",
    "audit": "audit",
    "crons": "crons",
    "store": "store",
    "missing": "threads/nobody",
}


def populate(http, folder):
    billing = {"team": "billing"}
    closure = ran(http, "closure", {}, thread_id="acct-4471")
    vote = {"params": {"note": "Dormant since May."}, "headers": {"x-agentvisor-as": "ann,risk"}}
    closure.post("/approve", {"approved": True}, **vote)
    ran(http, "waiting", {"log": []}, thread_id="invoice-77")
    http.post("/runs/crons", json={"assistant_id": "closure", "schedule": "0 2 * * *"})
    taste = {"namespace": ["customers", "c-311"], "key": "contact", "value": {"prefers": "email"}}
    http.put("/store/items", json=taste)
    ran(http, "refund", {"order": "4502", "amount": 480}, thread_id="order-4502", metadata=billing)
    complaint = {"messages": [{"role": "user", "content": "Dana's kettle arrived broken."}]}
    ran(http, "support", complaint, thread_id="ticket-2214", metadata={"priority": "high"})
    carriers = {"question": "Which carrier takes the late pallets?", "options": ["Air", "Rail"]}
    asked(http, carriers, thread_id="shipment-88")
    properties = {"approved": {"type": "boolean"}, "limit": {"type": "integer", "default": 5000}}
    schema = {"type": "object", "properties": properties | {"note": {"type": "string"}}}
    asked(http, "Raise this account's credit limit?", schema, thread_id="account-311")
    ran(http, "support", complaint, thread_id="ticket-2209").approve(
        {"decisions": [{"type": "approve"}]}
    )
    for trouble in "crash", "raise":
        (folder / trouble).touch()
    ran(http, "ledger", {"folder": str(folder)}, thread_id="close-of-day", metadata=billing)

    order = ran(http, "refund", {"order": "4471", "amount": 250}, thread_id="order-4471")
    before_review = order.read("/state")["checkpoint_id"]
    order.approve({"approved": False})
    order.post("/state", {"values": {"amount": 180}, "checkpoint_id": before_review})
    order.run("refund")
    order.approve({"approved": True})


def capture(browser, url, output):
    for look, options in LOOKS.items():
        for name, place in PLACES.items():
            with browser.new_page(**options) as page:
                page.clock.set_fixed_time(datetime.now(UTC) + timedelta(hours=7))
                page.goto(f"{url}/console#/{place}")
                page.locator("#pulse.live").wait_for()
                page.locator(".loading").wait_for(state="detached")
                page.screenshot(path=output / f"{name}-{look}.png")


if __name__ == "__main__":
    isolate_environment()
    with (
        tempfile.TemporaryDirectory() as folder,
        DevStack(PROJECT, Path(folder, "data"), SETTINGS) as stack,
        chromium() as browser,
    ):
        populate(stack.http, Path(folder))
        capture(browser, stack.url, Path(sys.argv[1]))
