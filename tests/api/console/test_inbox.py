"""The inbox, and what its cards say became of an answer."""

import os
import re
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from agentvisor.approvals.events import skip_time
from agentvisor.local.wiring import process_environment
from agentvisor.temporal.services import Services
from agentvisor.threads.directory import Threads
from tests.api.client import body_of
from tests.api.console.helpers import (
    act_as,
    asked,
    button,
    card_of,
    finished,
    link,
    open_card,
    ran,
    visit,
)
from tests.support import wait_for

USED = "The agent used your answer."
MARKUP = '<img src="x" onerror="document.title=1"><script>document.title=1</script><b>Pay?</b>'


def test_questions_come_oldest_first_and_an_approval_names_its_question(page, http):
    older = ran(http, "refund", {"order": "17", "amount": 250})
    page.goto("console")
    expect(card_of(page, older)).to_contain_text(re.compile(r"refund.*just now.*Refund \$250"))
    newer = asked(http, "Ship it?")  # which the open page must notice by itself
    ours = page.locator("article").filter(has_text=re.compile(f"{older.id}|{newer.id}"))
    expect(ours).to_contain_text([older.id, newer.id])

    [[question]] = older.read()["interrupts"].values()
    with page.expect_request("**/approve?*") as sent:
        button(card_of(page, older), "Approve").click()
    assert sent.value.url.endswith(f"interrupt_id={question['id']}")
    expect(card_of(page, older)).to_contain_text(f"Approved{USED}")
    button(card_of(page, newer), "Reject").click()
    expect(card_of(page, newer)).to_contain_text(f"Rejected{USED}")
    assert finished(older)["paid"] == 225
    assert finished(newer)["answers"] == [{"approved": False}]
    button(page, "Clear answered").click()
    expect(ours).to_have_count(0)


def test_the_loser_of_a_race_is_told_what_the_winner_said(page, http, answering):
    thread = asked(http, "Close the account?")
    card = answering(thread)

    def let_a_rival_in_first(route):
        thread.approve({"approved": False})
        route.continue_()

    page.route("**/approve?*", let_a_rival_in_first)
    button(card, "Approve").click()
    expect(card).to_contain_text("Someone else answered first, so yours was not used. Rejected")
    expect(card.get_by_role("button")).to_have_count(0)
    assert finished(thread)["answers"] == [{"approved": False}]


def test_a_question_answered_elsewhere_keeps_its_place_and_says_so(page, http):
    first, second = asked(http, "One?"), asked(http, "Two?")
    page.goto("console")
    below = card_of(page, second).bounding_box()
    first.approve("later")
    expect(card_of(page, first)).to_contain_text("Someone else answered first. Answered")
    assert card_of(page, second).bounding_box() == below


def test_an_answer_whose_reply_was_lost_is_not_taken_for_a_rival(page, http, answering):
    thread = asked(http, "Send the parcel?")
    card = answering(thread)
    card.wait_for()
    page.route("**/approve?*", lambda route: (route.fetch(), route.abort()), times=1)
    button(card, "Approve").click()
    expect(card).to_contain_text(USED)
    assert finished(thread)["answers"] == [{"approved": True}]


def test_markup_in_a_question_stays_text_and_the_policy_would_stop_it_anyway(page, http, answering):
    value = {"question": MARKUP, MARKUP: [MARKUP, "10\u202e00"], "options": [MARKUP]}
    thread = asked(http, value, thread_id="<i>a?#%é", metadata={MARKUP: MARKUP})
    card = answering(thread)
    expect(card.locator(".ask")).to_have_text(MARKUP)
    expect(card).to_contain_text(r"10\u202e00")
    injected = page.locator("main").locator("img, script, b, [onerror]")
    expect(injected).to_have_count(0)
    button(card, MARKUP).click()
    assert finished(thread)["answers"] == [MARKUP]

    card.get_by_role("link", name=thread.id).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(thread.id)
    for tab in "Runs", "Change", "State":
        page.get_by_role("link", name=tab, exact=True).click()
        expect(page.locator(".pane")).to_contain_text(MARKUP)
        expect(injected).to_have_count(0)

    with page.context.new_page() as unwatched:
        unwatched.goto("console")
        with pytest.raises(Exception, match="TrustedHTML"):
            unwatched.evaluate("document.body.innerHTML = '<b>'")


