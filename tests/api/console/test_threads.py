"""Finding a thread, reading it, and changing its course."""

import re
import uuid

import pytest
from playwright.sync_api import expect

from tests.api.client import Thread
from tests.api.console.helpers import asked, button, finished, link, ran, visit, with_checkpoints
from tests.support import wait_for

BROKEN_CALL = {"type": "invalid_tool_call", "name": "look", "args": "{o", "error": "cut short"}
ABOUT = {"order": {"number": "17"}, "ticket": 1017, "labels": ["urgent"], "customer": "Acme Corp"}


def steps(page):
    return page.get_by_role("region", name="Checkpoints").get_by_role("link")


def test_threads_are_found_by_status_metadata_and_id(page, http):
    team = uuid.uuid4().hex
    paused = asked(http, "Well?", metadata={"team": team, **ABOUT})
    for _ in range(26):
        Thread.create(http, metadata={"team": team})
    wait_for(lambda: http.post("/threads/count", json={"metadata": {"team": team}}).json() == 27)
    page.goto("console#/threads")
    rows = page.locator(".rows li")

    def search(text):
        page.get_by_role("searchbox").fill(text)
        page.keyboard.press("Enter")

    search(f"team={team}")
    expect(page.locator(".paging")).to_contain_text("25 of 27")
    link(page, "Older").click()
    expect(rows).to_have_count(2)
    link(page, "Paused 1").click()
    expect(rows).to_have_text([re.compile(f"Paused{paused.id}askWell")])
    for text in paused.id, "agent=ask order.number=17 ticket=1017 labels=urgent customer=Acme Corp":
        search("team=nobody")
        expect(page.get_by_text("No thread matches")).to_be_visible()
        search(text)
        expect(rows).to_contain_text([paused.id])
    page.goto(f"console#/threads?q=team%3D{team}&offset=50")
    expect(page.get_by_text("This page is past the end")).to_be_visible()


def test_an_edit_at_an_old_checkpoint_runs_as_a_branch(page, http):
    thread = ran(http, "refund", {"order": "17", "amount": 250})
    thread.approve({"approved": True})
    visit(page, thread)
    expect(page.locator(".runs blockquote")).to_contain_text("Refund $250 for order 17?")
    steps(page).filter(has_text="assess").click()
    expect(page.locator(".changes section")).to_have_text(["fee25"])

    button(page, "Edit and branch…").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("Outside effects are not undone.")
    dialog.get_by_label("amount").fill("125")
    expect(dialog.get_by_role("region", name="Preview")).to_have_text(
        "amount250125Runs next: review"
    )
    button(dialog, "Run the branch").click()

    expect(page.locator("article")).to_contain_text("Refund $125 for order 17?")
    button(page, "Approve").click()
    assert finished(thread)["paid"] == 100
    names = ["pay", "review", "Edited", "pay", "review", "assess", "Start", "Input"]
    expect(steps(page).locator("strong")).to_have_text(names)
    lanes = steps(page).locator("circle").evaluate_all("all => all.map(c => c.cx.baseVal.value)")
    assert [lane != lanes[0] for lane in lanes] == [0, 0, 0, 1, 1, 0, 0, 0]
    steps(page).filter(has_text="Edited").click()
    expect(page.locator(".changes").locator("del, ins")).to_have_text(["250", "125"])


def test_a_failed_run_shows_why_each_attempt_ended_and_resumes(page, http, tmp_path):
    for trouble in "crash", "raise":
        (tmp_path / trouble).touch()
    thread = ran(http, "ledger", {"folder": str(tmp_path)})
    page.goto("console")
    page.get_by_role("link", name=re.compile(r"\d+ failed")).click()
    link(page, thread.id).click()
    attempts = page.locator(".attempts > li")
    expect(attempts).to_contain_text(["Crashed", "the ledger refused the connection"])
    page.get_by_text("Traceback").click()
    expect(page.locator("pre")).to_contain_text("agents.py")
    (tmp_path / "raise").unlink()
    button(page, "Resume").click()
    expect(page.locator(".name .badge")).to_have_text("Idle")
    assert thread.read()["values"]["posted"]


