import os
from functools import partial

import pytest
from playwright.sync_api import expect

from tests.api.console.browser import chromium
from tests.api.console.helpers import PROJECT, SETTINGS, open_card
from tests.support.stack import DevStack

PATIENCE = int(os.environ.get("PATIENCE", 60_000))  # milliseconds, which only a failure uses up
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    with DevStack(PROJECT, tmp_path_factory.mktemp("data"), SETTINGS) as stack:
        yield stack


@pytest.fixture
def http(stack):
    return stack.http


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def new_page(browser, stack):
    """Any script error, or breach of the content security policy, fails the test."""
    contexts, problems = [], []

    def heed(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            problems.append(message.text)

    def open_page(url=stack.url, **options):
        contexts.append(browser.new_context(base_url=f"{url}/", **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", problems.append)
        page.on("console", heed)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not problems


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def answering(page):
    return partial(open_card, page)
