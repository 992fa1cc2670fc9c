"""Resuming, editing and waking a thread: each does what its operator saw, and does it once."""

import re

from playwright.sync_api import expect

from tests.api.client import Thread
from tests.api.console.helpers import button, finished, link, ran, visit
from tests.support import wait_for


def pending(page):
    return page.get_by_role("region", name="Pending work")


def branch_from(page, thread, step):
    visit(page, thread)
    page.get_by_role("region", name="Checkpoints").get_by_text(step, exact=True).click()
    button(page, "Edit and branch…").click()
    return page.get_by_role("dialog")


def test_a_stale_resume_does_not_pass_the_next_breakpoint(page, http):
    visit(page, thread := ran(http, "shipping", {"log": []}))
    expect(pending(page)).to_have_text("Runs nextcharge")

    def let_a_rival_in_first(route):
        thread.join(thread.post("/resume").json())
        route.continue_()

    page.route("**/resume?*", let_a_rival_in_first, times=1)
    button(page, "Resume").click()
    expect(page.get_by_text("had moved on from what you saw")).to_be_visible()
    expect(pending(page)).to_have_text("Runs nextship")
    assert thread.read()["values"]["log"] == ["charge"]
    button(page, "Resume").click()
    assert finished(thread)["log"] == ["charge", "ship"]


def test_an_edit_leaves_the_values_that_were_typed_and_keeps_a_commands_route(page, http):
    dialog = branch_from(page, thread := ran(http, "routed", {"log": ["in"]}), "route")
    dialog.get_by_label("total").fill("7")
    dialog.get_by_label("log").fill('["route"]')
    expect(dialog.get_by_role("region", name="Preview")).to_contain_text("Runs next: ship")
    button(dialog, "Run the branch").click()
    expect(dialog).to_have_count(0)
    assert finished(thread) == {"total": 7, "log": ["route", "ship"]}


def test_a_branch_whose_reply_was_lost_runs_once(page, http):
    dialog = branch_from(page, thread := ran(http, "routed", {"log": []}), "route")
    page.route("**/resume?*", lambda route: (route.fetch(), route.abort()), times=1)
    button(dialog, "Run the branch").click()
    expect(dialog).to_contain_text("The API did not answer.")
    finished(thread)
    button(dialog, "Run the branch").click()
    expect(dialog).to_have_count(0)
    assert len(thread.read("/runs")) == 2


def test_an_edit_whose_reply_was_lost_is_saved_once_and_then_runs(page, http):
    dialog = branch_from(page, thread := ran(http, "routed", {"log": []}), "route")
    dialog.get_by_label("total").fill("7")
    page.route(re.compile(r"/state\?$"), lambda route: (route.fetch(), route.abort()), times=1)
    button(dialog, "Run the branch").click()
    expect(dialog).to_contain_text("The API did not answer.")
    button(dialog, "Run the branch").click()
    expect(dialog).to_have_count(0)
    assert finished(thread) == {"total": 7, "log": ["route", "ship"]}


def test_a_stale_event_does_not_end_the_next_wait(page, http):
    visit(page, thread := ran(http, "ticking", {"log": []}))
    button(page, "Send the event…").click()
    [first] = thread.read()["waits"]
    thread.post("/events/payment", "a rival's")
    wait_for(lambda: thread.read()["waits"] not in ([], [first]))
    button(page, "Send the event").click()
    expect(page.get_by_role("dialog")).to_contain_text("was not sent")
    thread.post("/events/payment", "the next")
    assert finished(thread)["log"] == ["a rival's", "the next"]


def test_a_mistyped_key_saves_nothing(page, http):
    dialog = branch_from(page, thread := ran(http, "routed", {"log": []}), "ship")
    before = thread.read("/state")
    dialog.get_by_text("Add keys").click()
    dialog.get_by_label("Other keys").fill('{"totl": 1}')
    button(dialog, "Save without running").click()
    expect(dialog.locator(".messages .bad")).to_be_visible()
    assert thread.read("/state") == before


def test_work_inside_a_subgraph_shows_while_it_runs_and_after_a_cancel(page, http, tmp_path):
    (tmp_path / "hang").touch()
    visit(page, thread := Thread.create(http))
    run = thread.start("nested", {"folder": str(tmp_path)})
    for heading in "Running", "Runs next":
        expect(pending(page).get_by_role("heading")).to_have_text(heading)
        expect(pending(page).locator("li > code")).to_have_text(["inner", "linger"])
        expect(pending(page)).to_contain_text("total10")
        thread.post(f"/runs/{run['run_id']}/cancel")
    (tmp_path / "hang").unlink()
    button(page, "Resume").click()
    assert finished(thread)["total"] == 10


def test_a_thread_says_what_it_waits_for_and_takes_the_event(page, http):
    visit(page, thread := ran(http, "waiting", {"log": []}))
    expect(pending(page)).to_contain_text("Waits for the event payment until")
    expect(pending(page)).to_contain_text("in 6 d")
    button(page, "Send the event…").click()
    page.get_by_label("Its body").fill('{"paid": 40}')
    button(page, "Send the event").click()
    expect(page.locator(".name .badge")).to_have_text("Asleep")
    assert wait_for(lambda: thread.read()["values"]["log"]) == [{"paid": 40}]
    link(page, "Threads").click()
    expect(page.locator(".rows li", has_text=thread.id)).to_contain_text("Sleeps until")
