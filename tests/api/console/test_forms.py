"""What a card sends is what it shows, for each kind of question."""

import json
import re
from datetime import date

from playwright.sync_api import expect
from pydantic import BaseModel, Field

from tests.api.console.helpers import asked, button, finished, ran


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
        expect(card.locator(".field", has_text="limit").last).to_contain_text(complaint)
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
    button(odd, "Edit answer").click()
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


def test_the_json_starts_from_the_controls_and_then_stands_alone(http, answering):
    card = answering(thread := ran(http, "support", say("Apologise, with a credit")))
    card.locator(".review").nth(1).get_by_label("Reject").check()
    button(card, "Edit answer").click()
    expect(card.get_by_role("radio")).to_have_count(0)
    draft = json.loads(card.get_by_label("Answer, as JSON").input_value())
    assert draft == {"decisions": [{"type": "approve"}, {"type": "reject"}]}

    card.get_by_label("Answer, as JSON").fill('{"decisions": [{"type": "approve"}]}')
    button(card, "Send answer").click()
    expect(card).to_contain_text("one decision for each action: 2, not 1")
    card.get_by_label("Answer, as JSON").fill(json.dumps(draft))
    button(card, "Send answer").click()
    assert not any("Credited" in result for result in tool_results(thread))


def test_an_edit_keeps_its_arguments_types_and_the_loser_sees_each_decision(page, http, answering):
    calls = [{"name": "pay", "args": {"amount": 20}}, {"name": "mail", "args": {}}]
    kinds = ["approve", "edit", "reject"]
    configs = [{"action_name": call["name"], "allowed_decisions": kinds} for call in calls]
    card = answering(thread := asked(http, {"action_requests": calls, "review_configs": configs}))
    card.get_by_label("Edit").first.check()
    card.get_by_label("amount").fill("lots")
    button(card, "Approve with edits").click()
    expect(card).to_contain_text("“amount” needs a number")

    edit = {"type": "edit", "edited_action": {"name": "pay", "args": {"amount": 7}}}
    thread.approve({"decisions": [edit, {"type": "reject", "message": "no"}]})
    expect(card.locator(".review")).to_have_text(["payEditamount7", "mailReject{}no"])


def test_a_validators_refusal_is_shown_beside_its_field_and_a_cleared_field_is_null(
    http, answering
):
    card = answering(thread := ran(http, "booking", {}))
    button(card, "Send answer").click()
    expect(card).to_contain_text("“Day” is needed")
    card.get_by_label("Day").fill("2027-01-02")
    card.get_by_label("Limit").clear()
    button(card, "Send answer").click()
    expect(card).to_contain_text("The agent did not use this answer.")
    expect(card.locator(".complaint", has_text="shut at weekends")).to_be_visible()
    expect(card.get_by_label("Day")).to_have_value("2027-01-02")

    card.get_by_label("Day").fill("2027-01-04")
    button(card, "Send answer").click()
    assert finished(thread)["log"] == [{"day": "2027-01-04", "limit": None}]


def test_a_rejection_needs_none_of_the_approvals_fields(http, answering):
    properties = {"approved": {"type": "boolean"}, "amount": {"type": "integer", "minimum": 1}}
    schema = {"type": "object", "properties": properties, "required": ["approved", "amount"]}
    card = answering(thread := asked(http, "Pay?", schema))
    card.get_by_text("see what is sent").click()
    shown = json.loads(card.locator("pre").last.inner_text())
    button(card, "Reject").click()
    assert finished(thread)["answers"] == [shown] == [{"approved": False, "amount": 1}]


def test_a_rejection_is_not_held_up_by_a_field_that_is_strict_or_amiss(http, answering):
    class Payee(BaseModel):
        name: str = Field(min_length=2)

    class Payment(BaseModel):
        approved: bool
        day: date
        payee: Payee
        limit: int = 5
        copy_to: Payee | None = None

    card = answering(thread := asked(http, "Pay?", Payment.model_json_schema()))
    card.get_by_label("limit").fill("")
    expect(card.get_by_label("Name").last).to_be_hidden()
    card.get_by_label("Give copy_to").check()
    card.get_by_label("Name").last.fill("Ada")
    card.get_by_label("Give copy_to").uncheck()
    button(card, "Reject").click()
    [answer] = finished(thread)["answers"]
    assert answer == {"approved": False, "day": "1970-01-01", "payee": {"name": "--"}}


def test_every_part_of_a_schema_is_a_control_that_says_what_it_asks(http, answering):
    address = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    properties = {
        "confirmed": {"type": "boolean", "title": "Is fraud confirmed?"},
        "address": {"$ref": "#/$defs/Address"},
        "tags": {"type": "array", "items": {"enum": ["card", "wire"]}},
        "remark": {"type": ["string", "null"]},
    }
    schema = {"properties": properties, "required": ["address"], "$defs": {"Address": address}}
    card = answering(thread := asked(http, "Review", schema))
    expect(button(card, "Approve")).to_have_count(0)
    card.get_by_label("Is fraud confirmed?").select_option(label="false")
    card.get_by_label("wire").check()
    card.get_by_label("remark").fill("17")
    button(card, "Edit answer").click()  # with the city still missing
    expect(card.get_by_label("Answer, as JSON")).to_have_value(re.compile("wire"))
    button(card, "Discard the JSON").click()
    card.get_by_label("city").fill("Oslo")
    button(card, "Send answer").click()
    given = {"confirmed": False, "address": {"city": "Oslo"}, "tags": ["wire"], "remark": "17"}
    assert finished(thread)["answers"] == [given]


def test_an_options_description_is_shown(http, answering):
    options = [{"label": "Rail", "value": 1, "description": "Three days"}]
    expect(answering(asked(http, {"options": options}))).to_contain_text("Rail: Three days")