def test_the_keyboard_alone_edits_and_sends_an_answer(page, http, answering):
    thread = asked(http, "What now?")
    card = answering(thread)
    card.wait_for()
    page.keyboard.press("j")
    expect(card).to_be_focused()
    page.keyboard.press("a")
    expect(button(card, "Approve")).to_be_focused()
    for key in "e", "Enter", "ControlOrMeta+a", *'"tick"', "Tab", "Enter":
        page.keyboard.press(key)
    assert finished(thread)["answers"] == ["tick"]
    expect(card).to_contain_text(USED)
    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keys")).to_be_visible()


def test_approvers_see_the_terms_and_each_others_votes_and_nobody_else_sees_it(
    page, http, answering
):
    thread = ran(http, "closure", {})
    card = answering(thread)
    act_as(page, "eve,sales")
    expect(page.get_by_text("Nothing needs your answer")).to_be_visible()

    act_as(page, "ann,risk")
    expect(card.locator(".terms")).to_have_text("For risk0 of 2 votesDue in 11 h 59 min")
    card.get_by_text("Add a note").click()
    card.get_by_label("Note").fill("Dormant since May")
    button(card, "Approve").click()
    expect(card).to_contain_text("Yours is vote 1 of the 2")
    assert thread.read()["status"] == "interrupted"

    act_as(page, "bob,risk")
    expect(card.locator(".votes")).to_have_text("ann just nowApprovedDormant since May")
    button(card, "Approve").click()
    expect(card).to_contain_text(USED)
    assert finished(thread)["log"] == [{"approved": True}]


def test_one_decision_settles_the_like_questions_that_it_lists(page, http):
    like = [ran(http, "refund", {"order": f"bulk-{n}", "amount": 100}) for n in range(3)]
    unlike = asked(http, "Something else?")
    page.goto("console")
    for thread in like[0], unlike:
        card_of(page, thread).get_by_label("Select").check()
    expect(page.get_by_text("These are not alike")).to_be_visible()

    page.get_by_label("Agent", exact=True).select_option("refund")
    expect(card_of(page, unlike)).to_have_count(0)
    button(card_of(page, like[2]), "Edit answer").click()  # a draft is not overruled
    page.get_by_role("button", name=re.compile("Select all")).click()
    button(page, "Reject…").click()
    listed = page.get_by_role("dialog").locator("li").filter(has_text="bulk-")
    expect(listed).to_contain_text([like[0].id, like[1].id])
    expect(listed).to_have_count(2)
    page.get_by_role("button", name=re.compile("Reject all")).click()

    for thread in like[:2]:
        expect(card_of(page, thread)).to_contain_text(USED)
        assert finished(thread)["approved"] is False
    assert like[2].read()["status"] == "interrupted"


def decide_all(page, thread, count):
    cards = open_card(page, thread)
    expect(cards).to_have_count(count)
    cards.first.get_by_label("Select").check()
    page.get_by_role("button", name=re.compile("Select all")).click()
    page.keyboard.press("s")
    page.keyboard.press("Enter")
    button(page, f"Approve all {count}").click()
    return cards


def test_one_decision_settles_the_questions_of_one_thread_in_turn(page, http):
    thread = ran(http, "ask", {"questions": [{"value": f"Pay {n}?"} for n in range(4)]})
    expect(decide_all(page, thread, 4)).to_contain_text([USED] * 4)
    assert finished(thread)["answers"] == [{"approved": True}] * 4


