"""What every page has: a sign-in, states for trouble, two themes and a phone's width."""

import uuid

import httpx
import pytest
from playwright.sync_api import expect

from tests.api.auth.issuer import AUDIENCE, Issuer
from tests.api.console.helpers import asked, button, card_of, finished, link, visit
from tests.support.fake_server import Response, Server
from tests.support.front import front_door

RENAMED = {"www-authenticate": "x-amzn-remapped-www-authenticate"}


def staged(url):
    """A gateway that serves `url` under /v1 alone, as API Gateway serves a stage."""

    def forward(request):
        if not request.path.startswith("/v1/"):
            return Response(403)
        target = f"{url}{request.path.removeprefix('/v1')}?{request.query}"
        sent = {"headers": request.headers.items(), "content": request.body}
        reply = httpx.request(request.method, target, **sent, timeout=60, trust_env=False)
        headers = [(RENAMED.get(name, name), value) for name, value in reply.headers.items()]
        return Response(reply.status_code, reply.content, headers)

    return Server(forward)


def trusting(issuer_url):
    return {
        "AGENTVISOR_AUTH_MODE": "jwt",
        "AGENTVISOR_AUTH_JWT_ISSUER": issuer_url,
        "AGENTVISOR_AUTH_JWT_AUDIENCE": AUDIENCE,
    }


def sign_in(page, label, secret):
    page.get_by_label(label).fill(secret)
    page.keyboard.press("Enter")


def test_an_api_key_signs_in_under_a_stages_prefix(new_page, stack, http, secrets_manager):
    name, thread = uuid.uuid4().hex, asked(http, "Let me in?")
    secrets_manager.create_secret(Name=name, SecretString="sesame")
    settings = {"AGENTVISOR_AUTH_MODE": "api_key", "AGENTVISOR_AUTH_API_KEY_SECRET": name}
    with front_door(stack, settings) as url, staged(url) as gateway:
        page = new_page(f"{gateway.url}/v1")
        page.goto("console/")
        sign_in(page, "API key", "barley")
        expect(page.get_by_text("The API key is wrong.")).to_be_visible()
        sign_in(page, "API key", "sesame")
        button(card_of(page, thread), "Approve").click()
        assert finished(thread)["answers"] == [{"approved": True}]
        page.reload()
        button(page, "Sign out").click()
        expect(page.get_by_label("API key")).to_be_visible()
        assert page.evaluate("sessionStorage.length + localStorage.length") == 0


def test_a_token_shows_its_own_threads_and_is_named_as_the_approver(new_page, stack, http):
    asked(http, "Not for ann")
    with Issuer() as issuer:
        token = issuer.token("ann")
        headers = {"Authorization": f"Bearer {token}"}
        with (
            front_door(stack, trusting(issuer.url)) as url,
            staged(url) as gateway,
            httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as ann,
        ):
            page = new_page(f"{gateway.url}/v1")
            page.goto("console")
            sign_in(page, "Token", token)
            expect(page.get_by_text("Nothing needs your answer")).to_be_visible()
            link(page, "Threads").click()
            expect(page.get_by_text("No threads yet")).to_be_visible()
            link(page, asked(ann, "For ann").id).click()
            button(page, "Approve").click()
            expect(page.locator(".runs > li").first).to_contain_text("Approved by ann")
            expect(page.locator(".tree")).to_contain_text("Approved by ann")


def test_an_issuer_that_is_down_is_told_and_costs_nobody_their_token(new_page, stack):
    with Issuer() as issuer:
        token = issuer.token("ann")
    with front_door(stack, trusting(issuer.url)) as url:
        page = new_page(url)
        page.goto("console")
        sign_in(page, "Token", token)
        expect(page.locator(".messages")).to_contain_text("cannot be checked just now")
        expect(page.get_by_label("Token")).to_have_value(token)


def test_a_draft_outlives_its_token(new_page, stack):
    with Issuer() as issuer, front_door(stack, trusting(issuer.url)) as url:
        headers = {"Authorization": f"Bearer {issuer.token('cy')}"}
        with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as cy:
            thread, page = asked(cy, "Why?", {"type": "string"}), new_page(url)
            page.goto("console")
            sign_in(page, "Token", issuer.token("cy"))
            page.get_by_label("Answer").fill("Because")
            stale = {"Authorization": f"Bearer {issuer.token('cy', exp=1)}"}
            page.route("**/approvals?*", lambda route: route.continue_(headers=stale), times=1)
            sign_in(page, "Token", issuer.token("cy"))
            button(page, "Send answer").click()
            assert finished(thread)["answers"] == ["Because"]


def test_loading_an_outage_and_a_missing_thread_each_say_so(page, http):
    thread, held = asked(http, "Anyone there?"), []
    page.route("**/threads/search", lambda route: held.append(route))
    visit(page, thread)
    expect(page.get_by_role("status", name="Loading")).to_be_attached()
    while not held:
        page.wait_for_timeout(20)
    held[0].fulfill(status=503, json={"detail": "S3 did not answer"})
    expect(page.get_by_text("S3 did not answer.")).to_be_visible()
    page.unroute_all()
    expect(page.locator("article")).to_contain_text("Anyone there?")

    page.context.set_offline(True)
    expect(page.locator("#outage")).to_contain_text("may be out of date")
    expect(page.locator("article")).to_be_visible()
    page.context.set_offline(False)
    expect(page.locator("#outage")).to_be_empty()

    page.goto("console#/threads/nobody")
    expect(page.get_by_text("There is no thread “nobody” that you may see.")).to_be_visible()


@pytest.mark.parametrize(("system", "other"), [("light", "Dark"), ("dark", "Light")])
def test_the_theme_follows_the_system_until_another_is_chosen(new_page, system, other):
    page = new_page(color_scheme=system)

    def theme():
        colour = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
        return "dark" if int(colour[4:].split(",")[0]) < 128 else "light"

    page.goto("console")
    assert theme() == system
    button(page, other).click()
    page.reload()
    assert theme() == other.lower()


def test_nothing_is_wider_than_a_phone(new_page, http):
    long = "unbroken" * 30
    value = {"question": long, long: {long: [{long: long}]}, "options": [long]}
    thread = asked(http, value, thread_id=long, metadata={long: long})
    page = new_page(viewport={"width": 320, "height": 700})
    tabs = [f"threads/{thread.id}?tab={tab}" for tab in ("runs", "change", "state", "storage")]
    http.put("/store/items", json={"namespace": [long], "key": long, "value": value})
    for place in "", "threads", "store", f"audit?thread_id={long}", *tabs:
        page.goto(f"console#/{place}")
        expect(page.locator("main")).to_contain_text(long)
        expect(page.locator(".loading")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 320, place
