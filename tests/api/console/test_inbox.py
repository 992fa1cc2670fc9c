"""Answering questions."""

import re

import pytest
from playwright.sync_api import expect

from tests.api.client import Thread
from tests.api.console.helpers import asked, button, card_of, finished, ran

MARKUP = '<img src="x" onerror="document.title=1"><script>document.title=1</script><b>Pay?</b>'


@pytest.fixture
def answering(page):
    def open_card(thread):
        page.goto("console")
        return card_of(page, thread)

    return open_card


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
    expect(card_of(page, older)).to_contain_text("Approved.")
    button(card_of(page, newer), "Reject").click()
    expect(card_of(page, newer)).to_contain_text("Rejected.")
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


def test_a_question_answered_elsewhere_keeps_its_place_and_says_so(page, http, answering):
    first, second = asked(http, "One?"), asked(http, "Two?")
    below = answering(second).bounding_box()
    first.approve("later")
    expect(card_of(page, first)).to_contain_text("Someone else answered first. Answered")
    assert card_of(page, second).bounding_box() == below


def test_an_answer_whose_reply_was_lost_is_not_taken_for_a_rival(page, http, answering):
    thread = asked(http, "Send the parcel?")
    card = answering(thread)
    card.wait_for()
    page.route("**/threads/search", lambda route: route.abort())
    page.route("**/approve?*", lambda route: (route.fetch(), route.abort()), times=1)
    button(card, "Approve").click()
    expect(card).to_contain_text("The API did not answer.")
    button(card, "Approve").click()
    expect(card).to_contain_text("Approved.")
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


def test_a_schema_becomes_a_form_and_a_refused_answer_can_be_mended(http, answering):
    properties = {
        "approved": {"type": "boolean"},
        "limit": {"type": "integer", "maximum": 100},
        "tier": {"$ref": "#/$defs/Tier"},
        "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
    }
    schema = {"type": "object", "properties": properties, "required": ["approved", "limit"]}
    thread = asked(http, "Raise the limit?", schema | {"$defs": {"Tier": {"enum": ["a", "b"]}}})
    card = answering(thread)
    card.get_by_label("tier").select_option(label="b")
    for typed, complaint in ("lots", "needs a number"), ("500", "greater than the maximum of 100"):
        card.get_by_label("limit").fill(typed)
        button(card, "Approve").click()
        expect(card.get_by_role("alert")).to_contain_text(complaint)
    card.get_by_label("limit").fill("50")
    button(card, "Approve").click()
    assert finished(thread)["answers"] == [{"approved": True, "limit": 50, "tier": "b"}]


def test_each_of_several_questions_is_answered_in_its_own_way(page, http, answering):
    questions = [
        {"value": "Go?", "schema": {"type": "boolean"}},
        {"value": {"question": "How?", "options": [{"label": "By rail", "value": 2}, "Air"]}},
        {"value": {"action_requests": [{"name": "odd"}], "review_configs": 7}},
    ]
    thread = ran(http, "ask", {"questions": questions})
    cards = answering(thread)
    odd = cards.filter(has_text="odd")
    odd.get_by_label("Answer, as JSON").fill('{"id": 12345678901234567891}')
    for name in "Reject", "By rail":
        with page.expect_response("**/approve?*") as reply:
            button(cards, name).click()
        thread.join(reply.value.json())
    button(odd, "Send answer").click()  # its draft has outlived two runs
    assert finished(thread)["answers"] == [False, 2, {"id": 12345678901234567891}]


def say(text):
    return {"messages": [{"role": "user", "content": text}]}


def tool_results(thread):
    return [each["content"] for each in finished(thread)["messages"] if each["type"] == "tool"]


def test_langchains_batch_takes_a_decision_for_each_tool(http, answering):
    thread = ran(http, "support", say("Apologise, with a credit"))
    card = answering(thread)
    email, credit = (card.locator(".review").nth(place) for place in (0, 1))
    expect(button(card, "Approve all")).to_be_visible()
    expect(credit.get_by_role("radio")).to_have_count(2)
    email.get_by_label("Edit").check()
    email.get_by_label("subject").fill("Sorry")
    credit.get_by_label("Reject").check()
    credit.get_by_label("Reason").fill("too generous")
    button(card, "Send decisions").click()
    results = "\n".join(tool_results(thread))
    assert "Sent “Sorry” to dana@example.com" in results
    assert "with reason: too generous" in results


def test_langchains_single_call_offers_what_its_schema_allows(http, answering):
    thread = ran(http, "support_per_call", say("Apologise"))
    card = answering(thread)
    card.get_by_label("Reply", exact=True).check()
    card.get_by_label("Reply, in place").fill("I rang her")
    button(card, "Send decision").click()
    assert tool_results(thread) == ["I rang her"]


def test_agent_inboxs_request_offers_what_its_config_allows(http, answering):
    config = {"allow_accept": True, "allow_edit": True, "allow_ignore": False}
    request = {"action_request": {"action": "mail", "args": {"to": "ann"}}, "config": config}
    card = answering(thread := asked(http, [request]))
    expect(card.get_by_role("radio")).to_have_count(2)
    card.get_by_label("Edit").check()
    card.get_by_label("to", exact=True).fill("bob")
    button(card, "Approve with edits").click()
    edit = {"type": "edit", "args": {"action": "mail", "args": {"to": "bob"}}}
    assert finished(thread)["answers"] == [[edit]]


def test_the_keyboard_alone_edits_and_sends_an_answer(page, http, answering):
    thread = asked(http, "What now?")
    card = answering(thread)
    card.wait_for()
    for _ in range(page.locator("article").count()):
        page.keyboard.press("j")
    expect(card).to_be_focused()
    page.keyboard.press("a")
    expect(button(card, "Approve")).to_be_focused()
    for key in "e", "Enter", "ControlOrMeta+a", *'"tick"', "Tab", "Enter":
        page.keyboard.press(key)
    assert finished(thread)["answers"] == ["tick"]
    expect(card).to_contain_text("Answered.")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keys")).to_be_visible()


def test_questions_behind_a_page_of_breakpoints_are_found(http, answering):
    ids = [Thread.create(http).id for _ in range(25)]
    run = {"assistant_id": "refund", "input": {"amount": 1}, "interrupt_before": ["assess"]}
    for thread_id in ids:
        http.post(f"/threads/{thread_id}/runs/wait", json=run).raise_for_status()
    card = answering(asked(http, "Still there?"))
    expect(card).to_be_visible()
    expect(card.page.get_by_role("region", name="Paused with no question")).to_contain_text("All 2")
    http.post("/threads/prune", json={"thread_ids": ids}).raise_for_status()
