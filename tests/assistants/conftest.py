from pathlib import Path

import pytest

from tests.api import sdk
from tests.support.stack import DevStack

PROJECT = Path(__file__).with_name("project")


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    with DevStack(PROJECT, tmp_path_factory.mktemp("data")) as stack:
        yield stack


@pytest.fixture
def client(stack):
    with sdk.connect(stack.url, "sync") as client:
        yield client