def test_votes_that_find_their_thread_busy_are_reported_as_they_end(page, http):
    thread = ran(http, "closures", {})
    page.goto("console")
    for name, outcome in ("ann,risk", "Counted."), ("bob,risk", USED):
        act_as(page, name)
        expect(decide_all(page, thread, 3)).to_contain_text([outcome] * 3)
    assert finished(thread)["log"] == [{"approved": True}] * 3


def test_options_are_alike_only_under_the_same_words(page, http):
    threads = [
        asked(http, {"question": "Which?", "options": [{"label": label, "value": True}]})
        for label in ("Block the card", "Release the funds")
    ]
    page.goto("console")
    for thread in threads:
        card_of(page, thread).get_by_label("Select").check()
    expect(page.get_by_text("These are not alike")).to_be_visible()


def test_a_busy_threads_other_questions_keep_their_drafts_and_cost_no_requests(
    page, http, tmp_path
):
    (tmp_path / "hang").touch()
    thread = ran(http, "lingering", {"folder": str(tmp_path)})
    cards = open_card(page, thread)
    cards.filter(has_text="Why?").get_by_label("Answer").fill("Half a tho")
    button(cards, "Approve").click()
    expect(cards.filter(has_text="Why?")).to_contain_text("Waiting for the thread to pause again")
    sent = []
    page.on("request", lambda request: sent.append(request.url))
    for _ in range(2):
        page.wait_for_event("request", lambda request: "/approvals?" in request.url)
    assert not [url for url in sent if "/runs?" in url or "/search" in url]

    (tmp_path / "hang").unlink()
    button(cards, "Send answer").click()
    assert "Half a tho" in finished(thread)["log"]


def test_a_deadline_is_not_taken_for_a_person(page, http, stack):
    card = open_card(page, thread := ran(http, "closure", {}))
    card.wait_for()
    with process_environment(os.environ | stack.env):
        skip_time(Threads(Services()).get(thread.id), 86_400)
    finished(thread)
    expect(card).to_have_attribute("data-state", "closed")
    expect(card).not_to_contain_text("Someone else")
    visit(page, thread)
    expect(page.locator(".runs > li").first).to_contain_text("Deadline passed")


def test_a_long_inbox_is_paged_and_back_keeps_the_page_and_the_draft(page, http):
    questions = [{"value": f"Name {n}?", "schema": {"type": "string"}} for n in range(60)]
    thread = ran(http, "ask", {"questions": questions})
    page.goto("console#/approvals?agent=ask")
    expect(page).to_have_title(re.compile(r"^\(50\+\)"))
    link(page, "Next page").click()
    expect(link(page, "First page")).to_be_visible()
    card = card_of(page, thread).last
    card.get_by_label("Answer").fill("Half a tho")
    position = page.evaluate("scrollY")
    link(card, thread.id).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(thread.id)
    page.go_back()
    expect(card.get_by_label("Answer")).to_have_value("Half a tho")
    assert page.evaluate("scrollY") == position > 0
    http.delete(thread.path).raise_for_status()


def test_an_idle_inbox_makes_a_request_every_three_seconds_and_none_while_hidden(page, http):
    thread = asked(http, "Still there?")
    wait_for(lambda: body_of(http.get("/approvals", params={"thread_id": thread.id})))
    page.clock.install()
    page.goto("console")
    card_of(page, thread).wait_for()
    page.evaluate("""() => {
        const plain = fetch;
        window.sent = [];
        window.fetch = (...given) => (sent.push(performance.now()), plain(...given));
    }""")
    while len(times := page.evaluate("sent")) < 12:
        page.clock.run_for(500)
    assert min(later - earlier for earlier, later in pairwise(times)) >= 3000

    page.evaluate("Object.defineProperty(document, 'hidden', {value: true, configurable: true})")
    sent = page.evaluate("sent.length")
    for _ in range(20):
        page.clock.run_for(10_000)
    assert page.evaluate("sent.length") == sent
    with page.expect_request("**/approvals?*"):
        page.evaluate(
            "delete document.hidden; document.dispatchEvent(new Event('visibilitychange'))"
        )
