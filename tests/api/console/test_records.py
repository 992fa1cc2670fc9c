"""The audit trail, crons and the store."""

import codecs
import csv
import re
import uuid

from playwright.sync_api import expect

from tests.api.client import body_of
from tests.api.console.helpers import asked, button, link
from tests.support import wait_for


def rows(page):
    return page.locator("tbody tr")


def test_the_audit_trail_is_filtered_and_saved_as_text_for_a_spreadsheet(page, http):
    thread = asked(http, "Pay?", thread_id=f"=SUM({uuid.uuid4().hex})")
    thread.approve({"approved": False})
    wait_for(lambda: len(body_of(http.get("/audit", params={"thread_id": thread.id}))) == 2)
    page.goto("console#/audit")
    page.get_by_label("Thread").fill(thread.id)
    button(page, "Filter").click()
    expect(rows(page)).to_have_text([re.compile("question"), re.compile("answerrejected")])

    with page.expect_download() as download:
        button(page, "Download CSV").click()
    data = download.value.path().read_bytes()
    assert data.startswith(codecs.BOM_UTF8)
    saved = list(csv.DictReader(data.decode("utf-8-sig").splitlines()))
    assert [(row["thread_id"], bool(row["at"])) for row in saved] == [(f"'{thread.id}", True)] * 2

    page.get_by_label("To", exact=True).fill("2020-01-01")
    button(page, "Filter").click()
    expect(page.get_by_text("Nothing matches")).to_be_visible()


def test_a_cron_shows_its_next_and_last_run_and_can_be_turned_off(page, http):
    fields = {"assistant_id": "routed", "schedule": "* * * * * */2", "input": {"log": []}}
    path = f"/runs/crons/{body_of(http.post('/runs/crons', json=fields))['cron_id']}"
    wait_for(lambda: body_of(http.get(path))["last_run"])
    page.goto("console#/crons")
    expect(rows(page)).to_contain_text([re.compile("routed.*UTC.*(just now|in )")])
    button(page, "Turn off").click()
    expect(rows(page)).to_contain_text([re.compile("OffFinished")])
    assert body_of(http.get(path))["enabled"] is False
    http.delete(path).raise_for_status()


def test_the_store_is_walked_and_searched(page, http):
    for person, drink in ("ann", "tea"), ("bob", "<b>coffee</b>"):
        item = {"namespace": ["tastes", person], "key": "drink", "value": {"likes": drink}}
        http.put("/store/items", json=item).raise_for_status()
    page.goto("console#/store")
    link(page, "tastes").click()
    expect(rows(page)).to_have_count(2)
    page.get_by_label("Filter, as JSON").fill('{"likes": "tea"}')
    button(page, "Filter").click()
    expect(rows(page)).to_have_text([re.compile("ann.*tea")])
    link(page, "bob").click()
    expect(rows(page)).to_have_text([re.compile("<b>coffee</b>")])