def test_a_running_run_is_cancelled(page, http, tmp_path):
    (tmp_path / "hang").touch()
    thread = Thread.create(http)
    visit(page, thread)
    expect(page.get_by_text("Nothing is saved yet.")).to_be_visible()
    run = thread.start("ledger", {"folder": str(tmp_path)})
    button(page.locator(".title"), "Cancel run").click()
    button(page, "Cancel the run").click()
    expect(button(page.locator(".title"), "Cancelling…")).to_be_disabled()
    expect(page.locator(".runs .badge")).to_have_text("Cancelled")
    assert thread.join(run)["status"] == "interrupted"


def test_messages_read_as_a_conversation_and_bytes_are_counted(page, http):
    thread = ran(http, "support", {"messages": [{"role": "user", "content": "It broke"}]})
    thread.approve({"decisions": [{"type": "approve"}]})
    visit(page, thread, "?tab=conversation")
    said = ["UserIt broke", "send_emailtodana@example.com", "Tool · send_emailSent", "all done"]
    expect(page.locator(".message")).to_contain_text(said)
    expect(steps(page).filter(has_text="tools")).to_have_count(1)
    link(page, "Change").click()
    expect(page.get_by_text("No change")).to_be_visible()  # the middleware had the last step
    steps(page).nth(1).click()
    expect(page.locator(".changes section")).to_have_text(["messages[3]AgentThat is all done."])
    link(page, "Storage").click()
    checkpoints = thread.read("/storage")["checkpoints"]
    expect(page.locator(".figures")).to_contain_text(
        re.compile(rf"Stored[\d.]+ kB.*Checkpoints{checkpoints}Objects")
    )


def test_a_plain_functions_saves_are_read_and_branched_like_a_graphs(page, http):
    messages = [
        {
            "role": "assistant",
            "content": [{"toolUse": {"name": "look", "input": {"for": "bread"}}}],
        },
        {"role": "user", "content": [{"toolResult": {"content": [{"text": "None left"}]}}]},
        {"invocation_id": "1", "content": {"role": "model", "parts": [{"text": "I will go"}]}},
        {"invocation_id": "1", "actions": {}},
        {"type": "ai", "content": "", "additional_kwargs": {"refusal": "not that"}},
        {"type": "ai", "content": "", "invalid_tool_calls": [BROKEN_CALL]},
    ]
    thread = ran(http, "plain", {"messages": messages})
    visit(page, thread, "?tab=conversation")
    said = ["Agentlookforbread", "ToolNone left", "AgentI will go", "AgentRefused: not that"]
    said += ["Agentlook{oNot run. cut short"]
    expect(page.locator(".conversation > *")).to_have_text(said)
    button(page, "Reject").click()
    expect(steps(page).filter(has_text="Answered")).to_contain_text("Rejected")
    assert finished(thread)["went"] is False

    expect(page.locator(".name .badge")).to_have_text("Idle")
    steps(page).filter(has_text="wrote shop").click()
    expect(page.locator(".conversation")).to_be_visible()
    button(page, "Edit and branch…").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("shop").fill("market")
    button(dialog, "Run the branch").click()
    expect(page.locator("article")).to_contain_text("Go to the market?")


@pytest.mark.timeout(600)
def test_5000_checkpoints_open_with_the_requests_and_bytes_of_50(new_page, http):
    def cost_of_opening(checkpoints):
        thread, page, sizes = with_checkpoints(http, checkpoints), new_page(), {}
        assert thread.read("/storage")["checkpoints"] >= checkpoints
        replies = []
        of_threads = str(http.base_url.join("/threads/"))
        page.on("response", lambda r: r.url.startswith(of_threads) and replies.append(r))
        visit(page, thread)
        expect(steps(page)).to_have_count(40)
        for reply in replies:  # a poll repeats the first
            sizes[reply.url.replace(thread.id, "")] = len(reply.body())
        return page, sizes

    (_, small), (page, large) = cost_of_opening(50), cost_of_opening(5000)
    assert len(small) == 3
    assert large.keys() == small.keys()
    assert sum(large.values()) < 1.02 * sum(small.values())

    button(page, "Show older").click()
    expect(steps(page)).to_have_count(80)
    steps(page).last.click()
    expect(page.locator(".changes ins")).to_have_text(["4921", "Entry 4921"])
    page.reload()
    expect(steps(page).and_(page.locator("[aria-current]"))).to_be_attached()
