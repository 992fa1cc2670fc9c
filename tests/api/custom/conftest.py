"""A stack whose project has `auth` and `http`."""

from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from tests.support.stack import DevStack


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    with DevStack(Path(__file__).with_name("project"), tmp_path_factory.mktemp("data")) as stack:
        yield stack


@pytest.fixture(scope="package")
def as_user(stack):
    with ExitStack() as clients:

        def client(name):
            options = {"headers": {"authorization": name}, "timeout": 60, "trust_env": False}
            return clients.enter_context(httpx.Client(base_url=stack.url, **options))

        yield client


@pytest.fixture(scope="package")
def ann(as_user):
    return as_user("ann")


@pytest.fixture(scope="package")
def bob(as_user):
    return as_user("bob")
